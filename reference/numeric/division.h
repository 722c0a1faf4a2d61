#pragma once

#include "absl/status/status.h"
#include "reference/numeric/element.h"

// Division to a whole quotient, for floats and integers.
namespace lockstep::reference {

enum class Rounding : uint8_t { kTrunc, kFloor };

// Fails where an integer division is, or could be, undefined.
absl::Status CheckDivisible(const Element& a, const Element& b);

// The derivative is zero.
Element WholeQuotient(const Element& a, const Element& b, Rounding rounding);
// The same, where a GPU too divides correctly, as it does by a tensor.
Element WholeQuotientOfTensors(const Element& a, const Element& b, Rounding rounding);
// a - b * WholeQuotient(a, b)
Element Remainder(const Element& a, const Element& b, Rounding rounding);

}  // namespace lockstep::reference
