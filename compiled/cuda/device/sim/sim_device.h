#pragma once

#include <cstdint>
#include <memory>

#include "compiled/cuda/device/device.h"

namespace lockstep::cuda {

struct SimLimits {
  // Instructions in one launch, counting one for all the lanes of a warp that run it together.
  int64_t steps = int64_t{1} << 27;
  // For all buffers together, and again for the registers and stacks of a block.
  uint64_t memory_bytes = uint64_t{1} << 31;
  // For a block. A kernel that opts in, as Triton's do, gets more.
  uint64_t shared_bytes = 48 << 10;
};

// The device that interprets PTX on the CPU and checks every memory access. Load accepts any bytes.
std::unique_ptr<Device> OpenSim(const SimLimits& limits = {});

}  // namespace lockstep::cuda
