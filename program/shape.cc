#include "program/shape.h"

#include <algorithm>
#include <limits>

namespace lockstep {
namespace {

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kHuge : product;
}

int64_t SaturatingSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? kHuge : sum;
}

}  // namespace

int64_t ElementCount(const Shape& sizes) {
  int64_t count = 1;
  for (int64_t size : sizes) count = SaturatingProduct(count, size);
  return count;
}

Shape ContiguousStrides(const Shape& sizes) {
  Shape strides(sizes.size());
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = stride;
    stride = SaturatingProduct(stride, std::max<int64_t>(sizes[dim], 1));
  }
  return strides;
}

int64_t RequiredStorageSize(const Shape& sizes, const Shape& strides, int64_t offset) {
  if (ElementCount(sizes) == 0) return offset;
  int64_t last = offset;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    last = SaturatingSum(last, SaturatingProduct(sizes[dim] - 1, strides[dim]));
  }
  return SaturatingSum(last, 1);
}

}  // namespace lockstep
