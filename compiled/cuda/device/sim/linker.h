#pragma once

#include <span>

#include "compiled/cuda/device/sim/kernel.h"
#include "compiled/cuda/device/sim/ptx.h"
#include "compiled/cuda/device/sim/symbols.h"

namespace lockstep::cuda::sim {

// Decodes `entry` and the functions it calls. The result points into the module's text.
absl::StatusOr<Kernel> LinkKernel(const PtxModule& module, const Function& entry,
                                  std::span<const Placement> placements);

}  // namespace lockstep::cuda::sim
