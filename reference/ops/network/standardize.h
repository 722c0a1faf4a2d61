#pragma once

#include "reference/numeric/arithmetic.h"

// The arithmetic that the normalisation ops share.
namespace lockstep::reference {

// How an op's kernels compute.
struct NormStyle {
  Element eps;
  DType step;   // Of the arithmetic on single elements.
  DType wide;   // Of forms that do not subtract the mean first, such as x * scale + shift.
  DType saved;  // Of the statistics that backward reads.
  bool centred = true;
  bool raw_moments = false;  // The variance may be the mean square less the squared mean.
};

struct Moments {
  Element mean;
  Element variance;  // Biased.
};

// In OpMath. The lane is not empty.
Moments MomentsOf(const Elements& lane, const NormStyle& style);

// (x - mean) / sqrt(variance + eps) in `style.step`: as the forward pass has it, and as the
// backward pass rebuilds it. Both have the same derivative.
struct Standardized {
  Elements forward;
  Elements saved;
};

// By the lane's own moments.
Standardized Standardize(const Elements& lane, const NormStyle& style);
// By constant moments.
Standardized StandardizeBy(const Elements& lane, const Moments& moments, const NormStyle& style);

}  // namespace lockstep::reference
