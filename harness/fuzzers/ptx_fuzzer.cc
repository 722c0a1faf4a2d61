// Any bytes as PTX: the simulator parses and decodes them, or refuses.

#include "compiled/cuda/device/sim/sim_device.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto device = lockstep::cuda::OpenSim({.memory_bytes = 1 << 24});
  device->Load({std::string(data, data + size)}).IgnoreError();
  return 0;
}
