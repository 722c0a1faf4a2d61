#include "compiled/cuda/backend/passes/pipeline.h"

#include <utility>

#include "compiled/cuda/backend/passes/fuse.h"
#include "compiled/cuda/backend/passes/lower.h"
#include "compiled/cuda/backend/passes/simplify.h"
#include "compiled/cuda/backend/planted/plant.h"

namespace lockstep::cuda::prim {
namespace {

absl::Status RunPass(Stage stage, const PlantedFault& fault, Switchboard& switches,
                     StagedGraph& staged) {
  Graph& graph = staged.schedule.graph;
  switch (stage) {
    case Stage::kInput:
      return Verify(graph);
    case Stage::kLower: {
      ASSIGN_OR_RETURN(graph, Lower(graph));
      PlantInLowered(fault, graph);
      break;
    }
    case Stage::kSimplify: {
      ASSIGN_OR_RETURN(graph,
                       Simplify(graph, PlantInRules(fault, SimplificationRules()), switches));
      break;
    }
    case Stage::kFuse:
      if (!switches.Take(StageName(stage))) {
        staged.schedule = OneStepEach(std::move(graph));
        break;
      }
      staged.schedule = Fuse(std::move(graph));
      PlantInSchedule(fault, staged.schedule);
      break;
    case Stage::kPlanMemory: {
      if (!switches.Take(StageName(stage))) {
        const std::vector<int> never(graph.size(), static_cast<int>(staged.schedule.steps.size()));
        staged.plan = PlanMemory(staged.schedule, never);
        break;
      }
      std::vector<int> last_uses = LastUses(staged.schedule);
      PlantInLastUses(fault, staged.schedule, last_uses);
      staged.plan = PlanMemory(staged.schedule, last_uses);
      PlantInPlan(fault, staged.schedule, staged.plan);
      break;
    }
  }
  return absl::OkStatus();
}

std::string ToString(const StagedGraph& staged) {
  if (staged.stage == Stage::kPlanMemory) return ToString(staged.plan);
  return staged.stage == Stage::kFuse ? ToString(staged.schedule) : ToString(staged.schedule.graph);
}

}  // namespace

const char* StageName(Stage stage) {
  constexpr std::array kNames = {"input", "lower", "simplify", "fuse", "plan_memory"};
  return kNames[static_cast<int>(stage)];
}

absl::StatusOr<StagedGraph> RunPasses(const Graph& graph, Stage last, const PlantedFault& fault,
                                      Switchboard& switches, std::vector<Listing>* listings) {
  StagedGraph staged{.schedule = {.graph = graph}};
  for (Stage stage : kStages) {
    if (stage > last) break;
    RETURN_IF_ERROR(WithContext(RunPass(stage, fault, switches, staged), StageName(stage)));
    staged.stage = stage;
    if (listings != nullptr) listings->push_back({StageName(stage), ToString(staged)});
  }
  return staged;
}

absl::Status Verify(const StagedGraph& staged) {
  if (staged.stage < Stage::kFuse) return Verify(staged.schedule.graph);
  RETURN_IF_ERROR(Verify(staged.schedule));
  return staged.stage == Stage::kFuse ? absl::OkStatus() : Verify(staged.schedule, staged.plan);
}

absl::Status CheckSize(const HostTensor& tensor) {
  if (tensor.bytes.size() == tensor.type.bytes()) return absl::OkStatus();
  return Internal(tensor.bytes.size(), " bytes are not a ", ToString(tensor.type));
}

absl::Status CheckArguments(const Graph& graph, const std::vector<Tensor>& arguments) {
  if (arguments.size() != graph.parameters.size()) {
    return Internal("the graph takes ", graph.parameters.size(), " arguments, not ",
                    arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].memory == nullptr) return Internal("argument ", i, " has no memory");
    if (arguments[i].type != graph.parameters[i]) {
      return Internal("argument ", i, " is ", ToString(arguments[i].type), ", not ",
                      ToString(graph.parameters[i]));
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::cuda::prim
