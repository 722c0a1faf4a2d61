#pragma once

#include <cstdint>
#include <vector>

#include "reference/numeric/arithmetic.h"

// Reading a sequence at a coordinate that has an error radius.
namespace lockstep::reference {

struct Tap {
  int64_t position;
  Element weight;
};

using Taps = std::vector<Tap>;

// The neighbours of a coordinate, which must be finite with a small radius. They may lie outside
// the sequence.
Taps LinearTaps(const Element& coordinate);

// Any one of the positions from `first` to `last`.
Taps OneOf(int64_t first, int64_t last, DType dtype);

// Moves the taps that lie outside [0, size) to the nearer end.
Taps Clamped(Taps taps, int64_t size);

// The taps in a row-major array with one more dimension, of `size`.
Taps OuterProduct(const Taps& outer, const Taps& inner, int64_t size);

Element Blend(ElementSpan sequence, const Taps& taps, DType dtype);

}  // namespace lockstep::reference
