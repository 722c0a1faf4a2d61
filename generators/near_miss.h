#pragma once

#include <optional>

#include "generators/generator.h"
#include "program/random.h"

namespace lockstep {

// The program with one thing changed: a constant, a dimension, a permutation, the order of
// operands, an op, a dtype, a size, the data, a second user of a value, or a write in between. It
// is well formed, but has not been run, so it may be invalid. It may have opaque ops.
std::optional<Program> NearMissOf(const Profile& profile, const Program& program, Random& random,
                                  bool keeps_data = false);

}  // namespace lockstep
