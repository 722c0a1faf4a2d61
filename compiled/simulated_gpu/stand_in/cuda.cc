// What PyTorch needs of the CUDA runtime and driver to believe in one GPU, whose memory is the
// host's. It is loaded ahead of NVIDIA's runtime. A function that is missing here falls through to
// that one, which takes this library for its driver, and fails.
//
// Everything happens at once, so streams and events mean nothing. A function declares only the
// leading parameters that it uses, which the calling convention allows.

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "compiled/cuda/device/sim/poison.h"
#include "compiled/simulated_gpu/stand_in/properties.h"

namespace lockstep::stand_in {
namespace {

// The runtime and the driver number these alike.
enum Error : int {  // NOLINT(performance-enum-size)
  kSuccess = 0,
  kOutOfMemory = 2,
  kInvalidDevice = 101,
  kNotSupported = 801
};

constexpr int kVersion = 13020;
constexpr size_t kAlignment = 512;
constexpr int kClockRate = 13;
constexpr int kMemoryClockRate = 36;
constexpr int kKilohertz = 2'000'000;

// CUDA's interface has this state.
Error& LastError() {
  thread_local Error error = kSuccess;
  return error;
}

Error Fail(Error error) { return LastError() = error; }
Error Refuse() { return Fail(kNotSupported); }

template <typename Value>
Error Give(Value* out, Value value) {
  if (out != nullptr) *out = value;
  return kSuccess;
}

// Any address but null will do.
Error GiveHandle(const void** handle) { return Give<const void*>(handle, kDeviceName); }

Error Allocate(void** pointer, size_t bytes) {
  const size_t padded = (bytes / kAlignment + 1) * kAlignment;
  *pointer = bytes > kMemoryBytes ? nullptr : std::aligned_alloc(kAlignment, padded);
  if (*pointer == nullptr) return Fail(kOutOfMemory);
  std::fill_n(static_cast<uint32_t*>(*pointer), padded / sizeof(uint32_t), cuda::sim::kPoison);
  return kSuccess;
}

Error Describe(char* properties, size_t bytes, size_t Property::* offset) {
  std::memset(properties, 0, bytes);
  std::memcpy(properties, kDeviceName, sizeof kDeviceName);
  std::memcpy(properties + kMemoryBytesOffset, &kMemoryBytes, sizeof kMemoryBytes);
  for (const Property& property : kProperties) {
    std::memcpy(properties + property.*offset, &property.value, sizeof property.value);
  }
  return kSuccess;
}

Error FindEntryPoint(const char* name, void** function, int* status) {
  void* found = dlsym(RTLD_DEFAULT, name);
  *function = found != nullptr ? found : reinterpret_cast<void*>(Refuse);
  return Give(status, 0);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" {

// python/lockstep/simulated_gpu/errors.py knows the last sentence.
const char* cudaGetErrorString(Error error) {
  if (error == kOutOfMemory) return "out of memory";
  if (error == kInvalidDevice) return "invalid device ordinal";
  return "sim has no stand-in for this part of CUDA";
}
const char* cudaGetErrorName(Error) { return "cudaErrorNotSupported"; }
Error cuGetErrorString(Error error, const char** text) {
  return Give(text, cudaGetErrorString(error));
}
Error cudaGetLastError() { return std::exchange(LastError(), kSuccess); }
Error cudaPeekAtLastError() { return LastError(); }

Error cudaDriverGetVersion(int* version) { return Give(version, kVersion); }
Error cudaRuntimeGetVersion(int* version) { return Give(version, kVersion); }
Error cudaGetDriverEntryPoint(const char* name, void** function, uint64_t, int* status) {
  return FindEntryPoint(name, function, status);
}
Error cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, uint64_t,
                                       int* status) {
  return FindEntryPoint(name, function, status);
}

Error cudaGetDeviceCount(int* count) { return Give(count, 1); }
Error cudaGetDevice(int* device) { return Give(device, 0); }
Error cudaSetDevice(int device) { return device == 0 ? kSuccess : Fail(kInvalidDevice); }
Error cudaGetDeviceProperties_v2(char* properties) {
  return Describe(properties, kPropertiesBytesIn12, &Property::offset_in_12);
}
Error cudaGetDeviceProperties(char* properties) {
  return Describe(properties, kPropertiesBytesIn13, &Property::offset_in_13);
}
Error cudaDeviceGetAttribute(int* value, int attribute) {
  for (const Property& property : kProperties) {
    if (property.attribute == attribute) return Give(value, property.value);
  }
  return Give(value, attribute == kClockRate || attribute == kMemoryClockRate ? kKilohertz : 0);
}
Error cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) {
  Give(flags, 0U);
  return Give(active, 1);
}
Error cuCtxGetCurrent(const void** context) { return GiveHandle(context); }

Error cudaMalloc(void** pointer, size_t bytes) { return Allocate(pointer, bytes); }
Error cudaHostAlloc(void** pointer, size_t bytes) { return Allocate(pointer, bytes); }
Error cudaFree(void* pointer) {
  std::free(pointer);
  return kSuccess;
}
Error cudaFreeHost(void* pointer) { return cudaFree(pointer); }
Error cudaMemGetInfo(size_t* available, size_t* total) {
  Give(available, kMemoryBytes);
  return Give(total, kMemoryBytes);
}
Error cudaMemcpy(void* to, const void* from, size_t bytes) {
  if (bytes != 0) std::memmove(to, from, bytes);
  return kSuccess;
}
Error cudaMemcpyAsync(void* to, const void* from, size_t bytes) {
  return cudaMemcpy(to, from, bytes);
}
Error cudaMemsetAsync(void* to, int value, size_t bytes) {
  if (bytes != 0) std::memset(to, value, bytes);
  return kSuccess;
}
// No host memory counts as pinned. The kind of memory is the first field.
Error cudaPointerGetAttributes(int* kind) { return Give(kind, 0); }

Error cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  Give(least, 0);
  return Give(greatest, -1);
}
Error cudaStreamCreateWithPriority(const void** stream) { return GiveHandle(stream); }
Error cudaStreamGetPriority(void*, int* priority) { return Give(priority, 0); }
Error cudaStreamIsCapturing(void*, int* status) { return Give(status, 0); }
Error cudaStreamGetCaptureInfo(void*, int* status) { return Give(status, 0); }
Error cudaStreamGetCaptureInfo_v2(void*, int* status) { return Give(status, 0); }
Error cudaEventCreateWithFlags(const void** event) { return GiveHandle(event); }
Error cudaEventElapsedTime(float* milliseconds) { return Give(milliseconds, 1.0F); }

Error cudaDeviceSynchronize() { return kSuccess; }
Error cudaStreamSynchronize() { return kSuccess; }
Error cudaStreamQuery() { return kSuccess; }
Error cudaStreamWaitEvent() { return kSuccess; }
Error cudaEventRecord() { return kSuccess; }
Error cudaEventRecordWithFlags() { return kSuccess; }
Error cudaEventQuery() { return kSuccess; }
Error cudaEventSynchronize() { return kSuccess; }
Error cudaEventDestroy() { return kSuccess; }
Error cudaThreadExchangeStreamCaptureMode() { return kSuccess; }

// PyTorch's own kernels are machine code, so none may seem to have run.
Error __cudaGetKernel() { return Refuse(); }
Error __cudaLaunchKernel() { return Refuse(); }
Error cudaLaunchKernel() { return Refuse(); }
Error cudaLaunchKernelExC() { return Refuse(); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

}  // namespace lockstep::stand_in
