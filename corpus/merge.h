#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "program/finding.h"

namespace lockstep {

// Each piece of work once, in a fixed order: of several copies of a run, the one that got furthest.
// It also gets the new findings that only another copy has.
// Fails if two runs split one campaign in different ways, since they would count programs twice.
absl::StatusOr<std::vector<Run>> MergeRuns(std::vector<Run> runs);

// Shards cannot see each other's findings. This gives one group to the new findings that a single
// campaign would have taken for one bug. It does not depend on the groups that they had.
void GroupVariants(std::vector<Run>& runs);

}  // namespace lockstep
