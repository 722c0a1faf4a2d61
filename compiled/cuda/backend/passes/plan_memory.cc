#include "compiled/cuda/backend/passes/plan_memory.h"

#include <algorithm>
#include <bit>
#include <map>

namespace lockstep::cuda::prim {
namespace {

// Buffers are shared within a class only, so that a small output cannot pin a large allocation.
uint64_t SizeClass(int64_t bytes) {
  constexpr uint64_t kAllocationGranule = 256;
  return std::bit_ceil(std::max<uint64_t>(bytes, kAllocationGranule));
}

}  // namespace

std::vector<int> LastUses(const Schedule& schedule) {
  const int steps = static_cast<int>(schedule.steps.size());
  std::vector<int> last_uses(schedule.graph.size(), -1);
  for (int i = 0; i < steps; ++i) {
    for (ValueId input : schedule.steps[i].inputs) last_uses[input] = i;
    for (ValueId result : schedule.steps[i].results) last_uses[result] = i;
  }
  for (ValueId output : schedule.graph.outputs) {
    last_uses[MemoryOwner(schedule.graph, output)] = steps;
  }
  return last_uses;
}

MemoryPlan PlanMemory(const Schedule& schedule, const std::vector<int>& last_uses) {
  MemoryPlan plan{.buffer_of = std::vector<int>(schedule.graph.size(), MemoryPlan::kNoBuffer)};
  std::multimap<int, int> busy_until;         // From a step to a buffer.
  std::map<uint64_t, std::vector<int>> idle;  // By size class.
  for (int i = 0; i < schedule.steps.size(); ++i) {
    while (!busy_until.empty() && busy_until.begin()->first < i) {
      const int buffer = busy_until.extract(busy_until.begin()).mapped();
      idle[SizeClass(plan.buffer_bytes[buffer])].push_back(buffer);
    }
    for (ValueId result : schedule.steps[i].results) {
      const int64_t bytes = schedule.graph.type(result).bytes();
      std::vector<int>& candidates = idle[SizeClass(bytes)];
      if (candidates.empty()) {
        candidates.push_back(static_cast<int>(plan.buffer_bytes.size()));
        plan.buffer_bytes.push_back(0);
      }
      const int buffer = candidates.back();
      candidates.pop_back();
      plan.buffer_of[result] = buffer;
      plan.buffer_bytes[buffer] = std::max(plan.buffer_bytes[buffer], bytes);
      busy_until.emplace(last_uses[result], buffer);
    }
  }
  return plan;
}

absl::Status Verify(const Schedule& schedule, const MemoryPlan& plan) {
  const Graph& graph = schedule.graph;
  std::vector<ValueId> tenants(plan.buffer_bytes.size(), -1);
  const auto check_present = [&](ValueId id) {
    const int buffer = plan.buffer_of[id];
    if (buffer == MemoryPlan::kNoBuffer || tenants[buffer] == id) return absl::OkStatus();
    return Internal("%", id, " is read after %", tenants[buffer], " took its buffer");
  };
  for (const Step& step : schedule.steps) {
    for (ValueId result : step.results) {
      const int buffer = plan.buffer_of[result];
      if (buffer == MemoryPlan::kNoBuffer ||
          plan.buffer_bytes[buffer] < graph.type(result).bytes()) {
        return Internal("%", result, " has no buffer that fits it");
      }
      tenants[buffer] = result;
    }
    for (ValueId input : step.inputs) RETURN_IF_ERROR(check_present(input));
  }
  for (ValueId output : graph.outputs) RETURN_IF_ERROR(check_present(MemoryOwner(graph, output)));
  return absl::OkStatus();
}

std::string ToString(const MemoryPlan& plan) {
  std::vector<std::vector<ValueId>> tenants(plan.buffer_bytes.size());
  for (ValueId id = 0; id < plan.buffer_of.size(); ++id) {
    if (plan.buffer_of[id] != MemoryPlan::kNoBuffer) tenants[plan.buffer_of[id]].push_back(id);
  }
  std::string text;
  for (size_t buffer = 0; buffer < tenants.size(); ++buffer) {
    absl::StrAppend(&text, "buffer ", buffer, ", ", plan.buffer_bytes[buffer],
                    " bytes: ", ValuesToString(tenants[buffer]), "\n");
  }
  return text;
}

}  // namespace lockstep::cuda::prim
