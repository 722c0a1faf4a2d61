#include "reference/numeric/arithmetic.h"

#include <algorithm>
#include <cassert>

#include "reference/numeric/accumulator.h"

namespace lockstep::reference {
namespace {

// For a result that is exact as a double.
Element Computed(double value, DType dtype) {
  Element result = Constant(value, dtype);
  result.sign_unsure = true;
  return result;
}

bool IsPowerOfTwo(const Element& x) {
  return x.exact() && x.value != 0 && x.finite() && std::ilogb(x.value) == LowestBit(x.value);
}

// Scaling by a power of two rounds only on underflow.
Element Scaled(const Element& x, double factor) {
  const double radius = x.radius * std::abs(factor);
  if (radius == 0) return Rounded(x.value * factor, 0, x.dtype);
  const Element scaled = {.value = x.value * factor, .radius = radius, .dtype = x.dtype};
  if (std::abs(factor) == 1) return scaled;
  return scaled.finite() ? Widened(scaled, FormatOf(x.dtype).underflow) : Unbounded(x.dtype);
}

Element AddFloats(const Element& a, const Element& b) {
  if (a.unbounded() || b.unbounded()) return Unbounded(a.dtype);
  const double sum = a.value + b.value;
  if (!a.finite() || !b.finite()) return Exact(sum, a.dtype);
  if (a.exact() && b.exact()) {
    if (sum - a.value == b.value && sum - b.value == a.value) return Computed(sum, a.dtype);
  } else if (a.is(0) || b.is(0)) {
    return a.is(0) ? b : a;
  }
  return Rounded(sum, a.radius + b.radius, a.dtype);
}

Element MultiplyFloats(const Element& a, const Element& b) {
  if (a.unbounded() || b.unbounded()) return Unbounded(a.dtype);
  const double product = a.value * b.value;
  if (!a.finite() || !b.finite()) {
    const bool unsure = IsNonzero(a) == Truth::kUnsure || IsNonzero(b) == Truth::kUnsure;
    return unsure && !a.is_nan() && !b.is_nan() ? Unbounded(a.dtype) : Exact(product, a.dtype);
  }
  if (a.is(0) || b.is(0)) return Computed(product, a.dtype);
  if (a.exact() && b.exact()) {
    const bool fits_double =
        std::isnormal(product) && LowestBit(product) == LowestBit(a.value) + LowestBit(b.value);
    return fits_double ? Computed(product, a.dtype) : Rounded(product, 0, a.dtype);
  }
  if (IsPowerOfTwo(b)) return Scaled(a, b.value);
  if (IsPowerOfTwo(a)) return Scaled(b, a.value);
  return Rounded(product, std::abs(a.value) * b.radius + a.radius * b.magnitude(), a.dtype);
}

Element DivideFloats(const Element& a, const Element& b) {
  // A target may multiply by the reciprocal, or use a division that is good to 2 ULP.
  constexpr double kInnerRoundings = 4;
  if (a.unbounded() || b.unbounded()) return Unbounded(a.dtype);
  const double quotient = a.value / b.value;
  if (a.is_nan() || b.is_nan() || (a.is(0) && b.is(0))) return Exact(kNaN, a.dtype);
  if (b.is(0) && !b.sign_unsure && !a.may_be_zero()) return Exact(quotient, a.dtype);
  const double smallest_divisor = std::abs(b.value) - b.radius;
  const FloatFormat& wide = FormatOf(OpMath(a.dtype));
  if (smallest_divisor < wide.underflow) return Unbounded(a.dtype);
  if (!a.finite() || !b.finite() || a.is(0)) return Computed(quotient, a.dtype);
  if (IsPowerOfTwo(b) && smallest_divisor * wide.underflow < 1) {
    return MultiplyFloats(a, Exact(1 / b.value, a.dtype));
  }
  double radius = (a.radius + std::abs(quotient) * b.radius) / smallest_divisor;
  if (b.magnitude() * wide.underflow > 1) radius += std::abs(quotient);  // 1 / b may be flushed.
  return Rounded(quotient, radius, a.dtype, kInnerRoundings);
}

Element AddIntegers(const Element& a, const Element& b) {
  if (a.dtype == DType::kBool) return Boolean(Or(IsNonzero(a), IsNonzero(b)));
  if (!a.exact() || !b.exact()) return Between(a.low() + b.low(), a.high() + b.high(), a.dtype);
  return Integer(static_cast<int64_t>(static_cast<uint64_t>(a.integer) + b.integer), a.dtype);
}

Element MultiplyIntegers(const Element& a, const Element& b) {
  if (a.dtype == DType::kBool) return Boolean(And(IsNonzero(a), IsNonzero(b)));
  if ((a.exact() && b.exact()) || a.is(0) || b.is(0)) {
    return Integer(static_cast<int64_t>(static_cast<uint64_t>(a.integer) * b.integer), a.dtype);
  }
  const double radius = std::abs(a.value) * b.radius + a.radius * b.magnitude();
  return Between(a.value * b.value - radius, a.value * b.value + radius, a.dtype);
}

Element CastToFloat(const Element& x, DType dtype) {
  if (x.dtype == DType::kBool && !x.exact()) return Between(0, 1, dtype);
  if (x.unbounded()) return Unbounded(dtype);
  if (x.exact() && (IsFloating(x.dtype) || std::abs(x.value) < 0x1p53)) {
    Element result = Constant(x.value, dtype);
    result.sign_unsure = x.sign_unsure;
    // A conversion to half precision may go through float32.
    return result.exact() || !IsHalf(dtype) ? result : Rounded(x.value, 0, dtype, 1);
  }
  if (IsFloating(x.dtype) && ByteWidth(dtype) > ByteWidth(x.dtype)) {
    return {.value = x.value, .radius = x.radius, .dtype = dtype};
  }
  return Rounded(x.value, x.radius, dtype, IsHalf(dtype) ? 1 : 0);
}

Element CastToInteger(const Element& x, DType dtype) {
  if (x.dtype == DType::kBool && !x.exact()) return Between(0, 1, dtype);
  if (!IsFloating(x.dtype) && x.exact()) return Integer(x.integer, dtype);
  if (dtype == DType::kInt64 && x.exact() && std::abs(x.value) < 0x1p63) {
    return Integer(static_cast<int64_t>(x.value));
  }
  return Between(std::trunc(x.low()), std::trunc(x.high()), dtype);
}

Element SumIn(ElementSpan terms, DType precision, DType dtype) {
  if (!IsFloating(dtype)) {
    Element total = Integer(0, dtype);
    for (const Element& term : terms) total = total + term;
    return total;
  }
  Accumulator sum(precision);
  for (const Element& term : terms) sum.Add(term);
  const Element total = WithUnitDerivative(sum.Total(dtype), terms);
  if (total.node != nullptr && precision != dtype) total.node->kind = Node::Kind::kWideSum;
  return total;
}

}  // namespace

Element Cast(const Element& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (dtype == DType::kBool) return Boolean(IsNonzero(x));
  if (!IsFloating(dtype)) return CastToInteger(x, dtype);
  return WithUnitDerivative(CastToFloat(x, dtype), {&x, 1});
}

Elements Cast(Elements elements, DType dtype) {
  for (Element& element : elements) {
    if (element.dtype != dtype) element = Cast(element, dtype);
  }
  return elements;
}

Element operator-(const Element& x) {
  if (!IsFloating(x.dtype)) {
    if (!x.exact()) return Between(-x.high(), -x.low(), x.dtype);
    return Integer(static_cast<int64_t>(-static_cast<uint64_t>(x.integer)), x.dtype);
  }
  Element negated = x;
  negated.value = -x.value;
  return WithFormula(negated, [](const Element& g, const Site&) { return -g; }, {x});
}

Element operator+(const Element& a, const Element& b) {
  assert(a.dtype == b.dtype);
  if (!IsFloating(a.dtype)) return AddIntegers(a, b);
  const Element operands[] = {a, b};
  return WithUnitDerivative(AddFloats(a, b), operands);
}

Element operator-(const Element& a, const Element& b) { return a + -b; }

Element operator*(const Element& a, const Element& b) {
  assert(a.dtype == b.dtype);
  if (!IsFloating(a.dtype)) return MultiplyIntegers(a, b);
  const Partial partial = [](const Element& g, const Site& at) {
    return g * (at.operand == 0 ? at.b : at.a);
  };
  return WithFormula(MultiplyFloats(a, b), partial, {a, b});
}

Element operator/(const Element& a, const Element& b) {
  assert(a.dtype == b.dtype);
  const Partial partial = [](const Element& g, const Site& at) {
    return at.operand == 0 ? g / at.b : -g * (at.y / at.b);
  };
  return WithFormula(DivideFloats(a, b), partial, {a, b});
}

Element Sum(ElementSpan terms, DType dtype) { return SumIn(terms, OpMath(dtype), dtype); }

Element NarrowSum(ElementSpan terms, DType dtype) { return SumIn(terms, dtype, dtype); }

Element Dot(ElementSpan a, ElementSpan b, DType dtype) {
  if (!IsFloating(dtype)) {
    Element total = Integer(0, dtype);
    for (size_t i = 0; i < a.size(); ++i) total = total + a[i] * b[i];
    return total;
  }
  Accumulator sum(OpMath(dtype));
  for (size_t i = 0; i < a.size(); ++i) sum.AddProduct(a[i], b[i]);
  Tape* tape = TapeOf(a) != nullptr ? TapeOf(a) : TapeOf(b);
  if (tape == nullptr) return sum.Total(dtype);
  const uint32_t first = tape->Store(a);
  return tape->Record(sum.Total(dtype), Node::Kind::kDot, first, a.size(), tape->Store(b));
}

Elements Shared(Elements elements) {
  for (Element& x : elements) {
    if (x.node != nullptr && IsHalf(x.dtype)) x = x.node->tape->RecordCopy(x, Node::Kind::kShared);
  }
  return elements;
}

Element Where(Truth test, const Element& yes, const Element& no) {
  if (test != Truth::kUnsure) return test == Truth::kYes ? yes : no;
  const Element operands[] = {yes, no};
  const Element weights[] = {Between(0, 1, yes.dtype), Between(0, 1, yes.dtype)};
  return WithWeights(Hull(yes, no), operands, weights);
}

Element NonNegative(const Element& x) {
  if (!x.finite() || x.low() >= 0) return x;
  Element narrowed = Between(0, std::max(x.high(), 0.0), x.dtype);
  narrowed.node = x.node;
  return narrowed;
}

std::vector<int64_t> ExtremeCandidates(ElementSpan elements, Extreme extreme) {
  const bool has_nan =
      std::any_of(elements.begin(), elements.end(), [](const Element& x) { return x.is_nan(); });
  const auto beats = [&](const Element& a, const Element& b) {
    return (extreme == Extreme::kMax ? Less(b, a) : Less(a, b)) == Truth::kYes;
  };
  // The element whose worst case is the best: whatever it beats is out.
  const Element* leader = &elements.front();
  for (const Element& x : elements) {
    const bool safer =
        extreme == Extreme::kMax ? x.low() > leader->low() : x.high() < leader->high();
    if (safer || beats(x, *leader)) leader = &x;
  }
  std::vector<int64_t> candidates;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (has_nan ? IsNan(elements[i]) != Truth::kNo : !beats(*leader, elements[i])) {
      candidates.push_back(i);
    }
  }
  return candidates;
}

