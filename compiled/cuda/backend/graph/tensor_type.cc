#include "compiled/cuda/backend/graph/tensor_type.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep::cuda::prim {

int64_t ElementCount(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

Dims RowMajorStrides(const Shape& shape) {
  Dims strides(shape.size(), 1);
  for (int d = static_cast<int>(shape.size()) - 1; d > 0; --d) {
    strides[d - 1] = strides[d] * shape[d];
  }
  return strides;
}

std::string ToString(const TensorType& type) {
  return absl::StrCat(DTypeName(type.dtype), "[", absl::StrJoin(type.shape, ","), "]");
}

}  // namespace lockstep::cuda::prim
