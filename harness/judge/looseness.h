#pragma once

#include <set>
#include <string>

#include "program/observation.h"
#include "program/program.h"

// Why the reference's bounds are loose. An element is loose if its radius allows a value that is
// far from the exact one.
namespace lockstep {

// The error beyond which a value is far from element `i`. `scale` is the tensor's ScaleOf.
double FarFrom(const ObservedTensor& tensor, size_t i, double scale);

// The values of the body that may be far off in this call through rounding alone: they depend on an
// op that made a loose result of rounded operands, or of a sum whose order is open.
std::set<std::string> LoosenedByRounding(const Program& program, const Call& call);

}  // namespace lockstep
