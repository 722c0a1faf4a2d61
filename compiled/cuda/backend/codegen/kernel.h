#pragma once

#include <string>
#include <vector>

#include "compiled/cuda/backend/passes/schedule.h"

namespace lockstep::cuda::prim {

// The address of a value in memory, or else a number.
struct KernelArgument {
  ValueId memory_of = -1;
  Bits bits = 0;
  int bytes = 8;
};

// Sizes, strides and constants are arguments, so one source serves many shapes and compiles once.
struct Kernel {
  std::string source;  // From the parameter list on: a kernel has no name until it is in a module.
  std::vector<KernelArgument> arguments;
  int64_t blocks = 0;
  int threads = 0;
};

// Kernels index with 32 bits, and cuBLAS with int.
inline constexpr int64_t kMostElements = (int64_t{1} << 31) - 1;

// For any step but a kGemm.
Kernel EmitKernel(const Graph& graph, const Step& step);

// The definition to put in a module, after CudaPrelude().
std::string KernelDefinition(const std::string& name, const std::string& source);

}  // namespace lockstep::cuda::prim
