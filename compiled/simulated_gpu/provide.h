#pragma once

#include <string>

#include "compiled/external/child_process.h"

namespace lockstep {

// Gives a launch of the Python package what `lockstep.simulated_gpu.install()` needs: the stand-in
// for CUDA's libraries, and the path of the lockstep binary, which runs the kernels.
void ProvideSimulatedGpu(Launch& launch);

}  // namespace lockstep
