#pragma once

#include <vector>

#include "reference/autograd/tape.h"
#include "reference/numeric/element.h"

// Arithmetic on elements. Each step rounds to the dtype of its operands, which must agree, widens
// the radius to match, and records its derivative. Integers wrap around; on bools + is `or` and *
// is `and`. A double operand is a Constant of the other's dtype.
namespace lockstep::reference {

// A narrowing float cast widens the radius and keeps the value, since fusion may skip it. A float
// that does not fit an integer dtype gives an unbounded element.
Element Cast(const Element& x, DType dtype);
Elements Cast(Elements elements, DType dtype);
inline Element ToOpMath(const Element& x) { return Cast(x, OpMath(x.dtype)); }

Element operator-(const Element& x);
Element operator+(const Element& a, const Element& b);
Element operator-(const Element& a, const Element& b);
Element operator*(const Element& a, const Element& b);
// Floats only.
Element operator/(const Element& a, const Element& b);

inline Element operator+(const Element& a, double b) { return a + Constant(b, a.dtype); }
inline Element operator-(const Element& a, double b) { return a - Constant(b, a.dtype); }
inline Element operator*(const Element& a, double b) { return a * Constant(b, a.dtype); }
inline Element operator/(const Element& a, double b) { return a / Constant(b, a.dtype); }
inline Element operator+(double a, const Element& b) { return Constant(a, b.dtype) + b; }
inline Element operator-(double a, const Element& b) { return Constant(a, b.dtype) - b; }
inline Element operator*(double a, const Element& b) { return Constant(a, b.dtype) * b; }
inline Element operator/(double a, const Element& b) { return Constant(a, b.dtype) / b; }

// The terms in any order, accumulated in OpMath(dtype) and stored in `dtype`.
Element Sum(ElementSpan terms, DType dtype);
// The same, but every addition may round to `dtype`, as atomic additions and scans do.
Element NarrowSum(ElementSpan terms, DType dtype);
// The sum of a[i] * b[i], accumulated in OpMath(dtype).
Element Dot(ElementSpan a, ElementSpan b, DType dtype);

// For elements that one op uses many times: their gradient is accumulated in OpMath and rounded
// once. Without this every addition to it may round to their own dtype.
Elements Shared(Elements elements);

// Covers both if the test is unsure.
Element Where(Truth test, const Element& yes, const Element& no);

// Narrows a quantity that cannot be negative, such as a sum of squares.
Element NonNegative(const Element& x);

enum class Extreme : uint8_t { kMax, kMin };
enum class TieGradient : uint8_t {
  kSplit,  // Equal shares, as in `amax`.
  kToAny,  // All to one, as in `max` along a dimension.
};

// The positions that may hold the extreme, in order. NaN wins. There must be an element.
std::vector<int64_t> ExtremeCandidates(ElementSpan elements, Extreme extreme);
Element Extremum(ElementSpan elements, Extreme extreme, TieGradient tie_gradient);
Element Maximum(const Element& a, const Element& b);
Element Minimum(const Element& a, const Element& b);

}  // namespace lockstep::reference
