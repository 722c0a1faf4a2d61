#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "program/finding.h"

namespace lockstep {

// Each piece of work once, in a fixed order: of several copies of a run, the one that got furthest.
// It also gets the new findings that only another copy has.
// Fails if two runs split one campaign in different ways, since they would count programs twice.
absl::StatusOr<std::vector<Run>> MergeRuns(std::vector<Run> runs);

// Shards cannot see each other's findings, and no experiment can run here. So this gives one group
// only to new findings with equal keys.
void GroupVariants(std::vector<Run>& runs);

}  // namespace lockstep
