#include "compiled/cuda/device/sim/numbers.h"

#include <fp16.h>

#include <algorithm>

namespace lockstep::cuda::sim {
namespace {

// Libraries convert only from fp32 and only to nearest, which would round an fp64 twice.
uint64_t NarrowTo16(double value, int fraction_bits, Rounding rounding) {
  if (std::isnan(value)) return 0x7FFF;
  const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
  const uint64_t infinity = 0x7FFF >> fraction_bits << fraction_bits;
  if (value == 0) return sign;
  if (std::isinf(value)) return sign | infinity;

  const int least_exponent = 2 - (1 << (14 - fraction_bits));
  const int exponent = std::max(std::ilogb(value), least_exponent);
  const double units = std::ldexp(std::fabs(value), fraction_bits - exponent);
  const bool nearest = rounding == Rounding::kNearest;
  const bool away = rounding == (sign != 0 ? Rounding::kDown : Rounding::kUp);
  const double rounded =
      nearest ? std::nearbyint(units) : (away ? std::ceil(units) : std::floor(units));
  // The leading one of a normal number, and any carry, add into the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent - least_exponent) << fraction_bits) +
                             static_cast<uint64_t>(rounded);
  return sign | std::min(magnitude, nearest || away ? infinity : infinity - 1);
}

}  // namespace

double FloatValue(uint64_t bits, Type type) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.bits == 32) return Float32(bits);
  if (type.kind == Type::kBrainFloat) return Float32(bits << 16);
  return fp16_ieee_to_fp32_value(static_cast<uint16_t>(bits));
}

uint64_t FloatBits(double value, Type type, Rounding rounding) {
  if (type.bits == 64) return Bits(value);
  if (type.bits == 32) return Bits(static_cast<float>(value));
  return NarrowTo16(value, type.kind == Type::kBrainFloat ? 7 : 10, rounding);
}

}  // namespace lockstep::cuda::sim
