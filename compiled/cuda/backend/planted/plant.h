#pragma once

#include <span>
#include <vector>

#include "compiled/cuda/backend/codegen/kernel.h"
#include "compiled/cuda/backend/fault.h"
#include "compiled/cuda/backend/passes/plan_memory.h"
#include "compiled/cuda/backend/passes/simplify.h"

namespace lockstep::cuda {
struct GemmArgs;
}

// The passes know nothing of faults. These functions stand between them, and change what a pass
// uses or produces to what it would be if the pass had the bug. With no fault they do nothing.
namespace lockstep::cuda::prim {

void PlantInLowered(const PlantedFault& fault, Graph& graph);
std::vector<Rule> PlantInRules(const PlantedFault& fault, std::span<const Rule> rules);
void PlantInSchedule(const PlantedFault& fault, Schedule& schedule);
void PlantInLastUses(const PlantedFault& fault, const Schedule& schedule,
                     std::vector<int>& last_uses);
void PlantInPlan(const PlantedFault& fault, const Schedule& schedule, MemoryPlan& plan);
void PlantInKernel(const PlantedFault& fault, StepKind kind, Kernel& kernel);
void PlantInGemm(const PlantedFault& fault, GemmArgs& args);

}  // namespace lockstep::cuda::prim
