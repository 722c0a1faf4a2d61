#pragma once

#include "compiled/target.h"

namespace lockstep {

// For a target that flushes subnormals: makes minor divergences of what that alone explains, and
// adds one where only the reference's allowance for flushing hides a difference.
absl::Status JudgeFlushing(Target& target, const Program& program, RunOptions options,
                           const Observation& expected, const Observation& actual,
                           Comparison& comparison);

}  // namespace lockstep
