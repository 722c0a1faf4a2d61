#pragma once

#include <vector>

#include "compiled/cuda/backend/backend.h"
#include "compiled/cuda/backend/passes/plan_memory.h"

namespace lockstep::cuda::prim {

// A graph after some of the passes.
struct StagedGraph {
  Stage stage = Stage::kInput;
  Schedule schedule;  // Has no steps before kFuse.
  MemoryPlan plan;    // Empty before kPlanMemory.
};

// Verifies `graph`, and runs the passes up to `last`. Adds each form to `listings`, unless null.
absl::StatusOr<StagedGraph> RunPasses(const Graph& graph, Stage last, const PlantedFault& fault,
                                      Switchboard& switches,
                                      std::vector<Listing>* listings = nullptr);

absl::Status Verify(const StagedGraph& staged);

// What both backends check of their callers.
absl::Status CheckSize(const HostTensor& tensor);
absl::Status CheckArguments(const Graph& graph, const std::vector<Tensor>& arguments);

}  // namespace lockstep::cuda::prim
