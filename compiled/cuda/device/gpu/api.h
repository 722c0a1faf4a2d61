#pragma once

#include <cstddef>

#include "compiled/cuda/device/shared_library.h"

// The parts of cuda.h and cublas_api.h that Lockstep uses, so that building needs no toolkit.
// Enums are ints and opaque handles are void*.
namespace lockstep::cuda::gpu {

using Address = unsigned long long;

enum DriverConstant {
  kOutOfMemory = 2,
  kNoBinaryForGpu = 209,
  kEccUncorrectable = 214,
  kNvlinkUncorrectable = 220,
  kJitCompilerNotFound = 221,
  kUnsupportedPtxVersion = 222,
  kJitCompilationDisabled = 223,
  kContained = 226,
  kLaunchTimeout = 702,  // The display's watchdog.

  kCapabilityMajor = 75,
  kCapabilityMinor = 76,

  kJitErrorLog = 5,
  kJitErrorLogSize = 6,
};

struct DriverApi {
  static absl::StatusOr<DriverApi> Bind(SharedLibrary library);

  int (*init)(unsigned flags);
  int (*version)(int* version);
  int (*error_name)(int error, const char** name);
  int (*get_device)(int* device, int ordinal);
  int (*device_name)(char* name, int length, int device);
  int (*device_attribute)(int* value, int attribute, int device);
  int (*retain_context)(void** context, int device);
  int (*release_context)(int device);
  int (*set_context)(void* context);
  int (*synchronize)();
  int (*allocate)(Address* address, size_t bytes);
  int (*free)(Address address);
  int (*upload)(Address to, const void* from, size_t bytes);
  int (*download)(void* to, Address from, size_t bytes);
  int (*fill)(Address start, unsigned char value, size_t bytes);
  int (*load_module)(void** module, const void* image, unsigned option_count, int* options,
                     void** option_values);
  int (*unload_module)(void* module);
  int (*get_function)(void** function, void* module, const char* name);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
                void** parameters, void** extra);
};

enum CublasConstant {
  kCublasNotInitialized = 1,
  kCublasAllocationFailed = 3,
  kCublasArchitectureMismatch = 8,

  kNoTranspose = 0,
  kTranspose = 1,

  kRealFloat32 = 0,
  kRealFloat64 = 1,
  kRealFloat16 = 2,
  kRealBFloat16 = 14,

  kCompute32 = 68,
  kCompute64 = 70,
  kDefaultAlgorithm = -1,
  // CUBLAS_DEFAULT_MATH, which has no TF32, with reduced-precision reductions disallowed.
  kFullPrecisionMath = 16,
};

struct CublasApi {
  static absl::StatusOr<CublasApi> Bind(SharedLibrary library);

  int (*create)(void** handle);
  int (*destroy)(void* handle);
  int (*set_math_mode)(void* handle, int mode);
  const char* (*status_name)(int status);
  int (*gemm)(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
              const void* alpha, const void* a, int a_type, int lda, long long stride_a,
              const void* b, int b_type, int ldb, long long stride_b, const void* beta, void* c,
              int c_type, int ldc, long long stride_c, int batch_count, int compute_type,
              int algorithm);
};

}  // namespace lockstep::cuda::gpu
