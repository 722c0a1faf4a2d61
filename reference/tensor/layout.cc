#include "reference/tensor/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "program/limits.h"
#include "program/status.h"

namespace lockstep::reference {
namespace {

void EraseDim(Layout& layout, int dim) {
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
}

}  // namespace

Layout Layout::Contiguous(Shape sizes) {
  Shape strides = ContiguousStrides(sizes);
  return {std::move(sizes), std::move(strides)};
}

Layout Layout::Dense(Shape sizes, const std::vector<int>& order) {
  Layout layout = Contiguous(std::move(sizes));
  int64_t stride = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    layout.strides[*dim] = stride;
    stride *= layout.sizes[*dim];
  }
  return layout;
}

bool Layout::IsContiguous() const {
  if (count() == 0) return true;
  int64_t expected = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    if (sizes[dim] != 1 && strides[dim] != expected) return false;
    expected *= sizes[dim];
  }
  return true;
}

std::optional<std::vector<int>> Layout::StrideOrder() const {
  std::vector<int> order;
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1) order.push_back(dim);
  }
  std::sort(order.begin(), order.end(), [&](int a, int b) { return strides[a] > strides[b]; });
  for (size_t i = 0; i < order.size(); ++i) {
    const int64_t next = i + 1 < order.size() ? strides[order[i + 1]] : 0;
    if (strides[order[i]] == next) return std::nullopt;
  }
  return order;
}

bool Layout::IsDense() const {
  return IsContiguous() || (RequiredStorageSize(sizes, strides, 0) == count() && !OverlapsItself());
}

bool Layout::OverlapsItself() const {
  if (IsContiguous()) return false;
  const std::optional<std::vector<int>> order = StrideOrder();
  if (!order) return true;
  int64_t extent = 0;
  bool nested = true;
  for (auto dim = order->rbegin(); dim != order->rend(); ++dim) {
    nested = nested && strides[*dim] > extent;
    extent += (sizes[*dim] - 1) * strides[*dim];
  }
  if (nested) return false;
  std::vector<int64_t> positions = Positions();
  std::sort(positions.begin(), positions.end());
  return std::adjacent_find(positions.begin(), positions.end()) != positions.end();
}

std::vector<int64_t> Layout::Positions() const {
  std::vector<int64_t> positions(count());
  if (positions.empty()) return positions;
  positions[0] = offset;
  int64_t filled = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    const int64_t block = filled;
    for (; filled < block * sizes[dim]; ++filled) {
      positions[filled] = positions[filled - block] + strides[dim];
    }
  }
  return positions;
}

std::string ShapeText(const Shape& sizes) {
  return absl::StrCat("[", absl::StrJoin(sizes, ", "), "]");
}

absl::StatusOr<int> WrapDim(int64_t dim, int rank) {
  const int bound = std::max(rank, 1);
  if (dim < -bound || dim >= bound) {
    return Invalid("dimension ", dim, " is out of range for rank ", rank);
  }
  return static_cast<int>(dim < 0 ? dim + bound : dim);
}

absl::StatusOr<std::vector<bool>> DimMask(const std::vector<int64_t>& dims, int rank) {
  std::vector<bool> mask(std::max(rank, 1));
  for (const int64_t dim : dims) {
    ASSIGN_OR_RETURN(const int wrapped, WrapDim(dim, rank));
    if (mask[wrapped]) return Invalid("dimension ", wrapped, " is named twice");
    mask[wrapped] = true;
  }
  mask.resize(rank);
  return mask;
}

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b) {
  Shape sizes = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = sizes[sizes.size() - shorter.size() + i];
    if (size == 1) {
      size = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != size) {
      return Invalid("shapes ", ShapeText(a), " and ", ShapeText(b), " do not broadcast");
    }
  }
  RETURN_IF_ERROR(CheckSizes(sizes));
  return sizes;
}

