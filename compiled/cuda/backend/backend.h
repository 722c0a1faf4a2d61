#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "compiled/cuda/backend/fault.h"
#include "compiled/cuda/backend/graph/graph.h"
#include "compiled/cuda/backend/switchboard.h"

namespace lockstep::cuda {
class Device;
}

// Compiles and runs primitive graphs. Errors have the codes that device/device.h lists.
namespace lockstep::cuda::prim {

// An immutable value in the memory of the backend that made it, which it must not outlive.
// Copies share the memory.
struct Tensor {
  class Memory {
   public:
    virtual ~Memory() = default;
  };

  TensorType type;
  std::shared_ptr<const Memory> memory;
};

// The forms that a graph takes, in order.
enum class Stage { kInput, kLower, kSimplify, kFuse, kPlanMemory };

inline constexpr std::array kStages = {Stage::kInput, Stage::kLower, Stage::kSimplify, Stage::kFuse,
                                       Stage::kPlanMemory};

// "input", "lower", "simplify", "fuse" or "plan_memory".
const char* StageName(Stage stage);

struct Listing {
  std::string stage;  // A StageName, "cuda" or "ptx".
  std::string text;
};

// Must not outlive its backend.
class Executable {
 public:
  virtual ~Executable() = default;

  // One argument a parameter, of exactly its type; one result an output.
  virtual absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& arguments) const = 0;
};

// Keep one for many programs: it caches compiled kernels. Not thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual absl::StatusOr<Tensor> Upload(const HostTensor& tensor) = 0;
  virtual absl::StatusOr<HostTensor> Download(const Tensor& tensor) = 0;
  virtual absl::StatusOr<std::unique_ptr<Executable>> Compile(const Graph& graph) = 0;

  // A hint that these graphs will be compiled soon. What fails here is left for Compile to meet.
  virtual void Anticipate(const std::vector<Graph>& /*graphs*/) {}

  // The graph at each stage that this backend takes it through. Slow; for people.
  virtual absl::StatusOr<std::vector<Listing>> Explain(const Graph& graph) = 0;

  // For what is compiled from now on.
  Switchboard& switches() { return switches_; }

 private:
  Switchboard switches_;
};

// The whole pipeline. `device` must outlive the result. Fails if there is no NVRTC.
absl::StatusOr<std::unique_ptr<Backend>> MakeDeviceBackend(Device& device, PlantedFault fault = {});

// Runs the passes up to `last`, and evaluates that form on the host; needs no CUDA. The first stage
// at which a program goes wrong names the pass at fault. If none does, the kernels or the cuBLAS
// calls are at fault.
std::unique_ptr<Backend> MakeHostBackend(Stage last, PlantedFault fault = {});

}  // namespace lockstep::cuda::prim
