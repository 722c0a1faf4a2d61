#pragma once

#include "program/observation.h"

namespace lockstep {

// The reference's radii let any rounding flush a subnormal float32 to zero. A radius up to this one
// comes of nothing else.
inline constexpr double kUnderflowRadius = 0x1p-120;

// `expected`, with the radii of its subnormal elements narrowed so that zero is wrong.
Observation RequiringSubnormals(Observation expected);

}  // namespace lockstep
