#include "compiled/cuda/frontend/functionalise/strides.h"

#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep::cuda {
namespace {

Layout DenseLayout(const Shape& sizes, const Dims& fastest_first) {
  Layout layout{sizes, Dims(sizes.size()), 0};
  int64_t stride = 1;
  for (int64_t dim : fastest_first) {
    layout.strides[dim] = stride;
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return layout;
}

Dims LastDimFirst(int rank) {
  Dims order = AllDims(rank);
  std::reverse(order.begin(), order.end());
  return order;
}

// Some permutation of it is contiguous.
bool IsDense(const Layout& layout) {
  return layout.elements() == 0 ||
         (prim::NestingOrder(layout) &&
          prim::HighestIndex(layout) - layout.offset + 1 == layout.elements());
}

// Its strides for `sizes`, 0 where it is broadcast.
Dims BroadcastStrides(const Layout& operand, const Shape& sizes) {
  Dims strides(sizes.size(), 0);
  for (int d = 1; d <= std::min<int>(operand.rank(), sizes.size()); ++d) {
    const int own = operand.rank() - d;
    if (operand.sizes[own] == sizes[sizes.size() - d]) strides.end()[-d] = operand.strides[own];
  }
  return strides;
}

// Positive if dimension `a` should vary more slowly than `b`, and 0 if no operand tells.
int CompareDims(const Shape& sizes, const std::vector<Dims>& operands, int64_t a, int64_t b) {
  for (const Dims& strides : operands) {
    if (strides[a] == 0 || strides[b] == 0) continue;
    if (strides[a] != strides[b]) return strides[a] < strides[b] ? -1 : 1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

// The comparison is no total order, so the result depends on this being an insertion sort.
Layout DenseInOrderOf(const Shape& sizes, const std::vector<Dims>& operands) {
  Dims order = LastDimFirst(sizes.size());
  for (size_t i = 1; i < order.size(); ++i) {
    size_t moving = i;
    for (int other = static_cast<int>(i) - 1; other >= 0; --other) {
      const int comparison = CompareDims(sizes, operands, order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return DenseLayout(sizes, order);
}

}  // namespace

Layout ContiguousLayout(const Shape& sizes) {
  return DenseLayout(sizes, LastDimFirst(sizes.size()));
}

bool IsContiguous(const Layout& layout) {
  return prim::IsIdentity({layout.sizes, layout.strides, 0}, layout.elements());
}

bool OverlapsItself(const Layout& layout) {
  if (layout.elements() == 0 || prim::NestingOrder(layout)) return false;
  std::vector<int64_t> indices = prim::FlatIndices(layout);
  std::sort(indices.begin(), indices.end());
  return std::adjacent_find(indices.begin(), indices.end()) != indices.end();
}

// Each run of dimensions that is evenly spaced in memory may be split up afresh.
std::optional<Layout> Reshaped(const Layout& layout, const Shape& sizes) {
  if (prim::ElementCount(sizes) != layout.elements()) return std::nullopt;
  if (sizes == layout.sizes) return layout;
  Layout result = ContiguousLayout(sizes);
  result.offset = layout.offset;
  if (layout.elements() <= 1) return result;
  const Layout runs = prim::Coalesce(layout);
  int dim = result.rank() - 1;
  for (int run = runs.rank() - 1; run >= 0; --run) {
    int64_t covered = 1;
    for (; dim >= 0 && (covered < runs.sizes[run] || sizes[dim] == 1); --dim) {
      result.strides[dim] = covered * runs.strides[run];
      covered *= sizes[dim];
    }
    if (covered != runs.sizes[run]) return std::nullopt;
  }
  return result;
}

Layout Permuted(const Layout& layout, const Dims& order) {
  Layout result{.offset = layout.offset};
  for (int64_t dim : order) {
    result.sizes.push_back(layout.sizes[dim]);
    result.strides.push_back(layout.strides[dim]);
  }
  return result;
}

Layout MovedDim(const Layout& layout, int64_t from, int64_t to) {
  return WithDim(WithoutDim(layout, from), to, layout.sizes[from], layout.strides[from]);
}

Layout WithDim(Layout layout, int64_t dim, int64_t size, int64_t stride) {
  layout.sizes.insert(layout.sizes.begin() + dim, size);
  layout.strides.insert(layout.strides.begin() + dim, stride);
  return layout;
}

Layout WithoutDim(Layout layout, int64_t dim) {
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
  return layout;
}

Layout PointwiseLayout(const Shape& sizes, const std::vector<Layout>& operands) {
  const auto all = [&](auto holds) { return std::all_of(operands.begin(), operands.end(), holds); };
  if (all([&](const Layout& x) { return x.sizes == sizes; })) {
    if (all(IsContiguous)) return ContiguousLayout(sizes);
    if (all([&](const Layout& x) { return IsDense(x) && x.strides == operands[0].strides; })) {
      return {sizes, operands[0].strides, 0};
    }
  }
  std::vector<Dims> strides;
  for (const Layout& operand : operands) strides.push_back(BroadcastStrides(operand, sizes));
  return DenseInOrderOf(sizes, strides);
}

Layout PreservedLayout(const Layout& source) {
  if (IsDense(source)) return {source.sizes, source.strides, 0};
  return DenseInOrderOf(source.sizes, {source.strides});
}

}  // namespace lockstep::cuda
