#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "compiled/cuda/device/sim/ptx.h"

// A register holds 64 bits, of which those above its type's width are arbitrary. These functions
// go between such bits and numbers.
namespace lockstep::cuda::sim {

enum class Rounding : uint8_t { kNearest, kZero, kDown, kUp };

inline uint64_t ZeroExtend(uint64_t value, int bits) { return value << (64 - bits) >> (64 - bits); }

inline int64_t SignExtend(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

inline uint64_t Extend(uint64_t value, Type type) {
  return type.is_signed() ? SignExtend(value, type.bits) : ZeroExtend(value, type.bits);
}

// Wide enough to order values of any signedness.
inline __int128 IntegerValue(uint64_t value, Type type) {
  if (type.is_signed()) return SignExtend(value, type.bits);
  return ZeroExtend(value, type.bits);
}

inline float Float32(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

// A GPU's fp32 units give one NaN, which unlike x86's is positive.
inline uint64_t Bits(float value) {
  return std::isnan(value) ? 0x7FFFFFFF : std::bit_cast<uint32_t>(value);
}
inline uint64_t Bits(double value) { return std::bit_cast<uint64_t>(value); }

inline uint64_t FlushSubnormal32(uint64_t bits) {
  return (bits & 0x7F800000) == 0 ? bits & 0x80000000 : bits;
}

// The bits of an fp32 that tensor cores ignore when they take it as .tf32.
inline constexpr uint64_t kBelowTensorFloat = 0x1FFF;

// Exact, for any float type.
double FloatValue(uint64_t bits, Type type);

// Rounds once to any float type but .tf32. fp32 follows the host's rounding mode instead of
// `rounding`, and the 8-bit types saturate.
uint64_t FloatBits(double value, Type type, Rounding rounding = Rounding::kNearest);

}  // namespace lockstep::cuda::sim
