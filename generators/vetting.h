#pragma once

#include "absl/status/statusor.h"
#include "generators/generator.h"

namespace lockstep::gen {

// Checks and evaluates a finished program. It is refused if it is invalid, or if the reference
// leaves so much of it undecided that running it would show little.
// A near miss may be far looser: where the bounds allow anything, eager has a second opinion.
absl::StatusOr<GeneratedProgram> Vet(const Profile& profile, Program program,
                                     bool is_near_miss = false);

bool ComparesGradients(const Observation& observation);

}  // namespace lockstep::gen
