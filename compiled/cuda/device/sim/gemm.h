#pragma once

#include "compiled/cuda/device/device.h"
#include "compiled/cuda/device/sim/memory.h"

namespace lockstep::cuda::sim {

// Stands in for cublasGemmStridedBatchedEx. It rejects what cuBLAS rejects, and also what cuBLAS
// leaves undefined: stray or uninitialised reads, and a C that overlaps itself, A or B.
absl::Status RunGemm(const GemmArgs& args, GlobalMemory& memory);

}  // namespace lockstep::cuda::sim
