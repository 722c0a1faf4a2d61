#pragma once

#include <span>
#include <vector>

#include "compiled/cuda/device/device.h"
#include "compiled/cuda/device/sim/kernel.h"
#include "compiled/cuda/device/sim/sim_device.h"

namespace lockstep::cuda::sim {

class WarpRunner;

// Runs launches, one block after another. It keeps its scratch memory between them.
class Executor {
 public:
  Executor(GlobalMemory& global, const SimLimits& limits) : limits_(limits) {
    memory_.global = &global;
  }

  absl::Status Launch(const Kernel& kernel, const LaunchConfig& config,
                      std::span<const KernelArg> args, Trial* trial = nullptr);

 private:
  absl::Status BindArguments(std::span<const KernelArg> args);
  absl::Status PrepareMemory(uint32_t dynamic_shared_bytes);
  bool reversed() const { return memory_.trial != nullptr && memory_.trial->reversed; }
  absl::Status RunBlock();
  WarpRunner StartWarp(int index);
  absl::Status PassBarrier(std::vector<WarpRunner>& warps);
  Position PositionOf(int warp, int lane) const;
  absl::Status StatusOf(WarpRunner& runner) const;

  const SimLimits limits_;
  BlockMemory memory_;
  std::vector<Row> rows_;
  std::vector<uint8_t> local_;

  // The launch in progress.
  const Kernel* kernel_ = nullptr;
  Position position_ = {};
  int threads_ = 0;
  int64_t steps_ = 0;
};

}  // namespace lockstep::cuda::sim
