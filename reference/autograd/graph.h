#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "reference/autograd/sweep.h"
#include "reference/tensor/tensor.h"

// PyTorch's autograd graph, op by op. The tape gives the numbers; this decides whether backward may
// run, and which leaves get a gradient at all.
namespace lockstep::reference {

struct Step {
  struct Edge {
    int step;
    bool certain;  // The program's own backward pass is sure to send a gradient along it.
  };
  struct SavedTensor {
    std::shared_ptr<const Memory> memory;
    int64_t version;
  };

  void MakeUncertain(size_t first_edge = 0) {
    for (size_t i = first_edge; i < inputs.size(); ++i) inputs[i].certain = false;
  }

  const char* op_name = "";
  std::vector<Edge> inputs;
  std::vector<SavedTensor> saved;
  uint32_t first_node = 0;
  uint32_t end_node = 0;
  bool differentiable = true;
};

struct Reach {
  std::vector<bool> live_nodes;  // From the range's first node on.
  std::vector<bool> steps;
  std::vector<bool> certain_steps;  // Reached along certain edges alone.
};

// What a backward pass from `roots` runs through, back to `first_step`. Fails if it meets an op
// without a derivative, or a saved tensor that has been written since.
absl::StatusOr<Reach> FindReach(const std::vector<Step>& steps, const std::vector<int>& roots,
                                int first_step, const SweepRange& range);

}  // namespace lockstep::reference
