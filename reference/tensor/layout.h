#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/shape.h"

namespace lockstep::reference {

// Where a tensor's elements lie in its storage.
struct Layout {
  Shape sizes;
  Shape strides;
  int64_t offset = 0;

  static Layout Contiguous(Shape sizes);
  // Dense, with the dimensions in `order` from the outermost to the innermost.
  static Layout Dense(Shape sizes, const std::vector<int>& order);

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t count() const { return ElementCount(sizes); }
  bool IsContiguous() const;
  bool IsDense() const;
  bool OverlapsItself() const;
  // The storage position of each element, in row-major order.
  std::vector<int64_t> Positions() const;
  // The dimensions longer than 1, from the largest stride to the smallest. None if two strides are
  // equal or one is zero.
  std::optional<std::vector<int>> StrideOrder() const;

  bool operator==(const Layout&) const = default;
};

std::string ShapeText(const Shape& sizes);

// A dimension that may count from the end. A 0-d tensor counts as having one.
absl::StatusOr<int> WrapDim(int64_t dim, int rank);
// A flag for each dimension; fails on a repeat.
absl::StatusOr<std::vector<bool>> DimMask(const std::vector<int64_t>& dims, int rank);

absl::StatusOr<Shape> BroadcastShapes(const Shape& a, const Shape& b);
// Fills in a size of -1.
absl::StatusOr<Shape> InferSizes(Shape sizes, int64_t count);
// Fails on a negative size, or past the limit on elements.
absl::Status CheckSizes(const Shape& sizes);

// The views, with the meaning and the errors of PyTorch's ops.
absl::StatusOr<Layout> Selected(Layout layout, int64_t dim, int64_t index);
absl::StatusOr<Layout> Sliced(Layout layout, int64_t dim, std::optional<int64_t> start,
                              std::optional<int64_t> end, int64_t step = 1);
absl::StatusOr<Layout> Unsqueezed(Layout layout, int64_t dim);
absl::StatusOr<Layout> Permuted(const Layout& layout, const std::vector<int64_t>& dims);
absl::StatusOr<Layout> DimMoved(const Layout& layout, int64_t source, int64_t destination);
absl::StatusOr<Layout> Expanded(const Layout& layout, const Shape& sizes);
absl::StatusOr<Layout> Diagonal(Layout layout, int64_t offset, int64_t dim1, int64_t dim2);
absl::StatusOr<Layout> Strided(Layout layout, int64_t storage_size);
// None if the strides do not allow a view. The element counts must agree.
std::optional<Layout> Reshaped(const Layout& layout, const Shape& sizes);

}  // namespace lockstep::reference
