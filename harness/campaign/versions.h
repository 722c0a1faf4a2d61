#pragma once

#include <vector>

#include "absl/status/status.h"
#include "compiled/registry.h"
#include "corpus/output_folder.h"

namespace lockstep {

// Where a command had several Pythons, runs each new finding on every one, and notes in its report
// on which the bug shows. `runs` has one for each of `choices`.
absl::Status CompareVersions(const std::vector<TargetChoice>& choices, std::vector<Run>& runs,
                             OutputFolder& folder);

}  // namespace lockstep
