#pragma once

#include "reference/numeric/arithmetic.h"

// For ops that targets compute in several algebraic forms: ways to make one bound hold for all.
namespace lockstep::reference {

// `x`, widened to hold another form's result too. It keeps the derivative of `x`.
Element Covering(Element x, const Element& other);

// Unbounded if `x` is NaN or infinite, for where the form decides which of them comes out.
Element UnboundedUnlessFinite(const Element& x);

bool AllFinite(ElementSpan elements);

// A result about which nothing is known, nor about the derivative by any operand.
Element Undecided(DType dtype, ElementSpan operands);

// `x`, with a derivative that is rounded to `dtype` so many more times.
Element WithRoundedDerivative(const Element& x, DType dtype, double roundings);

}  // namespace lockstep::reference
