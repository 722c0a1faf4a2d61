#include "compiled/cuda/backend/graph/function.h"

#include <array>
#include <limits>

#include "compiled/cuda/backend/graph/host_tensor.h"

namespace lockstep::cuda::prim {
namespace {

enum Domain { kBools = 1, kIntegers = 2, kFloats = 4 };
constexpr int kNumbers = kIntegers | kFloats;
constexpr int kBitwise = kBools | kIntegers;
constexpr int kAnything = kBools | kNumbers;

struct FnInfo {
  Fn fn;
  const char* name;
  int domain;
};

constexpr FnInfo kFns[] = {
    {Fn::kNeg, "neg", kNumbers},
    {Fn::kAbs, "abs", kNumbers},
    {Fn::kNot, "not", kBitwise},
    {Fn::kFloor, "floor", kFloats},
    {Fn::kCeil, "ceil", kFloats},
    {Fn::kTrunc, "trunc", kFloats},
    {Fn::kRound, "round", kFloats},
    {Fn::kSqrt, "sqrt", kFloats},
    {Fn::kExp, "exp", kFloats},
    {Fn::kExp2, "exp2", kFloats},
    {Fn::kExpm1, "expm1", kFloats},
    {Fn::kLog, "log", kFloats},
    {Fn::kLog2, "log2", kFloats},
    {Fn::kLog10, "log10", kFloats},
    {Fn::kLog1p, "log1p", kFloats},
    {Fn::kSin, "sin", kFloats},
    {Fn::kCos, "cos", kFloats},
    {Fn::kTan, "tan", kFloats},
    {Fn::kAsin, "asin", kFloats},
    {Fn::kAcos, "acos", kFloats},
    {Fn::kAtan, "atan", kFloats},
    {Fn::kSinh, "sinh", kFloats},
    {Fn::kCosh, "cosh", kFloats},
    {Fn::kTanh, "tanh", kFloats},
    {Fn::kAsinh, "asinh", kFloats},
    {Fn::kAcosh, "acosh", kFloats},
    {Fn::kAtanh, "atanh", kFloats},
    {Fn::kErf, "erf", kFloats},
    {Fn::kErfc, "erfc", kFloats},
    {Fn::kAdd, "add", kAnything},
    {Fn::kMul, "mul", kAnything},
    {Fn::kMax, "max", kAnything},
    {Fn::kMin, "min", kAnything},
    {Fn::kSub, "sub", kNumbers},
    {Fn::kDiv, "div", kNumbers},
    {Fn::kRem, "rem", kNumbers},
    {Fn::kPow, "pow", kNumbers},
    {Fn::kAtan2, "atan2", kFloats},
    {Fn::kHypot, "hypot", kFloats},
    {Fn::kCopySign, "copy_sign", kFloats},
    {Fn::kAnd, "and", kBitwise},
    {Fn::kOr, "or", kBitwise},
    {Fn::kXor, "xor", kBitwise},
    {Fn::kShiftLeft, "shift_left", kIntegers},
    {Fn::kShiftRight, "shift_right", kIntegers},
    {Fn::kEq, "eq", kAnything},
    {Fn::kNe, "ne", kAnything},
    {Fn::kLt, "lt", kAnything},
    {Fn::kLe, "le", kAnything},
    {Fn::kGt, "gt", kAnything},
    {Fn::kGe, "ge", kAnything},
};
static_assert(HasOneRowForEachFn(kFns));

int64_t Lowest(DType dtype) {
  if (dtype == DType::kBool || dtype == DType::kUInt8) return 0;
  return std::numeric_limits<int64_t>::min() >> (64 - 8 * ByteWidth(dtype));
}

}  // namespace

const char* FnName(Fn fn) { return kFns[static_cast<int>(fn)].name; }

bool Accepts(Fn fn, DType dtype) {
  const int domain = IsFloating(dtype) ? kFloats : IsInteger(dtype) ? kIntegers : kBools;
  return (kFns[static_cast<int>(fn)].domain & domain) != 0;
}

const char* CombinerName(Combiner combiner) {
  return combiner == Combiner::kSet ? "set" : FnName(CombinerFn(combiner));
}

Fn CombinerFn(Combiner combiner) {
  constexpr std::array kFnOfCombiner = {Fn::kAdd, Fn::kMul, Fn::kMax, Fn::kMin};
  return kFnOfCombiner[static_cast<int>(combiner)];
}

uint64_t CombinerIdentity(Combiner combiner, DType dtype) {
  if (combiner == Combiner::kAdd) return 0;
  if (combiner == Combiner::kMul) return BitsFromInt(dtype, 1);
  const bool lowest = combiner == Combiner::kMax;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsFloating(dtype)) return BitsFromDouble(dtype, lowest ? -kInfinity : kInfinity);
  return BitsFromInt(dtype, lowest ? Lowest(dtype) : ~Lowest(dtype));
}

}  // namespace lockstep::cuda::prim
