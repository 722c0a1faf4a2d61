#pragma once

#include <cstdint>

#include "reference/numeric/element.h"

namespace lockstep::reference {

// Bounds a float sum whose terms may be added in any order, each addition rounding to `precision`.
// It works on values alone and records no derivative.
class Accumulator {
 public:
  explicit Accumulator(DType precision) : precision_(precision) {}

  void Add(const Element& term);
  // The product may be rounded to the precision, or fused with the addition.
  void AddProduct(const Element& a, const Element& b);

  // The sum, stored in `dtype`.
  Element Total(DType dtype) const;
  // The part of the radius that the order of the additions accounts for.
  double OrderError() const;

 private:
  void Include(double value, double radius);
  bool IsExact() const;

  double sum_ = 0;
  double positive_ = 0;  // No partial sum lies outside [-negative_, positive_].
  double negative_ = 0;
  double radius_ = 0;
  int32_t count_ = 0;         // Of the terms that are not exactly zero.
  int32_t lowest_bit_ = 900;  // Every exact term is a multiple of 2^lowest_bit_.
  DType precision_;
  bool has_products_ = false;
  DType term_dtype_ = DType::kBool;  // Of the last term.
};

}  // namespace lockstep::reference