Element Extremum(ElementSpan elements, Extreme extreme, TieGradient tie_gradient) {
  const std::vector<int64_t> candidates = ExtremeCandidates(elements, extreme);
  const Element& first = elements[candidates.front()];
  // A split multiplies the cotangent by a mask, so the losers get zero times it.
  const bool reaches_losers = tie_gradient == TieGradient::kSplit && TapeOf(elements) != nullptr;
  if (candidates.size() == 1 && !first.is_nan() && !reaches_losers) return first;

  Element result = Detached(first);
  Elements rivals;
  for (const int64_t position : candidates) {
    rivals.push_back(elements[position]);
    if (rivals.size() > 1) result = Hull(result, rivals.back());
  }
  if (TapeOf(elements) == nullptr) return result;
  if (result.is_nan() || result.unbounded()) {
    return WithWeights(result, elements, Elements(elements.size(), Unbounded(result.dtype)));
  }
  const Element weight = rivals.size() == 1 || (result.exact() && reaches_losers)
                             ? Exact(1, result.dtype) / static_cast<double>(rivals.size())
                             : Between(0, 1, result.dtype);
  if (!reaches_losers) return WithWeights(result, rivals, Elements(rivals.size(), weight));
  Elements weights(elements.size(), Exact(0, result.dtype));
  for (const int64_t position : candidates) weights[position] = weight;
  return WithWeights(result, elements, weights);
}

Element Maximum(const Element& a, const Element& b) {
  if (Less(b, a) == Truth::kYes) return a;
  if (Less(a, b) == Truth::kYes) return b;
  const Element both[] = {a, b};
  return Extremum(both, Extreme::kMax, TieGradient::kSplit);
}

Element Minimum(const Element& a, const Element& b) {
  if (Less(a, b) == Truth::kYes) return a;
  if (Less(b, a) == Truth::kYes) return b;
  const Element both[] = {a, b};
  return Extremum(both, Extreme::kMin, TieGradient::kSplit);
}

}  // namespace lockstep::reference
