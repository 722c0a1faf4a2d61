#pragma once

#include <optional>
#include <vector>

#include "compiled/cuda/frontend/specialise/tracer.h"
#include "program/observation.h"

namespace lockstep::cuda {

// What a call leaves behind, as values of its trace.
struct CallResults {
  struct Output {
    ObservedOutput description;  // Complete but for the elements of a tensor.
    std::optional<ValueId> elements;
  };

  std::vector<Output> outputs;
  std::vector<std::optional<ValueId>> gradients;    // Parallel to Program::inputs.
  std::vector<ValueId> storages;                    // Parallel to Call::storages.
  Failure::Phase phase = Failure::Phase::kForward;  // How far tracing got.
};

// What changes from call to call without a new trace: the storages, then the cotangent pattern.
// Argument i is value i of the trace.
std::vector<prim::HostTensor> CallArguments(const Call& call);

// Traces the body, the backward pass and the hooks. Check the trace's outcome afterwards.
CallResults TraceCall(Tracer& tracer, const Call& call);

}  // namespace lockstep::cuda
