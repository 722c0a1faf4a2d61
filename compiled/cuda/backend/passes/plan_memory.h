#pragma once

#include <string>
#include <vector>

#include "compiled/cuda/backend/passes/schedule.h"

namespace lockstep::cuda::prim {

// Which buffer each step's results go to. Parameters and literals have memory of their own, which
// is never written.
struct MemoryPlan {
  static constexpr int kNoBuffer = -1;

  std::vector<int> buffer_of;  // By value.
  std::vector<int64_t> buffer_bytes;
};

// For each value, the last step that needs it in memory; for an output, the number of steps.
std::vector<int> LastUses(const Schedule& schedule);

// Hands a buffer on to a later result of about its size once the last use of its value is past.
MemoryPlan PlanMemory(const Schedule& schedule, const std::vector<int>& last_uses);

// Checks that every value fits its buffer, and is still there whenever it is read.
absl::Status Verify(const Schedule& schedule, const MemoryPlan& plan);

// One line a buffer, with the values that it holds in turn.
std::string ToString(const MemoryPlan& plan);

}  // namespace lockstep::cuda::prim
