#pragma once

#include <cstdint>

#include "program/dtype.h"

namespace lockstep::cuda::prim {

// Pointwise functions. Half types compute in fp32 and round once; integers wrap.
enum class Fn : uint8_t {
  // Unary, on integers and floats.
  kNeg,
  kAbs,
  // Unary: logical on bool, bitwise on integers.
  kNot,
  // Unary, on floats.
  kFloor,
  kCeil,
  kTrunc,
  kRound,  // Ties go to even.
  kSqrt,
  kExp,
  kExp2,
  kExpm1,
  kLog,
  kLog2,
  kLog10,
  kLog1p,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kErfc,
  // Binary, on every dtype. On bool, add and max are "or", mul and min are "and".
  kAdd,
  kMul,
  kMax,  // NaN wins; of equal operands, the first.
  kMin,
  // Binary, on integers and floats.
  kSub,
  kDiv,  // Integers truncate, and x / 0 is 0, so that an untaken branch cannot trap.
  kRem,  // C's fmod and %: the sign is the dividend's. For integers x % 0 is 0.
  kPow,  // For integers a negative exponent gives 0, unless the base is 1 or -1.
  // Binary, on floats.
  kAtan2,
  kHypot,
  kCopySign,
  // Binary: logical on bool, bitwise on integers.
  kAnd,
  kOr,
  kXor,
  // Binary, on integers. A count that is negative or not below the width shifts every bit out.
  kShiftLeft,
  kShiftRight,
  // Binary, on every dtype, giving bool.
  kEq,
  kNe,
  kLt,
  kLe,
  kGt,
  kGe,
};

inline constexpr int kFnCount = static_cast<int>(Fn::kGe) + 1;

// For tables that are indexed by Fn.
template <typename Row>
constexpr bool HasOneRowForEachFn(const Row (&table)[kFnCount]) {
  for (int i = 0; i < kFnCount; ++i) {
    if (static_cast<int>(table[i].fn) != i) return false;
  }
  return true;
}

const char* FnName(Fn fn);
constexpr int Arity(Fn fn) { return fn < Fn::kAdd ? 1 : 2; }
constexpr bool IsComparison(Fn fn) { return fn >= Fn::kEq; }
bool Accepts(Fn fn, DType dtype);

// How a reduction, scan or scatter joins two elements. On bool, kMax is "any" and kMin is "all".
enum class Combiner : uint8_t {
  kAdd,
  kMul,
  kMax,
  kMin,
  kSet,  // Scatter only: the last update wins.
};

const char* CombinerName(Combiner combiner);
// Not for kSet.
Fn CombinerFn(Combiner combiner);
// The bits of what a reduction of no elements gives.
uint64_t CombinerIdentity(Combiner combiner, DType dtype);
// The dtype in which reductions, scans and matrix products of `dtype` accumulate.
constexpr DType AccumulatorType(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

}  // namespace lockstep::cuda::prim
