#include "reference/numeric/accumulator.h"

#include <algorithm>

namespace lockstep::reference {

namespace {

// The dot product instructions for bfloat16 read a subnormal as zero.
bool MayBeFlushed(const Element& x) {
  return x.dtype == DType::kBFloat16 && x.magnitude() < FormatOf(x.dtype).underflow;
}

}  // namespace

void Accumulator::Include(double value, double radius) {
  ++count_;
  sum_ += value;
  radius_ += radius;
  if (std::isfinite(value)) (value > 0 ? positive_ : negative_) += std::abs(value);
}

void Accumulator::Add(const Element& term) {
  if (term.is(0)) return;
  term_dtype_ = term.dtype;
  if (term.exact() && term.finite()) lowest_bit_ = std::min(lowest_bit_, LowestBit(term.value));
  Include(term.value, term.radius);
}

void Accumulator::AddProduct(const Element& a, const Element& b) {
  const double product = a.value * b.value;
  if (!a.finite() || !b.finite()) {
    const bool unsure = IsNonzero(a) == Truth::kUnsure || IsNonzero(b) == Truth::kUnsure;
    // BLAS libraries may skip a zero factor, and so lose the NaN.
    Include(product, unsure || a.is(0) || b.is(0) ? kInfinity : 0);
    return;
  }
  if (a.is(0) || b.is(0)) return;
  has_products_ = true;
  double radius = 0;
  if (!std::isfinite(product)) {
    radius = kInfinity;
  } else if (MayBeFlushed(a) || MayBeFlushed(b)) {
    radius = a.magnitude() * b.magnitude() + std::abs(product);
  } else if (a.exact() && b.exact()) {
    lowest_bit_ = std::min(lowest_bit_, LowestBit(a.value) + LowestBit(b.value));
  } else {
    radius =
        std::abs(a.value) * b.radius + a.radius * b.magnitude() + FormatOf(precision_).underflow;
  }
  Include(product, radius);
}

bool Accumulator::IsExact() const {
  const FloatFormat& format = FormatOf(precision_);
  return radius_ == 0 && lowest_bit_ >= format.min_exponent &&
         std::max(positive_, negative_) < std::ldexp(1, lowest_bit_ + format.digits);
}

double Accumulator::OrderError() const {
  if (IsExact() || (count_ <= 1 && !has_products_)) return 0;
  const FloatFormat& format = FormatOf(precision_);
  double error = count_ * format.underflow;
  if (has_products_) error += format.roundoff * (positive_ + negative_ + radius_);
  // All additions but the last give a partial sum; the last gives the total.
  const double largest_partial_sum = std::max(positive_, negative_) + radius_;
  error += std::max(count_ - 2, 0) * format.roundoff * largest_partial_sum;
  return error + format.roundoff * (std::abs(sum_) + radius_ + error);
}

Element Accumulator::Total(DType dtype) const {
  if (!(std::max(positive_, negative_) + radius_ <= FormatOf(precision_).max)) {
    return Unbounded(dtype);
  }
  if (!std::isfinite(sum_)) return Exact(sum_, dtype);
  if (IsExact()) {
    Element total = Constant(sum_, dtype);
    total.sign_unsure = true;
    return total;
  }
  const Element total = {.value = sum_, .radius = radius_, .dtype = dtype};
  const bool is_one_term = count_ == 1 && !has_products_;
  if (is_one_term ? term_dtype_ == dtype : precision_ == dtype) return Widened(total, OrderError());
  return Rounded(sum_, radius_ + OrderError(), dtype);
}

}  // namespace lockstep::reference
