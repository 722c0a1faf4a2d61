#include "compiled/cuda/device/probe.h"

#include "compiled/cuda/device/gpu/gpu_device.h"
#include "compiled/cuda/device/nvrtc.h"

namespace lockstep::cuda {
namespace {

// Compiles a kernel, because NVRTC without its builtins library opens but cannot compile.
absl::StatusOr<std::string> DescribeNvrtc() {
  ASSIGN_OR_RETURN(const Nvrtc nvrtc, Nvrtc::Open());
  RETURN_IF_ERROR(nvrtc.Compile("__global__ void probe() {}").status());
  return absl::StrCat(nvrtc.Version(), ", ", nvrtc.Path());
}

absl::StatusOr<std::string> DescribeGpu() {
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> gpu, OpenGpu());
  return gpu->Description();
}

absl::StatusOr<std::string> DescribeCublas() {
  ASSIGN_OR_RETURN(const SharedLibrary library, FindCublas());
  return library.path();
}

ComponentReport Report(const char* name, bool required, const absl::StatusOr<std::string>& detail) {
  return {name, detail.ok(), required,
          detail.ok() ? *detail : std::string(detail.status().message())};
}

}  // namespace

std::vector<ComponentReport> ProbeCuda() {
  return {Report("NVRTC", true, DescribeNvrtc()), Report("GPU", false, DescribeGpu()),
          Report("cuBLAS", false, DescribeCublas())};
}

}  // namespace lockstep::cuda
