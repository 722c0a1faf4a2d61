#include "reference/autograd/graph.h"

#include <algorithm>

#include "program/status.h"

namespace lockstep::reference {

absl::StatusOr<Reach> FindReach(const std::vector<Step>& steps, const std::vector<int>& roots,
                                int first_step, const SweepRange& range) {
  Reach reach{std::vector<bool>(range.end - range.first), std::vector<bool>(steps.size()),
              std::vector<bool>(steps.size())};
  for (const int root : roots) {
    if (root != kNoStep) reach.steps[root] = reach.certain_steps[root] = true;
  }
  for (int i = static_cast<int>(steps.size()) - 1; i >= first_step; --i) {
    if (!reach.steps[i]) continue;
    const Step& step = steps[i];
    if (!step.differentiable) return Invalid("`", step.op_name, "` has no derivative");
    for (const Step::SavedTensor& saved : step.saved) {
      if (saved.memory->version != saved.version) {
        return Invalid("a tensor that `", step.op_name, "` saved for backward has been written");
      }
    }
    for (uint32_t node = std::max(step.first_node, range.first); node < step.end_node; ++node) {
      reach.live_nodes[node - range.first] = true;
    }
    for (const Step::Edge& edge : step.inputs) {
      reach.steps[edge.step] = true;
      if (edge.certain && reach.certain_steps[i]) reach.certain_steps[edge.step] = true;
    }
  }
  return reach;
}

}  // namespace lockstep::reference