absl::StatusOr<Shape> InferSizes(Shape sizes, int64_t count) {
  const Shape asked = sizes;
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) *open = 1;
  RETURN_IF_ERROR(CheckSizes(sizes));
  const int64_t known = ElementCount(sizes);
  if (open != sizes.end() && known != 0) *open = count / known;
  if (ElementCount(sizes) != count || (open != sizes.end() && known == 0)) {
    return Invalid("shape ", ShapeText(asked), " does not fit ", count, " elements");
  }
  return sizes;
}

absl::Status CheckSizes(const Shape& sizes) {
  constexpr size_t kMaxComputedRank = 25;  // What PyTorch's GPU kernels can index.
  if (sizes.size() > kMaxComputedRank) return Invalid("rank ", sizes.size(), " is too high");
  // Zeros are skipped, so that no stride or loop of an empty tensor is past the limit either.
  int64_t extent = 1;
  for (const int64_t size : sizes) {
    if (size < 0) return Invalid("shape ", ShapeText(sizes), " has a negative size");
    if (size > kMaxElements || (extent *= std::max<int64_t>(size, 1)) > kMaxElements) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "shape ", ShapeText(sizes), " is past the limit of ", kMaxElements, " elements"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Layout> Selected(Layout layout, int64_t dim, int64_t index) {
  if (layout.rank() == 0) return Invalid("a 0-d tensor cannot be indexed");
  ASSIGN_OR_RETURN(const int axis, WrapDim(dim, layout.rank()));
  const int64_t size = layout.sizes[axis];
  if (index < -size || index >= size) {
    return Invalid("index ", index, " is out of range for size ", size);
  }
  layout.offset += (index < 0 ? index + size : index) * layout.strides[axis];
  EraseDim(layout, axis);
  return layout;
}

absl::StatusOr<Layout> Sliced(Layout layout, int64_t dim, std::optional<int64_t> start,
                              std::optional<int64_t> end, int64_t step) {
  if (layout.rank() == 0) return Invalid("a 0-d tensor cannot be sliced");
  if (step <= 0 || step > kMaxElements) return Invalid("step ", step, " is out of range");
  ASSIGN_OR_RETURN(const int axis, WrapDim(dim, layout.rank()));
  const int64_t size = layout.sizes[axis];
  const auto clamped = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  const int64_t first = clamped(start.value_or(0));
  const int64_t last = std::max(first, clamped(end.value_or(size)));
  layout.offset += first * layout.strides[axis];
  layout.sizes[axis] = (last - first + step - 1) / step;
  layout.strides[axis] *= step;
  if (layout.strides[axis] > kMaxStoredElements) return Invalid("the stride is too large");
  return layout;
}

absl::StatusOr<Layout> Unsqueezed(Layout layout, int64_t dim) {
  ASSIGN_OR_RETURN(const int axis, WrapDim(dim, layout.rank() + 1));
  const int64_t stride = axis < layout.rank() ? layout.sizes[axis] * layout.strides[axis] : 1;
  layout.sizes.insert(layout.sizes.begin() + axis, 1);
  layout.strides.insert(layout.strides.begin() + axis, stride);
  return layout;
}

absl::StatusOr<Layout> Permuted(const Layout& layout, const std::vector<int64_t>& dims) {
  if (dims.size() != layout.sizes.size()) {
    return Invalid(ShapeText(dims), " is no permutation of ", layout.rank(), " dimensions");
  }
  RETURN_IF_ERROR(DimMask(dims, layout.rank()).status());
  Layout permuted = layout;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t source = dims[i] < 0 ? dims[i] + layout.rank() : dims[i];
    permuted.sizes[i] = layout.sizes[source];
    permuted.strides[i] = layout.strides[source];
  }
  return permuted;
}

absl::StatusOr<Layout> DimMoved(const Layout& layout, int64_t source, int64_t destination) {
  ASSIGN_OR_RETURN(const int from, WrapDim(source, layout.rank()));
  ASSIGN_OR_RETURN(const int to, WrapDim(destination, layout.rank()));
  if (from == to) return layout;
  std::vector<int64_t> dims(layout.rank());
  std::iota(dims.begin(), dims.end(), 0);
  dims.erase(dims.begin() + from);
  dims.insert(dims.begin() + to, from);
  return Permuted(layout, dims);
}

absl::StatusOr<Layout> Expanded(const Layout& layout, const Shape& sizes) {
  const auto mismatch = [&] {
    return Invalid("shape ", ShapeText(layout.sizes), " does not expand to ", ShapeText(sizes));
  };
  const int added = static_cast<int>(sizes.size()) - layout.rank();
  if (added < 0) return mismatch();
  Layout expanded{sizes, Shape(sizes.size(), 0), layout.offset};
  for (int dim = 0; dim < layout.rank(); ++dim) {
    int64_t& size = expanded.sizes[added + dim];
    if (size == -1 || size == layout.sizes[dim]) {
      size = layout.sizes[dim];
      expanded.strides[added + dim] = layout.strides[dim];
    } else if (layout.sizes[dim] != 1) {
      return mismatch();
    }
  }
  RETURN_IF_ERROR(CheckSizes(expanded.sizes));
  return expanded;
}

absl::StatusOr<Layout> Diagonal(Layout layout, int64_t offset, int64_t dim1, int64_t dim2) {
  ASSIGN_OR_RETURN(const int rows, WrapDim(dim1, layout.rank()));
  ASSIGN_OR_RETURN(const int columns, WrapDim(dim2, layout.rank()));
  if (rows == columns) return Invalid("a diagonal needs two different dimensions");
  offset = std::clamp(offset, -kMaxElements, kMaxElements);
  const int64_t first_row = std::max<int64_t>(-offset, 0);
  const int64_t first_column = std::max<int64_t>(offset, 0);
  const int64_t length = std::max<int64_t>(
      std::min(layout.sizes[rows] - first_row, layout.sizes[columns] - first_column), 0);
  if (length > 0) {
    layout.offset += first_row * layout.strides[rows] + first_column * layout.strides[columns];
  }
  layout.sizes.push_back(length);
  layout.strides.push_back(layout.strides[rows] + layout.strides[columns]);
  EraseDim(layout, std::max(rows, columns));
  EraseDim(layout, std::min(rows, columns));
  return layout;
}

absl::StatusOr<Layout> Strided(Layout layout, int64_t storage_size) {
  if (layout.sizes.size() != layout.strides.size()) return Invalid("each size needs one stride");
  RETURN_IF_ERROR(CheckSizes(layout.sizes));
  const auto out_of_range = [](int64_t step) { return step < 0 || step > kMaxStoredElements; };
  if (out_of_range(layout.offset) ||
      std::any_of(layout.strides.begin(), layout.strides.end(), out_of_range)) {
    return Invalid("a stride or the offset is out of range");
  }
  if (layout.count() > 0 &&
      RequiredStorageSize(layout.sizes, layout.strides, layout.offset) > storage_size) {
    return Invalid("the view reaches outside its storage of ", storage_size, " elements");
  }
  return layout;
}

std::optional<Layout> Reshaped(const Layout& layout, const Shape& sizes) {
  Layout result = Layout::Contiguous(sizes);
  result.offset = layout.offset;
  if (layout.count() <= 1) return result;
  // From the innermost dimension out, hand the new sizes to runs of old dimensions that merge.
  int source = layout.rank() - 1;
  int64_t stride = 1;
  int64_t left_in_run = 1;
  for (int dim = result.rank() - 1; dim >= 0; --dim) {
    while (left_in_run % sizes[dim] != 0) {
      while (layout.sizes[source] == 1) --source;
      if (left_in_run == 1) stride = layout.strides[source];
      if (layout.strides[source] != stride * left_in_run) return std::nullopt;
      left_in_run *= layout.sizes[source--];
    }
    result.strides[dim] = stride;
    stride *= sizes[dim];
    left_in_run /= sizes[dim];
  }
  return result;
}

}  // namespace lockstep::reference
