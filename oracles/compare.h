#pragma once

#include "program/comparison.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

// Runs every oracle on every call. Any divergence, a minor one too, gives kDiverged.
Comparison Compare(const Program& program, const Observation& expected, const Observation& actual);

// For a program with opaque ops, which the reference cannot run: makes PyTorch eager's observation
// usable as the expected one, by giving each float a tolerance that suits the program's dtypes.
Observation WithTolerances(const Program& program, Observation eager);

}  // namespace lockstep
