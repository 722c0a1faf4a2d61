#pragma once

#include <optional>

#include "generators/generator.h"
#include "program/random.h"

namespace lockstep {

// A valid program that differs a little from a valid one, or nothing if no try gave one.
std::optional<GeneratedProgram> Mutate(const Profile& profile, const Program& program,
                                       Random& random);

// A valid program in which ops of `second` work on a result of `first`, or nothing.
std::optional<GeneratedProgram> CrossOver(const Profile& profile, const Program& first,
                                          const Program& second, Random& random);

}  // namespace lockstep
