#include "reference/numeric/functions.h"

#include <algorithm>
#include <numbers>

namespace lockstep::reference {
namespace {

using RealFunction = double (*)(double);
using G = const Element&;
using At = const Site&;

// Library functions are good to 4 ULP, and an ULP is at most two roundoffs.
constexpr double kLibraryRoundings = 8;

double WideRoundoff(const Element& x) { return FormatOf(OpMath(x.dtype)).roundoff; }

// For a function that strays furthest at an end of any interval.
Element ByEndpoints(RealFunction function, const Element& x, double inner = kLibraryRoundings) {
  if (x.unbounded()) return Unbounded(x.dtype);
  const double value = function(x.value);
  if (x.exact()) {
    const bool is_plain_zero = value == 0 && (x.value == 0 || x.value == 1 || !x.finite());
    if (std::isfinite(value) && !is_plain_zero) return Rounded(value, 0, x.dtype, inner);
    return {.value = value, .dtype = x.dtype, .sign_unsure = true};
  }
  const double at_low = function(x.low());
  const double at_high = function(x.high());
  if (std::isnan(at_low) && std::isnan(at_high) && !x.may_be_zero()) return Exact(kNaN, x.dtype);
  if (!std::isfinite(at_low + value + at_high)) return Unbounded(x.dtype);
  return Rounded(value, std::max(std::abs(at_low - value), std::abs(at_high - value)), x.dtype,
                 inner);
}

// exp(x) may be exp2(x * log2(e)), whose rounded argument costs up to |x| roundoffs.
Element Exponential(RealFunction function, const Element& x) {
  constexpr double kLargestUsefulArgument = 750;
  return ByEndpoints(function, x,
                     kLibraryRoundings + 2 * std::min(kLargestUsefulArgument, x.magnitude()));
}

// For a function that vector code computes as a difference of numbers near 1.
Element WithCancellation(const Element& y, double roundings) {
  return y.is(0) ? y : Widened(y, roundings * WideRoundoff(y));
}

// sinh and cosh may go through exp(|x|), which overflows before they do.
Element Hyperbolic(RealFunction function, const Element& x) {
  const bool overflows = x.finite() && x.magnitude() > std::log(FormatOf(OpMath(x.dtype)).max) - 1;
  return overflows ? Unbounded(x.dtype) : Exponential(function, x);
}

Element Wave(RealFunction function, RealFunction slope, const Element& x) {
  if (x.exact() || x.unbounded()) return ByEndpoints(function, x);
  const double steepest = std::min(1.0, std::abs(slope(x.value)) + x.radius);
  return Rounded(function(x.value), std::min(2.0, steepest * x.radius), x.dtype, kLibraryRoundings);
}

Element WithSlope(const Element& y, const Element& x, const Element& slope) {
  return WithWeights(y, {&x, 1}, {&slope, 1});
}

// A rising function with jumps; its derivative is zero.
Element Stepped(RealFunction function, const Element& x) {
  if (!IsFloating(x.dtype)) return x;
  Element y = x;
  if (x.finite()) {
    y = Between(function(x.low()), function(x.high()), x.dtype);
    // The target's argument is a number of the dtype, where not every large integer is one.
    if (!x.exact() && x.magnitude() * FormatOf(x.dtype).roundoff > 1) y = Loosened(y, 1);
  }
  return Detached(y);
}

Element PowValue(const Element& base, const Element& exponent) {
  const DType dtype = base.dtype;
  if (base.unbounded() || exponent.unbounded()) return Unbounded(dtype);
  const double value = std::pow(base.value, exponent.value);
  const bool is_whole = exponent.exact() && exponent.value == std::floor(exponent.value);
  if (exponent.is(0) || base.is(1)) return Rounded(1, 0, dtype, kLibraryRoundings);
  if (base.is_nan() || exponent.is_nan()) {
    const bool may_be_one = exponent.may_be_zero() || Equal(base, Exact(1, dtype)) != Truth::kNo;
    return may_be_one ? Unbounded(dtype) : Exact(kNaN, dtype);
  }
  if (!base.finite() || !exponent.finite()) return Unbounded(dtype);
  if (base.is(0) && exponent.low() > 0) return {.dtype = dtype, .sign_unsure = true};
  if (base.may_be_zero()) {
    if (exponent.low() <= 0 || (!is_whole && base.low() < 0)) return Unbounded(dtype);
    const double bound = std::max(std::pow(base.magnitude(), exponent.low()),
                                  std::pow(base.magnitude(), exponent.high()));
    return Rounded(0, bound, dtype, kLibraryRoundings + exponent.magnitude());
  }
  if (base.value < 0 && !is_whole) {
    const bool may_be_whole = std::ceil(exponent.low()) <= exponent.high();
    return may_be_whole ? Unbounded(dtype) : Exact(kNaN, dtype);
  }
  double radius = 0;
  for (const double x : {base.low(), base.high()}) {
    for (const double p : {exponent.low(), exponent.high()}) {
      radius = std::max(radius, std::abs(std::pow(x, p) - value));
    }
  }
  // Covers both repeated multiplication and exp(p * log(x)).
  const double inner = exponent.magnitude() * (1 + 2 * std::abs(std::log(std::abs(base.value))));
  return Rounded(value, radius, dtype, kLibraryRoundings + inner);
}

// PyTorch masks a term with `where`, so a second derivative still passes zeros through it.
Element ZeroIf(bool masked, const Element& term) {
  if (!masked) return term;
  const Element zero = Exact(0, term.dtype);
  const Element weight = term.finite() ? zero : Unbounded(term.dtype);
  return WithWeights(zero, {&term, 1}, {&weight, 1});
}

Element PowScalarValue(const Element& x, const Element& exponent) {
  if (exponent.is(0)) return Exact(1, x.dtype);
  if (exponent.is(1)) return x;
  if (exponent.is(2)) return x * x;
  if (exponent.is(3)) return x * x * x;
  if (exponent.is(-2)) return Reciprocal(x * x);
  if (exponent.is(-1)) return Reciprocal(x);
  return PowValue(x, exponent);
}

}  // namespace

Element Abs(const Element& x) {
  if (x.dtype == DType::kBool) return x;
  if (!IsFloating(x.dtype)) {
    if (x.exact()) return x.integer < 0 ? -x : x;
    return Between(std::max(0.0, std::abs(x.value) - x.radius), x.magnitude(), x.dtype);
  }
  Element y = NonNegative({.value = std::abs(x.value), .radius = x.radius, .dtype = x.dtype});
  return x.node == nullptr ? y : WithSlope(y, x, x.is_nan() ? Unbounded(x.dtype) : Sign(x));
}

Element Sign(const Element& x) {
  if (x.dtype == DType::kBool) return x;
  // Eager gives 0 for NaN, and documents nothing.
  if (IsNan(x) != Truth::kNo) return Unbounded(x.dtype);
  const auto sign = [](double number) { return static_cast<double>((number > 0) - (number < 0)); };
  return Between(sign(x.low()), sign(x.high()), x.dtype);
}

Element Floor(const Element& x) { return Stepped(std::floor, x); }
Element Ceil(const Element& x) { return Stepped(std::ceil, x); }
Element Trunc(const Element& x) { return Stepped(std::trunc, x); }
Element RoundToEven(const Element& x) { return Stepped(std::nearbyint, x); }

Element Relu(const Element& x) {
  if (x.is_nan()) return WithSlope(x, x, Unbounded(x.dtype));
  Element zero = Constant(0, x.dtype);
  zero.sign_unsure = IsFloating(x.dtype);
  const Truth positive = Less(zero, x);
  if (positive != Truth::kUnsure) return Where(positive, x, zero);
  return WithSlope(Between(0, x.high(), x.dtype), x, Between(0, 1, x.dtype));
}

Element Exp(const Element& x) {
  return WithFormula(Exponential(std::exp, x), [](G g, At at) { return g * at.y; }, {x});
}

Element Exp2(const Element& x) {
  return WithFormula(Exponential(std::exp2, x),
                     [](G g, At at) { return g * at.y * std::numbers::ln2; }, {x});
}

Element Expm1(const Element& x) {
  return WithFormula(WithCancellation(Exponential(std::expm1, x), 4),
                     [](G g, At at) { return g * (at.y + 1); }, {x});
}

Element Log(const Element& x) {
  return WithFormula(ByEndpoints(std::log, x), [](G g, At at) { return g / at.a; }, {x});
}

Element Log2(const Element& x) {
  return WithFormula(ByEndpoints(std::log2, x),
                     [](G g, At at) { return g / (at.a * std::numbers::ln2); }, {x});
}

Element Log10(const Element& x) {
  return WithFormula(ByEndpoints(std::log10, x),
                     [](G g, At at) { return g / (at.a * std::numbers::ln10); }, {x});
}

Element Log1p(const Element& x) {
  return WithFormula(ByEndpoints(std::log1p, x), [](G g, At at) { return g / (at.a + 1); }, {x});
}

Element Sqrt(const Element& x) {
  return WithFormula(ByEndpoints(std::sqrt, x), [](G g, At at) { return g / (2 * at.y); }, {x});
}

Element Rsqrt(const Element& x) {
  const Element y = x.is(0) && x.sign_unsure
                        ? Unbounded(x.dtype)
                        : ByEndpoints([](double v) { return 1 / std::sqrt(v); }, x);
  // The CPU's half-precision kernel rounds the root before it divides.
  return WithFormula(Loosened(y, IsHalf(x.dtype) ? 1 : 0),
                     [](G g, At at) { return -0.5 * g * (at.y * at.y * at.y); }, {x});
}

Element Reciprocal(const Element& x) {
  return WithFormula(1 / Detached(x), [](G g, At at) { return -g * (at.y * at.y); }, {x});
}

Element Sin(const Element& x) {
  return WithFormula(Wave(std::sin, std::cos, x), [](G g, At at) { return g * Cos(at.a); }, {x});
}

Element Cos(const Element& x) {
  return WithFormula(Wave(std::cos, std::sin, x), [](G g, At at) { return g * -Sin(at.a); }, {x});
}

Element Tan(const Element& x) {
  const bool spans_pole = x.radius > 1 || std::cos(x.low()) * std::cos(x.high()) <= 0;
  return WithFormula(spans_pole ? Unbounded(x.dtype) : ByEndpoints(std::tan, x),
                     [](G g, At at) { return g * (1 + at.y * at.y); }, {x});
}

Element Asin(const Element& x) {
  return WithFormula(ByEndpoints(std::asin, x),
                     [](G g, At at) { return g * Rsqrt(1 - at.a * at.a); }, {x});
}

Element Acos(const Element& x) {
  return WithFormula(ByEndpoints(std::acos, x),
                     [](G g, At at) { return g * -Rsqrt(1 - at.a * at.a); }, {x});
}

Element Atan(const Element& x) {
  return WithFormula(ByEndpoints(std::atan, x), [](G g, At at) { return g / (at.a * at.a + 1); },
                     {x});
}

Element Sinh(const Element& x) {
  return WithFormula(Hyperbolic(std::sinh, x), [](G g, At at) { return g * Cosh(at.a); }, {x});
}

Element Cosh(const Element& x) {
  return WithFormula(Hyperbolic(std::cosh, x), [](G g, At at) { return g * Sinh(at.a); }, {x});
}

Element Tanh(const Element& x) {
  return WithFormula(WithCancellation(ByEndpoints(std::tanh, x), 4),
                     [](G g, At at) { return g * (1 - at.y * at.y); }, {x});
}

Element Asinh(const Element& x) {
  return WithFormula(ByEndpoints(std::asinh, x),
                     [](G g, At at) { return g * Rsqrt(at.a * at.a + 1); }, {x});
}

Element Acosh(const Element& x) {
  return WithFormula(ByEndpoints(std::acosh, x),
                     [](G g, At at) { return g * Rsqrt(at.a * at.a - 1); }, {x});
}

Element Atanh(const Element& x) {
  return WithFormula(ByEndpoints(std::atanh, x), [](G g, At at) { return g / (1 - at.a * at.a); },
                     {x});
}

Element Erf(const Element& x) {
  // PyTorch's vectorised erf is a polynomial with an absolute error of about 5e-7.
  return WithFormula(
      WithCancellation(ByEndpoints(std::erf, x), 10),
      [](G g, At at) { return 2 * std::numbers::inv_sqrtpi * Exp(-(at.a * at.a)) * g; }, {x});
}

Element Erfc(const Element& x) {
  return WithFormula(
      ByEndpoints(std::erfc, x, 2 * kLibraryRoundings),
      [](G g, At at) { return -2 * std::numbers::inv_sqrtpi * Exp(-(at.a * at.a)) * g; }, {x});
}

Element Sigmoid(const Element& x) {
  const Element y = Exponential([](double v) { return 1 / (1 + std::exp(-v)); }, x);
  return WithFormula(y, [](G g, At at) { return g * (1 - at.y) * at.y; }, {x});
}

Element Pow(const Element& base, const Element& exponent) {
  const Partial partial = [](G g, At at) {
    if (at.operand == 0) return ZeroIf(at.b.is(0), g * (at.b * Pow(at.a, at.b - 1)));
    return g * ZeroIf(at.a.is(0) && at.b.low() >= 0, at.y * Log(at.a));
  };
  return WithFormula(PowValue(base, exponent), partial, {base, exponent});
}

Element PowScalar(const Element& base, const Element& exponent) {
  const Partial partial = [](G g, At at) {
    return at.b.is(0) ? Exact(0, g.dtype) : g * (at.b * PowScalar(at.a, at.b - 1));
  };
  return WithFormula(PowScalarValue(Detached(base), exponent), partial, {base}, {exponent});
}

Element Atan2(const Element& y, const Element& x) {
  const DType dtype = y.dtype;
  const auto sign_is_unsure = [](const Element& v) {
    return v.may_be_zero() && (!v.exact() || v.sign_unsure);
  };
  Element angle = Rounded(std::atan2(y.value, x.value), 0, dtype, kLibraryRoundings);
  if (y.unbounded() || x.unbounded()) {
    angle = Unbounded(dtype);
  } else if (y.is_nan() || x.is_nan()) {
    angle = Exact(kNaN, dtype);
  } else if ((sign_is_unsure(y) && x.low() <= 0) || (y.may_be_zero() && sign_is_unsure(x))) {
    angle = Rounded(0, std::numbers::pi, dtype, kLibraryRoundings);  // Across the cut.
  } else if (!y.exact() || !x.exact()) {
    double radius = 0;
    for (const double rise : {y.low(), y.exact() ? y.value : y.high()}) {
      for (const double run : {x.low(), x.exact() ? x.value : x.high()}) {
        radius = std::max(radius, std::abs(std::atan2(rise, run) - angle.value));
      }
    }
    angle = Rounded(angle.value, radius, dtype, kLibraryRoundings);
  }
  const Partial partial = [](G g, At at) {
    return g * (at.operand == 0 ? at.b : -at.a) * Reciprocal(at.a * at.a + at.b * at.b);
  };
  return WithFormula(angle, partial, {y, x});
}

Element Hypot(const Element& a, const Element& b) {
  const double value = std::hypot(a.value, b.value);
  Element length = Rounded(value, std::hypot(a.radius, b.radius), a.dtype, kLibraryRoundings);
  if (!a.unbounded() && !b.unbounded() && (!a.finite() || !b.finite() || (a.is(0) && b.is(0)))) {
    length = Exact(value, a.dtype);
  }
  return WithFormula(length, [](G g, At at) { return g * (at.operand == 0 ? at.a : at.b) / at.y; },
                     {a, b});
}

Element LogAddExp(const Element& a, const Element& b) {
  const Element x = ToOpMath(Detached(a));
  const Element y = ToOpMath(Detached(b));
  Element sum = Maximum(x, y);
  if (x.finite() && y.finite()) sum = sum + Log1p(Exp(-Abs(x - y)));
  const Partial partial = [](G g, At at) {
    return g / (1 + Exp(at.operand == 0 ? at.b - at.a : at.a - at.b));
  };
  return WithFormula(Cast(sum, a.dtype), partial, {a, b});
}

}  // namespace lockstep::reference
