#include "compiled/cuda/backend/graph/host_tensor.h"

#include <fp16.h>

#include <bit>
#include <cassert>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

namespace lockstep::cuda::prim {
namespace {

Bits RoundToBFloat16(float value) {
  if (std::isnan(value)) return 0x7fc0;
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

Bits BitsFromFloat(DType dtype, float value) {
  if (dtype == DType::kFloat16) return fp16_ieee_from_fp32_value(value);
  if (dtype == DType::kBFloat16) return RoundToBFloat16(value);
  return std::bit_cast<uint32_t>(value);
}

// What PTX's cvt.rzi.s64 gives where C++ leaves the cast undefined.
int64_t SaturateToInt(double value) {
  if (value >= 0x1p63) return std::numeric_limits<int64_t>::max();
  if (!(value >= -0x1p63)) return std::numeric_limits<int64_t>::min();
  return static_cast<int64_t>(value);
}

template <typename T>
Bits Load(const std::vector<uint8_t>& bytes, int64_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Store(std::vector<uint8_t>& bytes, int64_t index, Bits bits) {
  const auto value = static_cast<T>(bits);
  std::memcpy(bytes.data() + index * sizeof(T), &value, sizeof(T));
}

}  // namespace

Bits BitsFromDouble(DType dtype, double value) {
  if (dtype == DType::kFloat64) return std::bit_cast<Bits>(value);
  if (IsFloating(dtype)) return BitsFromFloat(dtype, static_cast<float>(value));
  if (dtype == DType::kBool) return value != 0;
  return BitsFromInt(dtype, SaturateToInt(value));
}

Bits BitsFromInt(DType dtype, int64_t value) {
  if (dtype == DType::kFloat64) return std::bit_cast<Bits>(static_cast<double>(value));
  if (IsFloating(dtype)) return BitsFromFloat(dtype, static_cast<float>(value));
  if (dtype == DType::kBool) return value != 0;
  return static_cast<Bits>(value) & (~Bits{0} >> (64 - 8 * ByteWidth(dtype)));
}

double BitsToDouble(DType dtype, Bits bits) {
  switch (dtype) {
    case DType::kFloat16:
      return fp16_ieee_to_fp32_value(static_cast<uint16_t>(bits));
    case DType::kBFloat16:
      return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case DType::kFloat32:
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::kFloat64:
      return std::bit_cast<double>(bits);
    default:
      return static_cast<double>(BitsToInt(dtype, bits));
  }
}

int64_t BitsToInt(DType dtype, Bits bits) {
  if (IsFloating(dtype)) return SaturateToInt(BitsToDouble(dtype, bits));
  if (dtype == DType::kBool) return bits != 0;
  if (dtype == DType::kInt8) return static_cast<int8_t>(bits);
  if (dtype == DType::kInt32) return static_cast<int32_t>(bits);
  return static_cast<int64_t>(bits);
}

Bits ConvertBits(DType from, DType to, Bits bits) {
  if (from == to) return bits;
  return IsFloating(from) ? BitsFromDouble(to, BitsToDouble(from, bits))
                          : BitsFromInt(to, BitsToInt(from, bits));
}

HostTensor HostTensor::Zeros(TensorType type) {
  std::vector<uint8_t> bytes(type.bytes());
  return {std::move(type), std::move(bytes)};
}

HostTensor HostTensor::FromDoubles(TensorType type, const std::vector<double>& values) {
  assert(type.elements() == values.size());
  HostTensor tensor = Zeros(std::move(type));
  for (size_t i = 0; i < values.size(); ++i) {
    tensor.Set(i, BitsFromDouble(tensor.type.dtype, values[i]));
  }
  return tensor;
}

HostTensor HostTensor::FromInts(TensorType type, const std::vector<int64_t>& values) {
  assert(type.elements() == values.size());
  HostTensor tensor = Zeros(std::move(type));
  for (size_t i = 0; i < values.size(); ++i) {
    tensor.Set(i, BitsFromInt(tensor.type.dtype, values[i]));
  }
  return tensor;
}

Bits HostTensor::Get(int64_t index) const {
  switch (ByteWidth(type.dtype)) {
    case 1:
      return Load<uint8_t>(bytes, index);
    case 2:
      return Load<uint16_t>(bytes, index);
    case 4:
      return Load<uint32_t>(bytes, index);
    default:
      return Load<uint64_t>(bytes, index);
  }
}

void HostTensor::Set(int64_t index, Bits bits) {
  switch (ByteWidth(type.dtype)) {
    case 1:
      return Store<uint8_t>(bytes, index, bits);
    case 2:
      return Store<uint16_t>(bytes, index, bits);
    case 4:
      return Store<uint32_t>(bytes, index, bits);
    default:
      return Store<uint64_t>(bytes, index, bits);
  }
}

std::vector<double> HostTensor::ToDoubles() const {
  std::vector<double> values(type.elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = BitsToDouble(type.dtype, Get(i));
  return values;
}

std::vector<int64_t> HostTensor::ToInts() const {
  std::vector<int64_t> values(type.elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = BitsToInt(type.dtype, Get(i));
  return values;
}

}  // namespace lockstep::cuda::prim
