// Holds our declarations against NVIDIA's headers, where a toolkit is installed.

#include "compiled/cuda/device/gpu/api.h"

#include <gtest/gtest.h>

#if __has_include(<cublas_v2.h>) && __has_include(<cuda.h>)
#include <cublas_v2.h>
#include <cuda.h>

#include <type_traits>
#include <vector>

namespace lockstep::cuda::gpu {
namespace {

// Negative for a pointer.
template <typename T>
constexpr int Width() {
  if constexpr (std::is_pointer_v<T>) {
    return -int{sizeof(void*)};
  } else {
    return int{sizeof(T)};
  }
}

template <typename Result, typename... Parameters>
std::vector<int> Shape(Result (*)(Parameters...)) {
  return {Width<Result>(), Width<Parameters>()...};
}

// The headers' macros pick the symbol, and this binary's fake driver defines it.
#define SYMBOL_TEXT(name) #name
#define EXPECT_BOUND(member, function)                                                       \
  {                                                                                          \
    void (*symbol)();                                                                        \
    self.Bind(SYMBOL_TEXT(function), symbol);                                                \
    EXPECT_EQ(reinterpret_cast<void (*)()>(member), symbol) << #function;                    \
    EXPECT_EQ(Shape(member), Shape(static_cast<decltype(&function)>(nullptr))) << #function; \
  }

TEST(CudaHeadersTest, FunctionsHaveTheSameSymbolsAndShapes) {
  SharedLibrary self = *SharedLibrary::Open("");
  const DriverApi driver = *DriverApi::Bind(self);
  EXPECT_BOUND(driver.init, cuInit);
  EXPECT_BOUND(driver.version, cuDriverGetVersion);
  EXPECT_BOUND(driver.error_name, cuGetErrorName);
  EXPECT_BOUND(driver.get_device, cuDeviceGet);
  EXPECT_BOUND(driver.device_name, cuDeviceGetName);
  EXPECT_BOUND(driver.device_attribute, cuDeviceGetAttribute);
  EXPECT_BOUND(driver.retain_context, cuDevicePrimaryCtxRetain);
  EXPECT_BOUND(driver.release_context, cuDevicePrimaryCtxRelease);
  EXPECT_BOUND(driver.set_context, cuCtxSetCurrent);
  EXPECT_BOUND(driver.synchronize, cuCtxSynchronize);
  EXPECT_BOUND(driver.allocate, cuMemAlloc);
  EXPECT_BOUND(driver.free, cuMemFree);
  EXPECT_BOUND(driver.upload, cuMemcpyHtoD);
  EXPECT_BOUND(driver.download, cuMemcpyDtoH);
  EXPECT_BOUND(driver.fill, cuMemsetD8);
  EXPECT_BOUND(driver.load_module, cuModuleLoadDataEx);
  EXPECT_BOUND(driver.unload_module, cuModuleUnload);
  EXPECT_BOUND(driver.get_function, cuModuleGetFunction);
  EXPECT_BOUND(driver.launch, cuLaunchKernel);

  const CublasApi cublas = *CublasApi::Bind(self);
  EXPECT_BOUND(cublas.create, cublasCreate);
  EXPECT_BOUND(cublas.destroy, cublasDestroy);
  EXPECT_BOUND(cublas.set_math_mode, cublasSetMathMode);
  EXPECT_BOUND(cublas.status_name, cublasGetStatusName);
  // This one is overloaded in C++, so the cast picks the C function.
  using Gemm = cublasStatus_t (*)(
      cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*,
      cudaDataType, int, long long, const void*, cudaDataType, int, long long, const void*, void*,
      cudaDataType, int, long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  EXPECT_EQ(Shape(cublas.gemm), Shape(static_cast<Gemm>(cublasGemmStridedBatchedEx)));
}

TEST(CudaHeadersTest, ConstantsHaveTheSameValues) {
  const std::pair<int, int> constants[] = {
      {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
      {kNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU},
      {kEccUncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE},
      {kJitCompilerNotFound, CUDA_ERROR_JIT_COMPILER_NOT_FOUND},
      {kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION},
      {kJitCompilationDisabled, CUDA_ERROR_JIT_COMPILATION_DISABLED},
      {kNvlinkUncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE},
      {kContained, CUDA_ERROR_CONTAINED},
      {kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT},
      {kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER},
      {kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES},
      {kCublasNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED},
      {kCublasAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED},
      {kCublasArchitectureMismatch, CUBLAS_STATUS_ARCH_MISMATCH},
      {kNoTranspose, CUBLAS_OP_N},
      {kTranspose, CUBLAS_OP_T},
      {kRealFloat32, CUDA_R_32F},
      {kRealFloat64, CUDA_R_64F},
      {kRealFloat16, CUDA_R_16F},
      {kRealBFloat16, CUDA_R_16BF},
      {kCompute32, CUBLAS_COMPUTE_32F},
      {kCompute64, CUBLAS_COMPUTE_64F},
      {kDefaultAlgorithm, CUBLAS_GEMM_DEFAULT},
      {kFullPrecisionMath, CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION}};
  for (const auto& [ours, theirs] : constants) EXPECT_EQ(ours, theirs);
}

}  // namespace
}  // namespace lockstep::cuda::gpu
#endif
