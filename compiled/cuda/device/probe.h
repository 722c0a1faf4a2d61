#pragma once

#include <string>
#include <vector>

namespace lockstep::cuda {

struct ComponentReport {
  std::string name;  // "NVRTC", "GPU" or "cuBLAS".
  bool found = false;
  bool required = false;  // Without it, the `cuda` target cannot run even on `sim`.
  std::string detail;     // The version and path, or why it is missing and what to do.
};

// What `lockstep doctor` says about CUDA. Starts the driver, so do not fork afterwards.
std::vector<ComponentReport> ProbeCuda();

}  // namespace lockstep::cuda
