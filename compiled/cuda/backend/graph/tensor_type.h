#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "program/dtype.h"

namespace lockstep::cuda::prim {

using Shape = std::vector<int64_t>;
using Dims = std::vector<int64_t>;

int64_t ElementCount(const Shape& shape);
Dims RowMajorStrides(const Shape& shape);

// Every value is dense and row-major, so "flat index" needs no further definition.
struct TensorType {
  DType dtype = DType::kFloat32;  // Never complex.
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t elements() const { return ElementCount(shape); }
  int64_t bytes() const { return elements() * ByteWidth(dtype); }
  bool operator==(const TensorType&) const = default;
};

// Such as "float32[2,3]".
std::string ToString(const TensorType& type);

}  // namespace lockstep::cuda::prim
