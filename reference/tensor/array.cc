#include "reference/tensor/array.h"

#include <utility>

#include "program/status.h"
#include "reference/numeric/arithmetic.h"

namespace lockstep::reference {
namespace {

struct LaneGeometry {
  std::vector<int64_t> starts;
  std::vector<int64_t> steps;
};

LaneGeometry GeometryOf(const Shape& sizes, const std::vector<bool>& along) {
  const Shape strides = ContiguousStrides(sizes);
  Layout outer;
  Layout inner;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    Layout& part = along[dim] ? inner : outer;
    part.sizes.push_back(sizes[dim]);
    part.strides.push_back(strides[dim]);
  }
  return {outer.Positions(), inner.Positions()};
}

std::vector<bool> OnlyDim(size_t rank, int dim) {
  std::vector<bool> mask(rank);
  if (rank > 0) mask[dim] = true;
  return mask;
}

}  // namespace

const Element& Array::at(const Shape& index) const {
  int64_t position = 0;
  for (size_t dim = 0; dim < sizes.size(); ++dim) position = position * sizes[dim] + index[dim];
  return elements[position];
}

absl::StatusOr<Array> Filled(const Shape& sizes, const Element& element) {
  RETURN_IF_ERROR(CheckSizes(sizes));
  return Array{element.dtype, sizes, Elements(ElementCount(sizes), element)};
}

void ForEachIndex(const Shape& sizes, const std::function<void(const Shape& index)>& visit) {
  Shape index(sizes.size(), 0);
  for (int64_t left = ElementCount(sizes); left > 0; --left) {
    visit(index);
    for (size_t dim = sizes.size(); dim-- > 0 && ++index[dim] == sizes[dim];) index[dim] = 0;
  }
}

absl::StatusOr<Array> Tabulate(DType dtype, const Shape& sizes,
                               const std::function<Element(const Shape& index)>& element_at) {
  RETURN_IF_ERROR(CheckSizes(sizes));
  Array array{dtype, sizes};
  array.elements.reserve(ElementCount(sizes));
  ForEachIndex(sizes, [&](const Shape& index) { array.elements.push_back(element_at(index)); });
  return array;
}

Array Viewed(const Array& array, const Layout& view) {
  Array result{array.dtype, view.sizes};
  result.elements.reserve(view.count());
  for (const int64_t position : view.Positions()) {
    result.elements.push_back(array.elements[position]);
  }
  return result;
}

absl::StatusOr<Array> Broadcast(Array array, const Shape& sizes) {
  if (array.sizes == sizes) return array;
  ASSIGN_OR_RETURN(const Layout view, Expanded(array.layout(), sizes));
  array.elements = Shared(std::move(array.elements));
  return Viewed(array, view);
}

absl::StatusOr<Array> Concatenate(const std::vector<Array>& arrays, int dim) {
  Array result{arrays.front().dtype, arrays.front().sizes};
  result.sizes[dim] = 0;
  for (const Array& array : arrays) {
    Shape expected = result.sizes;
    if (array.rank() == result.rank()) expected[dim] = array.sizes[dim];
    if (array.sizes != expected) {
      return Invalid("shapes ", ShapeText(arrays.front().sizes), " and ", ShapeText(array.sizes),
                     " do not join along dimension ", dim);
    }
    result.sizes[dim] += array.sizes[dim];
  }
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  const int64_t blocks = ElementCount(Shape(result.sizes.begin(), result.sizes.begin() + dim));
  for (int64_t block = 0; block < blocks; ++block) {
    for (const Array& array : arrays) {
      const int64_t length = array.count() / blocks;
      const auto first = array.elements.begin() + block * length;
      result.elements.insert(result.elements.end(), first, first + length);
    }
  }
  return result;
}

absl::StatusOr<Array> Stack(std::vector<Array> arrays, int64_t dim) {
  const Shape sizes = arrays.front().sizes;
  ASSIGN_OR_RETURN(const int axis, WrapDim(dim, arrays.front().rank() + 1));
  for (Array& array : arrays) {
    if (array.sizes != sizes || array.dtype != arrays.front().dtype) {
      return Invalid("the stacked tensors differ in shape or dtype");
    }
    array.sizes.insert(array.sizes.begin() + axis, 1);
  }
  return Concatenate(arrays, axis);
}

absl::StatusOr<Array> Convert(Array array, DType dtype) {
  if (array.dtype == dtype) return array;
  array.elements = Cast(std::move(array.elements), dtype);
  if (IsFloating(array.dtype) && IsInteger(dtype)) {
    for (const Element& element : array.elements) {
      if (element.unbounded()) return Invalid("a float may be out of range for ", DTypeName(dtype));
    }
  }
  array.dtype = dtype;
  return array;
}

absl::StatusOr<std::vector<int64_t>> ExactIntegers(const Array& array) {
  std::vector<int64_t> integers;
  for (const Element& element : array.elements) {
    if (!element.exact()) return Invalid("rounding or a tie could change an index or a mask");
    integers.push_back(element.integer);
  }
  return integers;
}

std::vector<Elements> Lanes(const Array& array, const std::vector<bool>& along) {
  const LaneGeometry geometry = GeometryOf(array.sizes, along);
  std::vector<Elements> lanes(geometry.starts.size());
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i].reserve(geometry.steps.size());
    for (const int64_t step : geometry.steps) {
      lanes[i].push_back(array.elements[geometry.starts[i] + step]);
    }
  }
  return lanes;
}

std::vector<Elements> Lanes(const Array& array, int dim) {
  return Lanes(array, OnlyDim(array.sizes.size(), dim));
}

Array FromLanes(DType dtype, const Shape& sizes, int dim, const std::vector<Elements>& lanes) {
  const LaneGeometry geometry = GeometryOf(sizes, OnlyDim(sizes.size(), dim));
  Array array{dtype, sizes, Elements(ElementCount(sizes))};
  for (size_t i = 0; i < lanes.size(); ++i) {
    for (size_t j = 0; j < geometry.steps.size(); ++j) {
      array.elements[geometry.starts[i] + geometry.steps[j]] = lanes[i][j];
    }
  }
  return array;
}

}  // namespace lockstep::reference
