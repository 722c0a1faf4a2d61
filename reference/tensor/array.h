#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "reference/numeric/element.h"
#include "reference/tensor/layout.h"

namespace lockstep::reference {

// What ops compute on: a tensor's elements in row-major order, without its storage.
struct Array {
  DType dtype = DType::kFloat32;
  Shape sizes;
  Elements elements;

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t count() const { return static_cast<int64_t>(elements.size()); }
  Layout layout() const { return Layout::Contiguous(sizes); }
  // 1 for a 0-d array, which ops treat as having one dimension.
  int64_t size(int dim) const { return sizes.empty() ? 1 : sizes[dim]; }
  const Element& at(const Shape& index) const;
};

absl::StatusOr<Array> Filled(const Shape& sizes, const Element& element);
// Calls `element_at` with each index, in row-major order.
absl::StatusOr<Array> Tabulate(DType dtype, const Shape& sizes,
                               const std::function<Element(const Shape& index)>& element_at);
// `sizes` must have passed CheckSizes.
void ForEachIndex(const Shape& sizes, const std::function<void(const Shape& index)>& visit);

// The elements that a view of `array.layout()` shows.
Array Viewed(const Array& array, const Layout& view);
absl::StatusOr<Array> Broadcast(Array array, const Shape& sizes);
// The arrays have one dtype, and agree in all other sizes.
absl::StatusOr<Array> Concatenate(const std::vector<Array>& arrays, int dim);
absl::StatusOr<Array> Stack(std::vector<Array> arrays, int64_t dim);

// Fails if a float does not fit an integer dtype.
absl::StatusOr<Array> Convert(Array array, DType dtype);
// Fails if rounding could change one of them.
absl::StatusOr<std::vector<int64_t>> ExactIntegers(const Array& array);

// For each index of the other dimensions, the elements along the marked ones.
std::vector<Elements> Lanes(const Array& array, const std::vector<bool>& along);
std::vector<Elements> Lanes(const Array& array, int dim);
// The inverse of Lanes along one dimension. `sizes` are those of the result.
Array FromLanes(DType dtype, const Shape& sizes, int dim, const std::vector<Elements>& lanes);

}  // namespace lockstep::reference
