#pragma once

#include <map>
#include <memory>

#include "compiled/cuda/device/device.h"

namespace lockstep::cuda {

// The state behind this binary's own cuInit, cublasCreate_v2 and so on, which forward to `sim`.
// It shows that the `gpu` device uses the APIs coherently, not that it works on a GPU.
struct FakeDriver {
  int init_result = 0;
  int version = 99000;
  // No NVRTC knows this one, so the `gpu` device asks for PTX, which is all that `sim` runs.
  int capability = 91;

  int context_references = 0;
  bool context_is_current = false;
  int sticky_error = 0;
  int modules = 0;
  int cublas_handles = 0;
  int math_mode = -1;
  std::unique_ptr<Device> sim = *OpenDevice("sim");
  std::map<DevicePointer, Buffer> buffers;
};

FakeDriver& Fake();

}  // namespace lockstep::cuda
