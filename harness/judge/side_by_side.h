#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "harness/judge/baseline.h"
#include "harness/judge/subject.h"

namespace lockstep {

// Runs programs of one call and no custom op as one, which costs a compiler far less, and judges
// each on its own part of the result. Nullopt if the whole gave no result, as when one raises.
absl::StatusOr<std::optional<std::vector<Comparison>>> CheckSideBySide(
    Subject& subject, Baseline& baseline, const std::vector<const Program*>& programs, int job);

}  // namespace lockstep
