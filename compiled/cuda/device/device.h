#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include "compiled/cuda/device/nvrtc.h"
#include "program/dtype.h"
#include "program/status.h"

// What the CUDA pipeline needs from a GPU. Errors from this folder have one of five codes:
//
//   kInternal     Generated code or a cuBLAS call misbehaved. The device still works.
//   kDataLoss     The same, but the GPU context is lost: only a new process can use the GPU again.
//   kUnavailable  The machine lacks something: a library, a GPU, memory.
//   kUnimplemented  `sim` does not model an instruction, or a launch is too long for it, which it
//                   cannot tell from an endless one.
//   kInvalidArgument  An unknown device name.
namespace lockstep::cuda {

// Byte offsets may be added to it. Allocations are aligned to 256 bytes.
using DevicePointer = uint64_t;

class Device;

// Owns one allocation. Must not outlive its device.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device* device, DevicePointer pointer, size_t bytes)
      : device_(device), pointer_(pointer), bytes_(bytes) {}
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    Swap(other);
    return *this;
  }
  ~Buffer();

  DevicePointer pointer() const { return pointer_; }
  size_t bytes() const { return bytes_; }

 private:
  void Swap(Buffer& other) {
    std::swap(device_, other.device_);
    std::swap(pointer_, other.pointer_);
    std::swap(bytes_, other.bytes_);
  }

  Device* device_ = nullptr;
  DevicePointer pointer_ = 0;
  size_t bytes_ = 0;
};

// Loaded kernels. Must not outlive the device that loaded them.
class Module {
 public:
  virtual ~Module() = default;
};

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

struct LaunchConfig {
  Dim3 grid;
  Dim3 block;
  uint32_t dynamic_shared_bytes = 0;
};

// One kernel parameter: a DevicePointer or a number of exactly the parameter's width.
struct KernelArg {
  template <typename T>
  static KernelArg Of(T value) {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(bits));
    KernelArg arg{.bytes = sizeof(T)};
    std::memcpy(&arg.bits, &value, sizeof(T));
    return arg;
  }

  uint64_t bits = 0;
  uint32_t bytes = 0;
};

// The arguments of cublasGemmStridedBatchedEx: C[i] = alpha * op(A[i]) * op(B[i]) + beta * C[i],
// all column-major, with op(A) of m x k and op(B) of k x n. Leading dimensions and strides count
// elements. Products accumulate in fp64 for kFloat64, and in fp32 for the other float dtypes.
struct GemmArgs {
  DType dtype = DType::kFloat32;
  bool transpose_a = false;
  bool transpose_b = false;
  int m = 0;
  int n = 0;
  int k = 0;
  double alpha = 1;
  DevicePointer a = 0;
  int lda = 1;
  int64_t stride_a = 0;
  DevicePointer b = 0;
  int ldb = 1;
  int64_t stride_b = 0;
  double beta = 0;  // When it is 0, C is not read.
  DevicePointer c = 0;
  int ldc = 1;
  int64_t stride_c = 0;
  int batch_count = 1;
};

// Calls take effect in order, and an error comes from the call that caused it. Not thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  // "sim" or "gpu", for reports.
  virtual std::string Name() const = 0;
  // One line for people, such as "NVIDIA H100 (sm_90)".
  virtual std::string Description() const = 0;

  // What to ask NVRTC for, so that Load accepts the result.
  virtual CompileOptions compile_options() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Module>> Load(const CompiledCode& code) = 0;

  // The contents are uninitialised. Zero bytes are allowed, and give a pointer not to be read.
  virtual absl::StatusOr<Buffer> Allocate(size_t bytes) = 0;
  virtual absl::Status Upload(DevicePointer to, const void* from, size_t bytes) = 0;
  // Waits for earlier work. On `sim`, downloading an uninitialised byte is an error.
  virtual absl::Status Download(void* to, DevicePointer from, size_t bytes) = 0;
  // Declares the bytes uninitialised again, as when a buffer is reused for another value.
  virtual absl::Status MarkUninitialized(DevicePointer start, size_t bytes) = 0;

  // `kernel` names an `extern "C" __global__` function. An empty grid is an error, as in CUDA.
  virtual absl::Status Launch(const Module& module, const std::string& kernel,
                              const LaunchConfig& config, std::span<const KernelArg> args) = 0;
  virtual absl::Status Gemm(const GemmArgs& args) = 0;
  virtual absl::Status Synchronize() = 0;

 private:
  friend class Buffer;
  virtual void Free(DevicePointer pointer) = 0;
};

inline Buffer::~Buffer() {
  if (device_ != nullptr) device_->Free(pointer_);
}

// `name` is one of:
//   "sim"      the PTX interpreter
//   "gpu"      the first GPU
//   "auto", "" the GPU if there is one, else `sim`
// CUDA does not survive fork(): open the device in the process that uses it.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& name);

}  // namespace lockstep::cuda
