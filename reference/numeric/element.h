#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "program/dtype.h"

namespace lockstep::reference {

struct Node;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// One element of a tensor: every right implementation holds a number within `radius` of `value`.
// NaN and the infinities are always exact. An infinite radius allows anything, NaN included.
struct Element {
  double value = 0;
  double radius = 0;
  int64_t integer = 0;   // For integers and bools; `value` is its nearest double.
  Node* node = nullptr;  // How it was computed, if a derivative may be asked for.
  uint16_t tie = 0;      // For an index that has equally right rivals; see Machine::TiedIndex.
  DType dtype = DType::kFloat32;
  bool sign_unsure = false;  // A computed zero, which may have either sign.

  bool exact() const { return radius == 0; }
  bool unbounded() const { return radius == kInfinity; }
  bool finite() const { return std::isfinite(value) && !unbounded(); }
  bool is_nan() const { return std::isnan(value); }
  bool is(double number) const { return exact() && value == number; }
  bool may_be_zero() const { return std::abs(value) <= radius; }
  double low() const { return value - radius; }
  double high() const { return value + radius; }
  double magnitude() const { return std::abs(value) + radius; }
};

using Elements = std::vector<Element>;

constexpr int64_t BytesOfElements(int64_t count) { return count * int64_t{sizeof(Element)}; }

struct FloatFormat {
  int digits;        // Of the significand, in bits.
  int min_exponent;  // Every multiple of 2^min_exponent that has few enough digits is safe.
  double roundoff;   // The relative error of one rounding; for float64, ours and the target's.
  double underflow;  // The absolute error of one rounding, with flushing to zero where it is usual.
  double max;
};

const FloatFormat& FormatOf(DType dtype);

// The dtype in which kernels compute and accumulate.
constexpr DType OpMath(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

int64_t MinInteger(DType dtype);
int64_t MaxInteger(DType dtype);

// The exponent of the lowest set bit of a finite number other than zero.
int LowestBit(double value);

// A float that the caller knows to be representable.
inline Element Exact(double value, DType dtype) { return {.value = value, .dtype = dtype}; }
// Wraps around; for bool, tests against zero.
Element Integer(int64_t value, DType dtype = DType::kInt64);
// A literal in any dtype. A float that does not fit gets the radius of its rounding.
Element Constant(double value, DType dtype);
Element Unbounded(DType dtype);
Element Between(double low, double high, DType dtype);
// The smallest element that covers both; it has no node.
Element Hull(const Element& a, const Element& b);

// The result of storing value ± radius in `dtype`, after `inner` roundings in OpMath(dtype).
Element Rounded(double value, double radius, DType dtype, double inner = 0);
// Adds the error of so many more roundings, for a step that has several usual formulas.
Element Loosened(Element x, double roundings);
// Adds an absolute error.
Element Widened(Element x, double error);

inline Element Detached(Element x) {
  x.node = nullptr;
  return x;
}
Elements Detached(Elements elements);

// The outcome of a test that rounding may sway.
enum class Truth : uint8_t { kNo, kYes, kUnsure };

constexpr Truth TruthOf(bool fact) { return fact ? Truth::kYes : Truth::kNo; }
constexpr Truth Not(Truth a) { return a == Truth::kUnsure ? a : TruthOf(a == Truth::kNo); }
constexpr Truth And(Truth a, Truth b) {
  if (a == Truth::kNo || b == Truth::kNo) return Truth::kNo;
  return a == Truth::kYes ? b : Truth::kUnsure;
}
constexpr Truth Or(Truth a, Truth b) { return Not(And(Not(a), Not(b))); }

Element Boolean(Truth truth);
Truth IsNonzero(const Element& x);
Truth IsNan(const Element& x);
Truth Less(const Element& a, const Element& b);
Truth LessEqual(const Element& a, const Element& b);
Truth Equal(const Element& a, const Element& b);
inline Truth Unequal(const Element& a, const Element& b) { return Not(Equal(a, b)); }
inline Truth Greater(const Element& a, const Element& b) { return Less(b, a); }
inline Truth GreaterEqual(const Element& a, const Element& b) { return LessEqual(b, a); }

}  // namespace lockstep::reference
