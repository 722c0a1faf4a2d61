#include "program/data.h"

#include <fp16.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "program/dtype_limits.h"
#include "program/random.h"

namespace lockstep {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A sum of uniform numbers needs no libm, whose last bits differ between machines.
double RoughlyNormal(Random& random) {
  double sum = 0;
  for (int i = 0; i < 3; ++i) sum += random.Uniform();
  return (sum - 1.5) * 2;
}

double HardReal(Random& random, DType dtype) {
  if (random.Chance(0.5)) return RoughlyNormal(random);
  const FloatFormat format = FormatOf(dtype);
  const double smallest_normal = std::ldexp(1.0, format.min_exponent);
  const std::array<double, 12> magnitudes = {0,
                                             0,
                                             1,
                                             1,
                                             0.5,
                                             2.5,
                                             100,
                                             kInfinity,
                                             std::numeric_limits<double>::quiet_NaN(),
                                             smallest_normal,
                                             std::ldexp(smallest_normal, 1 - format.precision),
                                             format.largest};
  const double magnitude = random.Pick(magnitudes);
  return random.Chance(0.5) && !std::isnan(magnitude) ? -magnitude : magnitude;
}

double DrawReal(Random& random, const Data& data, DType dtype) {
  switch (data.distribution) {
    case Distribution::kNormal:
      return RoughlyNormal(random);
    case Distribution::kUniform:
      return data.low + (data.high - data.low) * random.Uniform();
    case Distribution::kSmallInts:
      return static_cast<double>(random.Between(-3, 3));
    case Distribution::kHard:
      return HardReal(random, dtype);
  }
  return 0;
}

int64_t ClampToRange(double value, IntegerRange range) {
  if (!(value > static_cast<double>(range.lowest))) return range.lowest;
  return value >= static_cast<double>(range.highest) ? range.highest : static_cast<int64_t>(value);
}

int64_t DrawInteger(Random& random, const Data& data, DType dtype) {
  const IntegerRange range = RangeOf(dtype);
  if (data.distribution == Distribution::kUniform) {
    const int64_t low = ClampToRange(std::ceil(data.low), range);
    return random.Between(low, std::max(low, ClampToRange(std::floor(data.high), range)));
  }
  if (data.distribution == Distribution::kHard && random.Chance(0.4)) {
    return random.Pick(
        std::array{range.lowest, range.lowest + 1, range.highest - 1, range.highest});
  }
  return random.Between(std::max<int64_t>(range.lowest, -3), std::min<int64_t>(range.highest, 3));
}

double RealAt(const Data& data, int64_t index, DType dtype, Random& random) {
  if (!data.reals.empty()) return data.reals[index % data.reals.size()];
  if (!data.ints.empty()) return static_cast<double>(data.ints[index % data.ints.size()]);
  return DrawReal(random, data, dtype);
}

int64_t IntegerAt(const Data& data, int64_t index, DType dtype, Random& random) {
  if (!data.ints.empty()) return data.ints[index % data.ints.size()];
  if (!data.reals.empty())
    return ClampToRange(data.reals[index % data.reals.size()], RangeOf(dtype));
  return DrawInteger(random, data, dtype);
}

template <typename T>
T Load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <typename T>
void Append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace

double NearestRepresentable(double value, DType dtype) {
  if (dtype == DType::kFloat64 || !std::isfinite(value) || value == 0) return value;
  const FloatFormat format = FormatOf(dtype);
  const int last_place = std::max(std::ilogb(value), format.min_exponent) + 1 - format.precision;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::abs(rounded) > format.largest ? std::copysign(kInfinity, value) : rounded;
}

ObservedTensor InitialElements(const Storage& storage) {
  const Data& data = storage.data;
  if (data.bytes && !data.is_literal()) {
    return DecodeElements(storage.dtype, data.bytes->data(), storage.size);
  }
  ObservedTensor tensor{.dtype = storage.dtype, .sizes = {storage.size}};
  Random random(data.seed);
  if (IsFloating(storage.dtype)) {
    tensor.reals.resize(storage.size);
    for (int64_t i = 0; i < storage.size; ++i) {
      tensor.reals[i] = NearestRepresentable(RealAt(data, i, storage.dtype, random), storage.dtype);
    }
  } else {
    tensor.ints.resize(storage.size);
    for (int64_t i = 0; i < storage.size; ++i) {
      tensor.ints[i] = IntegerAt(data, i, storage.dtype, random);
    }
  }
  return tensor;
}

std::string InitialBytes(const Storage& storage) {
  if (storage.data.bytes && !storage.data.is_literal()) return *storage.data.bytes;
  return EncodeElements(InitialElements(storage));
}

ObservedTensor DecodeElements(DType dtype, const void* bytes, int64_t count) {
  ObservedTensor tensor{.dtype = dtype, .sizes = {count}};
  const char* at = static_cast<const char*>(bytes);
  for (int64_t i = 0; i < count; ++i, at += ByteWidth(dtype)) {
    switch (dtype) {
      case DType::kBool:
        tensor.ints.push_back(*at != 0);
        break;
      case DType::kUInt8:
        tensor.ints.push_back(Load<uint8_t>(at));
        break;
      case DType::kInt8:
        tensor.ints.push_back(Load<int8_t>(at));
        break;
      case DType::kInt32:
        tensor.ints.push_back(Load<int32_t>(at));
        break;
      case DType::kInt64:
        tensor.ints.push_back(Load<int64_t>(at));
        break;
      case DType::kFloat16:
        tensor.reals.push_back(fp16_ieee_to_fp32_value(Load<uint16_t>(at)));
        break;
      case DType::kBFloat16:
        tensor.reals.push_back(std::bit_cast<float>(uint32_t{Load<uint16_t>(at)} << 16));
        break;
      case DType::kFloat32:
        tensor.reals.push_back(Load<float>(at));
        break;
      case DType::kFloat64:
        tensor.reals.push_back(Load<double>(at));
        break;
      case DType::kComplex64:
        tensor.reals.push_back(Load<float>(at));
        tensor.reals.push_back(Load<float>(at + sizeof(float)));
        break;
    }
  }
  return tensor;
}

std::string EncodeElements(const ObservedTensor& tensor) {
  static_assert(std::endian::native == std::endian::little);
  std::string bytes;
  for (int64_t value : tensor.ints) {
    bytes.append(reinterpret_cast<const char*>(&value), ByteWidth(tensor.dtype));
  }
  for (double value : tensor.reals) {
    if (tensor.dtype == DType::kFloat64) {
      Append(bytes, value);
      continue;
    }
    const auto single = static_cast<float>(NearestRepresentable(value, tensor.dtype));
    if (tensor.dtype == DType::kFloat16) {
      Append(bytes, fp16_ieee_from_fp32_value(single));
    } else if (tensor.dtype == DType::kBFloat16) {
      Append(bytes, static_cast<uint16_t>(std::bit_cast<uint32_t>(single) >> 16));
    } else {
      Append(bytes, single);
    }
  }
  return bytes;
}

std::vector<double> CotangentPattern(const Call& call) {
  // Prime, so that the pattern lines up with no usual dimension.
  constexpr size_t kSeededLength = 61;
  const Data& data = call.cotangent;
  std::vector<double> pattern(data.is_literal() ? data.reals.size() + data.ints.size()
                                                : kSeededLength);
  Random random = Random::Stream(data.seed, 1);
  for (size_t i = 0; i < pattern.size(); ++i) {
    double value = RealAt(data, static_cast<int64_t>(i), DType::kFloat16, random);
    // A tiny cotangent would hide its element's gradient in the rounding of the others.
    if (!data.is_literal() && data.distribution == Distribution::kNormal) {
      value = value / 2 + std::copysign(0.25, value);
    }
    value = NearestRepresentable(NearestRepresentable(value, DType::kBFloat16), DType::kFloat16);
    pattern[i] = value;
  }
  return pattern;
}

}  // namespace lockstep
