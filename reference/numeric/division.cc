#include "reference/numeric/division.h"

#include "program/status.h"
#include "reference/numeric/functions.h"

namespace lockstep::reference {
namespace {

// Whether a / b is a small whole number, which a correctly rounded division hits exactly.
bool DividesExactly(const Element& a, const Element& b) {
  return a.exact() && b.exact() && a.finite() && b.finite() && std::fmod(a.value, b.value) == 0 &&
         Constant(a.value / b.value, a.dtype).exact() && std::abs(a.value / b.value) < 0x1p24;
}

Element FloatQuotient(const Element& a, const Element& b, Rounding rounding) {
  if (DividesExactly(a, b)) return Between(a.value / b.value, a.value / b.value, a.dtype);
  // Kernels built on fmod and those built on floor(a / b) differ at the infinities.
  if (std::isinf(a.value) || std::isinf(b.value)) return Unbounded(a.dtype);
  const Element quotient = Detached(a) / Detached(b);
  return rounding == Rounding::kFloor ? Floor(quotient) : Trunc(quotient);
}

}  // namespace

absl::Status CheckDivisible(const Element& a, const Element& b) {
  if (IsFloating(a.dtype)) return absl::OkStatus();
  if (b.may_be_zero()) return Invalid("an integer may be divided by zero");
  if (b.high() < 0 && b.high() >= -1 && a.low() <= MinInteger(a.dtype)) {
    return Invalid("the quotient may overflow");
  }
  return absl::OkStatus();
}

Element WholeQuotient(const Element& a, const Element& b, Rounding rounding) {
  if (IsFloating(a.dtype)) {
    // On a GPU, truncating division by a number multiplies by its reciprocal.
    if (rounding == Rounding::kTrunc) return Trunc(Detached(a) / Detached(b));
    // The half-precision kernel may round a - fmod(a, b) before it divides.
    const Element quotient = FloatQuotient(a, b, rounding);
    const bool is_coarse = quotient.magnitude() * FormatOf(a.dtype).roundoff > 0.125;
    return is_coarse ? Widened(Loosened(quotient, 2), 1) : quotient;
  }
  if (!a.exact() || !b.exact()) return Unbounded(a.dtype);
  const bool rounds_down = rounding == Rounding::kFloor && a.integer % b.integer != 0 &&
                           (a.integer < 0) != (b.integer < 0);
  return Integer(a.integer / b.integer - rounds_down, a.dtype);
}

Element WholeQuotientOfTensors(const Element& a, const Element& b, Rounding rounding) {
  const bool is_exact = rounding == Rounding::kTrunc && IsFloating(a.dtype) && DividesExactly(a, b);
  return is_exact ? FloatQuotient(a, b, rounding) : WholeQuotient(a, b, rounding);
}

Element Remainder(const Element& a, const Element& b, Rounding rounding) {
  if (!IsFloating(a.dtype)) return a - b * WholeQuotient(a, b, rounding);
  const Element x = ToOpMath(Detached(a));
  const Element y = ToOpMath(Detached(b));
  const Element rest = y.is(0) ? Exact(kNaN, x.dtype) : x - y * FloatQuotient(x, y, rounding);
  const Element operands[] = {a, b};
  const Element weights[] = {
      Exact(1, a.dtype), b.node != nullptr ? -WholeQuotient(a, b, rounding) : Exact(0, a.dtype)};
  return WithWeights(Cast(rest, a.dtype), operands, weights);
}

}  // namespace lockstep::reference
