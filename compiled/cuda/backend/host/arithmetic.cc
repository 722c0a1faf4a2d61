#include "compiled/cuda/backend/host/arithmetic.h"

#include <algorithm>
#include <cmath>

namespace lockstep::cuda::prim {
namespace {

uint64_t Wrap(int64_t x) { return static_cast<uint64_t>(x); }

uint64_t IntegerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (uint64_t square = base, rest = exponent; rest != 0; square *= square, rest >>= 1) {
    if (rest & 1) result *= square;
  }
  return result;
}

// Narrower types are computed in these and then narrowed. For the basic operations on fp32 that
// gives the correctly rounded result, since fp64 has more than twice the digits.
struct Arithmetic {
  Fn fn;
  double (*real)(double, double);
  uint64_t (*integer)(int64_t, int64_t);
};

#define REAL(expression) [](double x, [[maybe_unused]] double y) -> double { return expression; }
#define INTEGER(expression) \
  [](int64_t x, [[maybe_unused]] int64_t y) -> uint64_t { return expression; }

constexpr Arithmetic kArithmetic[] = {
    {Fn::kNeg, REAL(-x), INTEGER(0 - Wrap(x))},
    {Fn::kAbs, REAL(std::fabs(x)), INTEGER(x < 0 ? 0 - Wrap(x) : x)},
    {Fn::kNot, nullptr, INTEGER(~x)},
    {Fn::kFloor, REAL(std::floor(x))},
    {Fn::kCeil, REAL(std::ceil(x))},
    {Fn::kTrunc, REAL(std::trunc(x))},
    {Fn::kRound, REAL(std::nearbyint(x))},
    {Fn::kSqrt, REAL(std::sqrt(x))},
    {Fn::kExp, REAL(std::exp(x))},
    {Fn::kExp2, REAL(std::exp2(x))},
    {Fn::kExpm1, REAL(std::expm1(x))},
    {Fn::kLog, REAL(std::log(x))},
    {Fn::kLog2, REAL(std::log2(x))},
    {Fn::kLog10, REAL(std::log10(x))},
    {Fn::kLog1p, REAL(std::log1p(x))},
    {Fn::kSin, REAL(std::sin(x))},
    {Fn::kCos, REAL(std::cos(x))},
    {Fn::kTan, REAL(std::tan(x))},
    {Fn::kAsin, REAL(std::asin(x))},
    {Fn::kAcos, REAL(std::acos(x))},
    {Fn::kAtan, REAL(std::atan(x))},
    {Fn::kSinh, REAL(std::sinh(x))},
    {Fn::kCosh, REAL(std::cosh(x))},
    {Fn::kTanh, REAL(std::tanh(x))},
    {Fn::kAsinh, REAL(std::asinh(x))},
    {Fn::kAcosh, REAL(std::acosh(x))},
    {Fn::kAtanh, REAL(std::atanh(x))},
    {Fn::kErf, REAL(std::erf(x))},
    {Fn::kErfc, REAL(std::erfc(x))},
    {Fn::kAdd, REAL(x + y), INTEGER(Wrap(x) + y)},
    {Fn::kMul, REAL(x* y), INTEGER(Wrap(x) * y)},
    {Fn::kMax, REAL(std::isnan(x) || x >= y ? x : y), INTEGER(std::max(x, y))},
    {Fn::kMin, REAL(std::isnan(x) || x <= y ? x : y), INTEGER(std::min(x, y))},
    {Fn::kSub, REAL(x - y), INTEGER(Wrap(x) - y)},
    {Fn::kDiv, REAL(x / y),
     INTEGER(y == 0    ? 0
             : y == -1 ? 0 - Wrap(x)
                       : x / y)},
    {Fn::kRem, REAL(std::fmod(x, y)), INTEGER(y == 0 || y == -1 ? 0 : x % y)},
    {Fn::kPow, REAL(std::pow(x, y)), INTEGER(IntegerPower(x, y))},
    {Fn::kAtan2, REAL(std::atan2(x, y))},
    {Fn::kHypot, REAL(std::hypot(x, y))},
    {Fn::kCopySign, REAL(std::copysign(x, y))},
    {Fn::kAnd, nullptr, INTEGER(x& y)},
    {Fn::kOr, nullptr, INTEGER(x | y)},
    {Fn::kXor, nullptr, INTEGER(x ^ y)},
    {Fn::kShiftLeft, nullptr, INTEGER(Wrap(y) < 64 ? Wrap(x) << y : 0)},
    {Fn::kShiftRight, nullptr, INTEGER(x >> std::min<uint64_t>(y, 63))},
    {Fn::kEq, REAL(x == y), INTEGER(x == y)},
    {Fn::kNe, REAL(x != y), INTEGER(x != y)},
    {Fn::kLt, REAL(x < y), INTEGER(x < y)},
    {Fn::kLe, REAL(x <= y), INTEGER(x <= y)},
    {Fn::kGt, REAL(x > y), INTEGER(x > y)},
    {Fn::kGe, REAL(x >= y), INTEGER(x >= y)},
};
static_assert(HasOneRowForEachFn(kArithmetic));

#undef REAL
#undef INTEGER

}  // namespace

Bits Apply(Fn fn, DType dtype, Bits x, Bits y) {
  if (fn == Fn::kNot && dtype == DType::kBool) return x == 0;
  const Arithmetic& arithmetic = kArithmetic[static_cast<int>(fn)];
  const DType result = IsComparison(fn) ? DType::kBool : dtype;
  if (IsFloating(dtype)) {
    return BitsFromDouble(result, arithmetic.real(BitsToDouble(dtype, x), BitsToDouble(dtype, y)));
  }
  const uint64_t wrapped = arithmetic.integer(BitsToInt(dtype, x), BitsToInt(dtype, y));
  return BitsFromInt(result, static_cast<int64_t>(wrapped));
}

}  // namespace lockstep::cuda::prim
