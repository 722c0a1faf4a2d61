#include "compiled/cuda/backend/graph/layout.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep::cuda::prim {
namespace {

// The position in `shape` that has this row-major flat index.
Dims Position(const Shape& shape, int64_t flat) {
  Dims position(shape.size());
  for (int d = static_cast<int>(shape.size()) - 1; d >= 0; --d) {
    position[d] = flat % shape[d];
    flat /= shape[d];
  }
  return position;
}

}  // namespace

std::string ToString(const Layout& layout) {
  return absl::StrCat("sizes=[", absl::StrJoin(layout.sizes, ","), "] strides=[",
                      absl::StrJoin(layout.strides, ","), "] offset=", layout.offset);
}

int64_t LowestIndex(const Layout& layout) {
  int64_t index = layout.offset;
  for (int d = 0; d < layout.rank(); ++d) {
    index += std::min<int64_t>(0, (layout.sizes[d] - 1) * layout.strides[d]);
  }
  return index;
}

int64_t HighestIndex(const Layout& layout) {
  int64_t index = layout.offset;
  for (int d = 0; d < layout.rank(); ++d) {
    index += std::max<int64_t>(0, (layout.sizes[d] - 1) * layout.strides[d]);
  }
  return index;
}

std::vector<int64_t> FlatIndices(const Layout& layout) {
  std::vector<int64_t> indices(layout.elements());
  if (indices.empty()) return indices;
  indices[0] = layout.offset;
  int64_t done = 1;
  for (int d = layout.rank() - 1; d >= 0; --d) {
    const int64_t end = done * layout.sizes[d];
    for (int64_t i = done; i < end; ++i) indices[i] = indices[i - done] + layout.strides[d];
    done = end;
  }
  return indices;
}

Layout Coalesce(const Layout& layout) {
  if (layout.elements() == 0) return Layout::RowMajor({0});
  Layout result{.offset = layout.offset};
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.sizes[d] == 1) continue;
    if (result.rank() > 0 && result.strides.back() == layout.sizes[d] * layout.strides[d]) {
      result.sizes.back() *= layout.sizes[d];
      result.strides.back() = layout.strides[d];
    } else {
      result.sizes.push_back(layout.sizes[d]);
      result.strides.push_back(layout.strides[d]);
    }
  }
  return result;
}

bool IsIdentity(const Layout& layout, int64_t elements) {
  return Coalesce(layout) == Coalesce(Layout::RowMajor({elements}));
}

std::optional<std::vector<int>> NestingOrder(const Layout& layout) {
  std::vector<int> order;
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.sizes[d] > 1) order.push_back(d);
  }
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    return std::abs(layout.strides[a]) > std::abs(layout.strides[b]);
  });
  int64_t span = 0;
  for (auto d = order.rbegin(); d != order.rend(); ++d) {
    const int64_t stride = std::abs(layout.strides[*d]);
    if (stride <= span) return std::nullopt;
    span += (layout.sizes[*d] - 1) * stride;
  }
  return order;
}

// A step along an outer dimension is a fixed move in inner positions, as long as no inner
// coordinate wraps around. The composition is then linear.
std::optional<Layout> Compose(const Layout& inner, const Layout& outer) {
  if (outer.elements() == 0) return Layout::RowMajor(outer.sizes);
  const Layout base = Coalesce(inner);
  Dims lowest = Position(base.sizes, outer.offset);
  Dims highest = lowest;
  Layout result{outer.sizes, Dims(outer.rank(), 0), base.offset};
  for (int k = 0; k < base.rank(); ++k) result.offset += lowest[k] * base.strides[k];
  for (int d = 0; d < outer.rank(); ++d) {
    if (outer.sizes[d] == 1) continue;
    const int64_t sign = outer.strides[d] < 0 ? -1 : 1;
    const Dims move = Position(base.sizes, std::abs(outer.strides[d]));
    for (int k = 0; k < base.rank(); ++k) {
      (sign < 0 ? lowest : highest)[k] += sign * move[k] * (outer.sizes[d] - 1);
      if (lowest[k] < 0 || highest[k] >= base.sizes[k]) return std::nullopt;
      result.strides[d] += sign * move[k] * base.strides[k];
    }
  }
  return result;
}

}  // namespace lockstep::cuda::prim
