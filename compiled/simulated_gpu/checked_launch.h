#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiled/cuda/device/sim/executor.h"
#include "compiled/cuda/device/sim/module.h"

namespace lockstep::cuda {

struct LaunchArgument {
  KernelArg value;               // For a pointer, its offset into the buffer.
  std::optional<size_t> buffer;  // Set for a pointer.
};

// A launch with all the memory that it may use, in which `kPoison` marks what is uninitialised.
struct LaunchRequest {
  std::string ptx;
  std::string kernel;
  LaunchConfig config;
  std::vector<LaunchArgument> arguments;
  std::vector<std::string> buffers;
};

struct LaunchResult {
  std::vector<std::string> buffers;
  // Set if uninitialised memory decided what the kernel wrote. Only the whole program can show
  // whether that reaches a result.
  std::string note;
};

// Runs kernels that may race or read uninitialised memory harmlessly, as Triton's do. Where one
// does either, it is run again under another schedule or with other contents, to see if it matters.
class CheckedLauncher {
 public:
  CheckedLauncher();

  // Fails with kInternal if the kernel is at fault, and with kUnimplemented if `sim` is.
  absl::StatusOr<LaunchResult> Launch(const LaunchRequest& request);

 private:
  absl::StatusOr<const sim::Kernel*> KernelOf(const LaunchRequest& request);

  sim::GlobalMemory memory_;
  sim::Executor executor_;
  std::map<std::string, std::unique_ptr<sim::LoadedModule>> modules_;  // By their text.
};

}  // namespace lockstep::cuda
