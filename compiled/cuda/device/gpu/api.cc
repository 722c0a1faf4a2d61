#include "compiled/cuda/device/gpu/api.h"

namespace lockstep::cuda::gpu {

// The headers rename some functions to `_v2` with macros. The plain symbols also exist, with an
// older ABI of 32-bit sizes.
absl::StatusOr<DriverApi> DriverApi::Bind(SharedLibrary library) {
  DriverApi api;
  library.Bind("cuInit", api.init);
  library.Bind("cuDriverGetVersion", api.version);
  library.Bind("cuGetErrorName", api.error_name);
  library.Bind("cuDeviceGet", api.get_device);
  library.Bind("cuDeviceGetName", api.device_name);
  library.Bind("cuDeviceGetAttribute", api.device_attribute);
  library.Bind("cuDevicePrimaryCtxRetain", api.retain_context);
  library.Bind("cuDevicePrimaryCtxRelease_v2", api.release_context);
  library.Bind("cuCtxSetCurrent", api.set_context);
  library.Bind("cuCtxSynchronize", api.synchronize);
  library.Bind("cuMemAlloc_v2", api.allocate);
  library.Bind("cuMemFree_v2", api.free);
  library.Bind("cuMemcpyHtoD_v2", api.upload);
  library.Bind("cuMemcpyDtoH_v2", api.download);
  library.Bind("cuMemsetD8_v2", api.fill);
  library.Bind("cuModuleLoadDataEx", api.load_module);
  library.Bind("cuModuleUnload", api.unload_module);
  library.Bind("cuModuleGetFunction", api.get_function);
  library.Bind("cuLaunchKernel", api.launch);
  RETURN_IF_ERROR(library.bound());
  return api;
}

absl::StatusOr<CublasApi> CublasApi::Bind(SharedLibrary library) {
  CublasApi api;
  library.Bind("cublasCreate_v2", api.create);
  library.Bind("cublasDestroy_v2", api.destroy);
  library.Bind("cublasSetMathMode", api.set_math_mode);
  library.Bind("cublasGetStatusName", api.status_name);
  library.Bind("cublasGemmStridedBatchedEx", api.gemm);
  RETURN_IF_ERROR(library.bound());
  return api;
}

}  // namespace lockstep::cuda::gpu
