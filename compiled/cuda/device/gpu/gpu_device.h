#pragma once

#include <memory>

#include "compiled/cuda/device/device.h"
#include "compiled/cuda/device/shared_library.h"

namespace lockstep::cuda {

// The first GPU that the driver shows. Fails with kUnavailable, saying why there is none to use.
absl::StatusOr<std::unique_ptr<Device>> OpenGpu();
absl::StatusOr<std::unique_ptr<Device>> OpenGpu(const SharedLibrary& driver,
                                                const SharedLibrary& cublas);

absl::StatusOr<SharedLibrary> FindCublas();

}  // namespace lockstep::cuda
