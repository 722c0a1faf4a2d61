#include "compiled/cuda/device/device.h"

#include "compiled/cuda/device/gpu/gpu_device.h"
#include "compiled/cuda/device/sim/sim_device.h"

namespace lockstep::cuda {

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name) {
  if (name == "sim") return OpenSim();
  if (name == "gpu") return OpenGpu();
  if (name != "auto" && !name.empty()) {
    return Invalid("unknown device '", name, "' for the cuda target; choose gpu, sim or auto");
  }
  absl::StatusOr<std::unique_ptr<Device>> gpu = OpenGpu();
  if (gpu.ok()) return gpu;
  return OpenSim();
}

}  // namespace lockstep::cuda
