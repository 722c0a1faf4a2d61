#pragma once

#include <optional>

#include "program/comparison.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

// Runs every oracle on every call. Any divergence, a minor one too, gives kDiverged.
Comparison Compare(const Program& program, const Observation& expected, const Observation& actual);

// The fewest significant bits of any float that the program names.
int LowestPrecision(const Program& program);

// The program with every float of this dtype. Nullopt if that changes nothing, or would take too
// much literal data.
std::optional<Program> WithFloatsAs(const Program& program, DType dtype);

// The same program in float64, or in float32 if it is in float64 already.
std::optional<Program> InOtherPrecision(const Program& program);

// For a program that the reference cannot run: makes PyTorch eager's observation
// usable as the expected one, by giving each float a tolerance that suits the program's dtypes.
// `twin` is what eager made of InOtherPrecision(program). It shows which tensors are mostly
// rounding.
Observation WithTolerances(const Program& program, Observation eager, const Observation& twin = {});

}  // namespace lockstep
