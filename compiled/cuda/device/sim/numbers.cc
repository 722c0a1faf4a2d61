#include "compiled/cuda/device/sim/numbers.h"

#include <fp16.h>

#include <algorithm>

namespace lockstep::cuda::sim {
namespace {

int FractionBits(Type type) {
  if (type.bits == 8) return type.kind == Type::kE4M3 ? 3 : 2;
  return type.kind == Type::kBrainFloat ? 7 : 10;
}

// Libraries convert only from fp32 and only to nearest, which would round an fp64 twice.
uint64_t Narrow(double value, Type type, Rounding rounding) {
  const int fraction_bits = FractionBits(type);
  const uint64_t nan = ZeroExtend(~uint64_t{0}, type.bits - 1);
  if (std::isnan(value)) return nan;
  const uint64_t sign = std::signbit(value) ? nan + 1 : 0;
  // E4M3 has no infinity, and uses all that lies below its NaN.
  const uint64_t infinity = type.kind == Type::kE4M3 ? nan : nan >> fraction_bits << fraction_bits;
  const bool saturates = type.bits == 8;
  if (value == 0) return sign;
  if (std::isinf(value)) return sign | (saturates ? infinity - 1 : infinity);

  const int least_exponent = 2 - (1 << (type.bits - 2 - fraction_bits));
  const int exponent = std::max(std::ilogb(value), least_exponent);
  const double units = std::ldexp(std::fabs(value), fraction_bits - exponent);
  const bool nearest = rounding == Rounding::kNearest;
  const bool away = rounding == (sign != 0 ? Rounding::kDown : Rounding::kUp);
  const double rounded =
      nearest ? std::nearbyint(units) : (away ? std::ceil(units) : std::floor(units));
  // The leading one of a normal number, and any carry, add into the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent - least_exponent) << fraction_bits) +
                             static_cast<uint64_t>(rounded);
  return sign | std::min(magnitude, (nearest || away) && !saturates ? infinity : infinity - 1);
}

double E4M3Value(uint64_t bits) {
  const int exponent = bits >> 3 & 15;
  const int units = (bits & 7) + (exponent == 0 ? 0 : 8);
  const double size = (bits & 0x7F) == 0x7F ? NAN : std::ldexp(units, std::max(exponent, 1) - 10);
  return bits & 0x80 ? -size : size;
}

}  // namespace

double FloatValue(uint64_t bits, Type type) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.kind == Type::kTensorFloat) return Float32(bits & ~kBelowTensorFloat);
  if (type.bits == 32) return Float32(bits);
  if (type.kind == Type::kE4M3) return E4M3Value(bits);
  if (type.kind == Type::kE5M2) bits <<= 8;
  if (type.kind == Type::kBrainFloat) return Float32(bits << 16);
  return fp16_ieee_to_fp32_value(static_cast<uint16_t>(bits));
}

uint64_t FloatBits(double value, Type type, Rounding rounding) {
  if (type.bits == 64) return Bits(value);
  if (type.bits == 32) return Bits(static_cast<float>(value));
  return Narrow(value, type, rounding);
}

}  // namespace lockstep::cuda::sim
