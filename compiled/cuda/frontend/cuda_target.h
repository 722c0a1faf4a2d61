#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/target.h"
#include "program/program.h"

// The `cuda` target: Lockstep's own compiler, run in the calling process.
namespace lockstep::cuda {

struct CudaTargetOptions {
  std::string device = "auto";  // "auto", "gpu" or "sim".
  std::string fault;            // Names from PlantedFaults(), with commas between them.
};

// Fails only for an unknown fault. The device and NVRTC are opened on first use, so the target may
// be made before a fork, and runs that stop at an earlier stage need neither.
absl::StatusOr<std::unique_ptr<Target>> MakeCudaTarget(const CudaTargetOptions& options);

// TargetInfo::stages, without opening a device. Every stage but the last is evaluated on the host.
std::vector<std::string> CudaStages();

// Whether the pipeline compiles this op of the catalogue.
bool CudaImplements(absl::string_view op_name);

struct FaultDescription {
  std::string name;
  std::string stage;  // The first of CudaStages() at which it shows.
  std::string description;
};

// Every fault that `--inject` can plant, in the order of the pipeline.
std::vector<FaultDescription> PlantedFaults();

enum class CudaText {
  kPasses,  // The graph of each segment after each pass.
  kCuda,    // The CUDA C++ of each segment.
  kPtx,     // What NVRTC makes of that.
};

// What the pipeline makes of a valid program, over all its calls.
absl::StatusOr<std::string> ShowCuda(const Program& program, CudaText text,
                                     const CudaTargetOptions& options);

}  // namespace lockstep::cuda
