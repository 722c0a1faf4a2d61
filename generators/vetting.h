#pragma once

#include "absl/status/statusor.h"
#include "generators/generator.h"

namespace lockstep::gen {

// Checks and evaluates a finished program. It is refused if it is invalid, or if the reference
// leaves so much of it undecided that running it would show little.
absl::StatusOr<GeneratedProgram> Vet(const Profile& profile, Program program);

bool ComparesGradients(const Observation& observation);

}  // namespace lockstep::gen
