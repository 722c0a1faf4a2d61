#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "program/finding.h"

namespace lockstep {

// Each piece of work once, in a fixed order: of several copies of a run, the one that got furthest.
// Fails if two runs split one campaign in different ways, since they would count programs twice.
absl::StatusOr<std::vector<Run>> MergeRuns(std::vector<Run> runs);

}  // namespace lockstep
