#include "tests/compiled/cuda/device/gpu/fake_driver.h"

#include <cstdio>
#include <cstring>
#include <vector>

#include "compiled/cuda/device/sim/ptx.h"

namespace lockstep::cuda {

FakeDriver& Fake() {
  static FakeDriver fake;
  return fake;
}

namespace {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kInvalidContext = 201;
constexpr int kInvalidPtx = 218;
constexpr int kNotFound = 500;
constexpr int kIllegalAddress = 700;

struct FakeFunction {
  const Module* module;
  std::string name;
  std::vector<uint32_t> parameter_bytes;
};

struct FakeModule {
  std::unique_ptr<Module> module;
  std::map<std::string, FakeFunction> functions;
};

int ContextError() { return Fake().context_is_current ? Fake().sticky_error : kInvalidContext; }

int Result(const absl::Status& status) {
  if (int error = ContextError()) return error;
  return status.ok() ? 0 : kInvalidValue;
}

template <typename Out, typename Value>
int Give(Out* out, Value value) {
  *out = value;
  return 0;
}

}  // namespace

extern "C" {

int cuInit(unsigned) { return Fake().init_result; }
int cuDriverGetVersion(int* version) { return Give(version, Fake().version); }
int cuDeviceGet(int* device, int ordinal) { return Give(device, ordinal); }
int cuCtxSynchronize() { return ContextError(); }
int cuCtxSetCurrent(void* context) { return Give(&Fake().context_is_current, context == &Fake()); }

int cuGetErrorName(int error, const char** name) {
  return error == kIllegalAddress ? Give(name, "CUDA_ERROR_ILLEGAL_ADDRESS") : kInvalidValue;
}

int cuDeviceGetName(char* name, int length, int) {
  std::snprintf(name, length, "Fake");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
  return Give(value, attribute == 75 ? Fake().capability / 10 : Fake().capability % 10);
}

int cuDevicePrimaryCtxRetain(void** context, int) {
  ++Fake().context_references;
  return Give(context, &Fake());
}

int cuDevicePrimaryCtxRelease_v2(int) {
  if (--Fake().context_references == 0) Fake().buffers.clear();
  return 0;
}

int cuMemAlloc_v2(DevicePointer* pointer, size_t bytes) {
  if (bytes == 0) return kInvalidValue;
  absl::StatusOr<Buffer> buffer = Fake().sim->Allocate(bytes);
  if (!buffer.ok()) return kOutOfMemory;
  *pointer = buffer->pointer();
  Fake().buffers[*pointer] = *std::move(buffer);
  return ContextError();
}

int cuMemFree_v2(DevicePointer pointer) {
  return Fake().buffers.erase(pointer) == 1 ? 0 : kInvalidValue;
}

int cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t bytes) {
  return Result(Fake().sim->Upload(to, from, bytes));
}

int cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t bytes) {
  return Result(Fake().sim->Download(to, from, bytes));
}

int cuMemsetD8_v2(DevicePointer start, unsigned char value, size_t bytes) {
  return cuMemcpyHtoD_v2(start, std::vector(bytes, value).data(), bytes);
}

int cuModuleLoadDataEx(void** handle, const char* image, unsigned, int*, void** values) {
  absl::StatusOr<std::unique_ptr<Module>> loaded = Fake().sim->Load({.ptx = image});
  if (!loaded.ok()) {
    std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]), "bad image");
    return kInvalidPtx;
  }
  auto module = std::make_unique<FakeModule>(*std::move(loaded));
  const sim::PtxModule ptx = *sim::ParsePtx(image);
  for (const sim::Function& function : ptx.functions) {
    FakeFunction fake = {module->module.get(), std::string(function.name)};
    for (const sim::Variable& parameter : function.parameters) {
      fake.parameter_bytes.push_back(parameter.bytes);
    }
    module->functions[fake.name] = fake;
  }
  ++Fake().modules;
  return Give(handle, module.release());
}

int cuModuleUnload(FakeModule* module) {
  delete module;
  --Fake().modules;
  return 0;
}

int cuModuleGetFunction(void** function, FakeModule* module, const char* name) {
  return module->functions.contains(name) ? Give(function, &module->functions[name]) : kNotFound;
}

// As on a GPU, a fault shows only in later calls, and then in all of them.
int cuLaunchKernel(FakeFunction* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                   unsigned by, unsigned bz, unsigned shared_bytes, void*, void** values, void**) {
  if (int error = ContextError()) return error;
  if (gx == 0) return kInvalidValue;
  std::vector<KernelArg> args;
  for (uint32_t bytes : function->parameter_bytes) {
    std::memcpy(&args.emplace_back(0, bytes).bits, *values++, bytes);
  }
  const LaunchConfig config = {{gx, gy, gz}, {bx, by, bz}, shared_bytes};
  if (!Fake().sim->Launch(*function->module, function->name, config, args).ok()) {
    Fake().sticky_error = kIllegalAddress;
  }
  return 0;
}

int cublasCreate_v2(void** handle) {
  ++Fake().cublas_handles;
  return ContextError() != 0 ? 1 : Give(handle, &Fake());
}

int cublasDestroy_v2(void*) { return Give(&Fake().cublas_handles, Fake().cublas_handles - 1); }
int cublasSetMathMode(void*, int mode) { return Give(&Fake().math_mode, mode); }
const char* cublasGetStatusName(int) { return "CUBLAS_STATUS_INVALID_VALUE"; }

int cublasGemmStridedBatchedEx(void*, int transpose_a, int transpose_b, int m, int n, int k,
                               const void* alpha, DevicePointer a, int a_type, int lda,
                               int64_t stride_a, DevicePointer b, int b_type, int ldb,
                               int64_t stride_b, const void* beta, DevicePointer c, int c_type,
                               int ldc, int64_t stride_c, int batch_count, int compute_type, int) {
  constexpr int kInvalid = 7;
  const std::map<int, DType> dtypes = {
      {0, DType::kFloat32}, {1, DType::kFloat64}, {2, DType::kFloat16}, {14, DType::kBFloat16}};
  const bool wide = a_type == 1;
  if (a_type != b_type || a_type != c_type || compute_type != (wide ? 70 : 68)) return kInvalid;
  const auto scale = [&](const void* value) -> double {
    return wide ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
  };
  const GemmArgs args = {dtypes.at(a_type),
                         transpose_a == 1,
                         transpose_b == 1,
                         m,
                         n,
                         k,
                         scale(alpha),
                         a,
                         lda,
                         stride_a,
                         b,
                         ldb,
                         stride_b,
                         scale(beta),
                         c,
                         ldc,
                         stride_c,
                         batch_count};
  return Fake().sim->Gemm(args).ok() ? 0 : kInvalid;
}

}  // extern "C"
}  // namespace lockstep::cuda
