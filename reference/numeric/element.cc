#include "reference/numeric/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>

namespace lockstep::reference {
namespace {

constexpr std::array<FloatFormat, 4> kFormats = {{
    {11, -24, 0x1p-11, 0x1p-25, 65504},
    {8, -126, 0x1p-8, 0x1p-126, 0x1.fep127},
    {24, -126, 0x1p-24, 0x1p-126, 0x1.fffffep127},
    {53, -1022, 0x1p-52, 0x1p-1022, std::numeric_limits<double>::max()},
}};

bool IsRepresentable(double value, DType dtype) {
  if (value == 0 || !std::isfinite(value)) return true;
  const FloatFormat& format = FormatOf(dtype);
  const int lowest = LowestBit(value);
  return std::abs(value) <= format.max && lowest >= format.min_exponent &&
         std::ilogb(value) - lowest < format.digits;
}

bool BothExactIntegers(const Element& a, const Element& b) {
  return !IsFloating(a.dtype) && !IsFloating(b.dtype) && a.exact() && b.exact();
}

}  // namespace

const FloatFormat& FormatOf(DType dtype) {
  assert(IsFloating(dtype));
  return kFormats[static_cast<int>(dtype) - static_cast<int>(DType::kFloat16)];
}

int64_t MaxInteger(DType dtype) {
  if (dtype == DType::kBool) return 1;
  if (dtype == DType::kUInt8) return 255;
  return std::numeric_limits<int64_t>::max() >> (64 - 8 * ByteWidth(dtype));
}

int64_t MinInteger(DType dtype) { return dtype <= DType::kUInt8 ? 0 : -MaxInteger(dtype) - 1; }

int LowestBit(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff);
  return std::max(exponent, 1) - 1075 + std::countr_zero(bits | (uint64_t{1} << 52));
}

Element Integer(int64_t value, DType dtype) {
  if (dtype == DType::kBool) {
    value = value != 0;
  } else if (dtype == DType::kUInt8) {
    value &= 0xff;
  } else {
    const int spare_bits = 64 - 8 * ByteWidth(dtype);
    value = (value << spare_bits) >> spare_bits;
  }
  return {.value = static_cast<double>(value), .integer = value, .dtype = dtype};
}

Element Constant(double value, DType dtype) {
  if (!IsFloating(dtype)) return Integer(static_cast<int64_t>(value), dtype);
  return IsRepresentable(value, dtype) ? Exact(value, dtype) : Rounded(value, 0, dtype);
}

Element Unbounded(DType dtype) {
  return {.radius = dtype == DType::kBool ? 1 : kInfinity, .dtype = dtype};
}

Element Between(double low, double high, DType dtype) {
  if (!std::isfinite(high - low)) return Unbounded(dtype);
  if (IsFloating(dtype)) {
    const double radius = (high - low) / 2;
    return {.value = low + radius, .radius = radius, .dtype = dtype, .sign_unsure = true};
  }
  // Past 2^53 a double no longer tells neighbouring integers apart.
  if (low < std::max<double>(MinInteger(dtype), -0x1p53) ||
      high > std::min<double>(MaxInteger(dtype), 0x1p53)) {
    return Unbounded(dtype);
  }
  Element middle = Integer(static_cast<int64_t>(std::floor((low + high) / 2)), dtype);
  middle.radius = high - middle.value;
  return middle;
}

Element Hull(const Element& a, const Element& b) {
  if (Equal(a, b) == Truth::kYes || (a.is_nan() && b.is_nan())) {
    Element same = Detached(a);
    same.sign_unsure = true;
    return same;
  }
  if (!a.finite() || !b.finite()) return Unbounded(a.dtype);
  return Between(std::min(a.low(), b.low()), std::max(a.high(), b.high()), a.dtype);
}

Element Rounded(double value, double radius, DType dtype, double inner) {
  const FloatFormat& format = FormatOf(dtype);
  const double relative = format.roundoff + inner * FormatOf(OpMath(dtype)).roundoff;
  radius += relative * (std::abs(value) + radius) + format.underflow;
  // A target may overflow here or, with the rounding fused away, not.
  if (!(std::abs(value) + radius <= format.max)) return Unbounded(dtype);
  return {.value = value, .radius = radius, .dtype = dtype};
}

Element Loosened(Element x, double roundings) {
  if (!x.finite() || x.is(0)) return x;
  const FloatFormat& format = FormatOf(x.dtype);
  return Widened(x, roundings * (format.roundoff * x.magnitude() + format.underflow));
}

Element Widened(Element x, double error) {
  if (!x.finite() || error == 0) return x;
  x.radius += error;
  if (!(x.magnitude() <= FormatOf(x.dtype).max)) {
    x.value = 0;
    x.radius = kInfinity;
  }
  return x;
}

Elements Detached(Elements elements) {
  for (Element& element : elements) element.node = nullptr;
  return elements;
}

Element Boolean(Truth truth) {
  if (truth == Truth::kUnsure) return Unbounded(DType::kBool);
  return Integer(truth == Truth::kYes, DType::kBool);
}

Truth IsNonzero(const Element& x) {
  if (x.exact()) return TruthOf(x.value != 0);
  return x.may_be_zero() ? Truth::kUnsure : Truth::kYes;
}

Truth IsNan(const Element& x) {
  return x.unbounded() && IsFloating(x.dtype) ? Truth::kUnsure : TruthOf(x.is_nan());
}

Truth Less(const Element& a, const Element& b) {
  if (BothExactIntegers(a, b)) return TruthOf(a.integer < b.integer);
  if (a.is_nan() || b.is_nan()) return Truth::kNo;
  if (a.unbounded() || b.unbounded()) return Truth::kUnsure;
  if (a.high() < b.low()) return Truth::kYes;
  return a.low() >= b.high() ? Truth::kNo : Truth::kUnsure;
}

Truth LessEqual(const Element& a, const Element& b) {
  return a.is_nan() || b.is_nan() ? Truth::kNo : Not(Less(b, a));
}

Truth Equal(const Element& a, const Element& b) { return And(LessEqual(a, b), LessEqual(b, a)); }

}  // namespace lockstep::reference
