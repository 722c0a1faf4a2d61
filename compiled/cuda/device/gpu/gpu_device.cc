#include "compiled/cuda/device/gpu/gpu_device.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "compiled/cuda/device/gpu/api.h"

namespace lockstep::cuda {
namespace gpu {
namespace {

// NaN in every float dtype and -1 in the signed ones, so that reading stale memory shows.
constexpr unsigned char kPoison = 0xFF;

bool IsEnvironmentError(int result) {
  constexpr std::array kErrors = {
      kOutOfMemory,           kNoBinaryForGpu,         kEccUncorrectable,    kJitCompilerNotFound,
      kUnsupportedPtxVersion, kJitCompilationDisabled, kNvlinkUncorrectable, kContained,
      kLaunchTimeout};
  return std::find(kErrors.begin(), kErrors.end(), result) != kErrors.end();
}

std::optional<int> CublasType(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return kRealFloat16;
    case DType::kBFloat16:
      return kRealBFloat16;
    case DType::kFloat32:
      return kRealFloat32;
    case DType::kFloat64:
      return kRealFloat64;
    default:
      return std::nullopt;
  }
}

class GpuModule : public Module {
 public:
  GpuModule(const DriverApi& driver, void* handle) : driver_(driver), handle_(handle) {}
  GpuModule(const GpuModule&) = delete;
  ~GpuModule() override { driver_.unload_module(handle_); }

  void* handle() const { return handle_; }

 private:
  const DriverApi& driver_;
  void* handle_;
};

// Waits after every launch. Fuzzed kernels are tiny, so little is lost, and a fault is then
// blamed on the kernel that caused it.
class GpuDevice : public Device {
 public:
  GpuDevice(const DriverApi& driver, const CublasApi& cublas) : driver_(driver), cublas_(cublas) {}
  GpuDevice(const GpuDevice&) = delete;

  ~GpuDevice() override {
    if (context_ == nullptr) return;
    driver_.set_context(context_);
    if (cublas_handle_ != nullptr) cublas_.destroy(cublas_handle_);
    driver_.release_context(device_);
  }

  absl::Status Start() {
    RETURN_IF_ERROR(Require(driver_.init(0), "cuInit"));
    RETURN_IF_ERROR(Require(driver_.get_device(&device_, 0), "cuDeviceGet"));
    RETURN_IF_ERROR(ChooseArchitecture());
    void* context = nullptr;
    RETURN_IF_ERROR(Require(driver_.retain_context(&context, device_), "cuDevicePrimaryCtxRetain"));
    context_ = context;
    RETURN_IF_ERROR(Require(driver_.set_context(context_), "cuCtxSetCurrent"));

    void* handle = nullptr;
    int status = cublas_.create(&handle);
    if (status == 0) {
      cublas_handle_ = handle;
      status = cublas_.set_math_mode(handle, kFullPrecisionMath);
    }
    if (status == 0) return absl::OkStatus();
    return Unavailable("cuBLAS does not start on ", description_, ": ", cublas_.status_name(status),
                       ". Its major version must not be above the driver's.");
  }

  std::string Name() const override { return "gpu"; }
  std::string Description() const override { return description_; }
  CompileOptions compile_options() const override { return options_; }

  absl::StatusOr<std::unique_ptr<Module>> Load(const CompiledCode& code) override {
    RETURN_IF_ERROR(Enter());
    std::array<char, 4096> log = {};
    std::array<int, 2> options = {kJitErrorLog, kJitErrorLogSize};
    // The size travels in the pointer itself.
    std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
    const std::string& image = code.cubin.empty() ? code.ptx : code.cubin;
    void* handle = nullptr;
    const int result =
        driver_.load_module(&handle, image.c_str(), options.size(), options.data(), values.data());
    RETURN_IF_ERROR(
        Check(result, absl::StrCat("cuModuleLoadDataEx", log[0] == 0 ? "" : ": ", log.data())));
    return std::make_unique<GpuModule>(driver_, handle);
  }

  absl::StatusOr<Buffer> Allocate(size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    Address address = 0;
    // The driver rejects a size of zero.
    RETURN_IF_ERROR(Check(driver_.allocate(&address, std::max<size_t>(bytes, 1)), "cuMemAlloc"));
    Buffer buffer(this, address, bytes);
    RETURN_IF_ERROR(MarkUninitialized(address, bytes));
    return buffer;
  }

  absl::Status Upload(DevicePointer to, const void* from, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    return Check(bytes == 0 ? 0 : driver_.upload(to, from, bytes), "cuMemcpyHtoD");
  }

  absl::Status Download(void* to, DevicePointer from, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    return Check(bytes == 0 ? 0 : driver_.download(to, from, bytes), "cuMemcpyDtoH");
  }

  absl::Status MarkUninitialized(DevicePointer start, size_t bytes) override {
    RETURN_IF_ERROR(Enter());
    return Check(bytes == 0 ? 0 : driver_.fill(start, kPoison, bytes), "cuMemsetD8");
  }

  absl::Status Launch(const Module& module, const std::string& kernel, const LaunchConfig& config,
                      std::span<const KernelArg> args) override {
    RETURN_IF_ERROR(Enter());
    const std::string what = absl::StrCat("kernel ", kernel);
    void* function = nullptr;
    void* handle = static_cast<const GpuModule&>(module).handle();
    RETURN_IF_ERROR(Check(driver_.get_function(&function, handle, kernel.c_str()), what));

    std::vector<KernelArg> values(args.begin(), args.end());
    std::vector<void*> parameters;
    for (KernelArg& value : values) parameters.push_back(&value.bits);
    const auto& [grid, block, shared_bytes] = config;
    RETURN_IF_ERROR(
        Check(driver_.launch(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                             shared_bytes, nullptr, parameters.data(), nullptr),
              what));
    return Check(driver_.synchronize(), what);
  }

  absl::Status Gemm(const GemmArgs& args) override {
    RETURN_IF_ERROR(Enter());
    const std::optional<int> type = CublasType(args.dtype);
    if (!type) return Internal("cuBLAS has no GEMM of ", DTypeName(args.dtype));

    // The scale factors have the compute type, not the matrices' type.
    const bool wide = args.dtype == DType::kFloat64;
    const float narrow_alpha = args.alpha;
    const float narrow_beta = args.beta;
    const void* alpha = wide ? static_cast<const void*>(&args.alpha) : &narrow_alpha;
    const void* beta = wide ? static_cast<const void*>(&args.beta) : &narrow_beta;
    const int status =
        cublas_.gemm(cublas_handle_, args.transpose_a ? kTranspose : kNoTranspose,
                     args.transpose_b ? kTranspose : kNoTranspose, args.m, args.n, args.k, alpha,
                     reinterpret_cast<void*>(args.a), *type, args.lda, args.stride_a,
                     reinterpret_cast<void*>(args.b), *type, args.ldb, args.stride_b, beta,
                     reinterpret_cast<void*>(args.c), *type, args.ldc, args.stride_c,
                     args.batch_count, wide ? kCompute64 : kCompute32, kDefaultAlgorithm);
    RETURN_IF_ERROR(Check(driver_.synchronize(), "cublasGemmStridedBatchedEx"));
    if (status == 0) return absl::OkStatus();
    const bool environment = status == kCublasNotInitialized || status == kCublasAllocationFailed ||
                             status == kCublasArchitectureMismatch;
    return {environment ? absl::StatusCode::kUnavailable : absl::StatusCode::kInternal,
            absl::StrCat("cublasGemmStridedBatchedEx: ", cublas_.status_name(status))};
  }

  absl::Status Synchronize() override {
    RETURN_IF_ERROR(Enter());
    return Check(driver_.synchronize(), "cuCtxSynchronize");
  }

 private:
  void Free(DevicePointer pointer) override {
    if (Enter().ok()) driver_.free(pointer);
  }

  absl::Status ChooseArchitecture() {
    std::array<char, 256> name = {};
    int major = 0;
    int minor = 0;
    int version = 0;
    RETURN_IF_ERROR(
        Require(driver_.device_name(name.data(), name.size() - 1, device_), "cuDeviceGetName"));
    RETURN_IF_ERROR(Require(driver_.device_attribute(&major, kCapabilityMajor, device_),
                            "cuDeviceGetAttribute"));
    RETURN_IF_ERROR(Require(driver_.device_attribute(&minor, kCapabilityMinor, device_),
                            "cuDeviceGetAttribute"));
    RETURN_IF_ERROR(Require(driver_.version(&version), "cuDriverGetVersion"));
    const int architecture = major * 10 + minor;
    const int driver_major = version / 1000;
    description_ = absl::StrCat(name.data(), " (sm_", architecture, ", CUDA ", driver_major, ".",
                                version % 1000 / 10, " driver)");

    ASSIGN_OR_RETURN(const Nvrtc nvrtc, Nvrtc::Open());
    options_.architecture = nvrtc.NewestArchitecture(architecture);
    if (driver_major < nvrtc.MajorVersion() || options_.architecture == 0) {
      return Unavailable("NVRTC ", nvrtc.Version(), " (", nvrtc.Path(), ") is too new for ",
                         description_,
                         ". Set LOCKSTEP_CUDA_LIBS to the folders of an older NVRTC "
                         "and cuBLAS, such as those of nvidia-cuda-nvrtc-cu12 and "
                         "nvidia-cublas-cu12.");
    }
    // A cubin loads on any driver of the same major version, and PTX only on one at least as new
    // as NVRTC. A GPU that NVRTC does not know has such a driver.
    options_.cubin = options_.architecture == architecture;
    return absl::OkStatus();
  }

  // The current context belongs to a thread, and the caller may have changed threads.
  absl::Status Enter() {
    if (!lost_.ok()) return WithContext(lost_, "the GPU context was lost earlier");
    return Check(driver_.set_context(context_), "cuCtxSetCurrent");
  }

  std::string ErrorName(int result) const {
    const char* name = nullptr;
    if (driver_.error_name(result, &name) == 0 && name != nullptr) return name;
    return absl::StrCat("CUDA error ", result);
  }

  absl::Status Require(int result, absl::string_view call) const {
    if (result == 0) return absl::OkStatus();
    return Unavailable("no usable GPU: ", call, " gave ", ErrorName(result));
  }

  absl::Status Check(int result, absl::string_view what) {
    if (result == 0) return absl::OkStatus();
    const std::string message = absl::StrCat(what, ": ", ErrorName(result));
    if (IsEnvironmentError(result)) return Unavailable(message);
    // A sticky error is one that every later call returns too.
    if (driver_.synchronize() == 0) return Internal(message);
    lost_ = absl::DataLossError(message);
    return lost_;
  }

  const DriverApi driver_;
  const CublasApi cublas_;
  int device_ = 0;
  void* context_ = nullptr;
  void* cublas_handle_ = nullptr;
  std::string description_;
  CompileOptions options_;
  absl::Status lost_;
};

}  // namespace
}  // namespace gpu

absl::StatusOr<SharedLibrary> FindCublas() {
  return SharedLibrary::Find({.title = "cuBLAS",
                              .files = {"libcublas.so.13", "libcublas.so.12", "libcublas.so"},
                              .wheel_folder = "cublas",
                              .remedy = "Only --device gpu needs it: `pip install nvidia-cublas`, "
                                        "or set LOCKSTEP_CUDA_LIBS to its folder."});
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu() {
  // Plain libcuda.so may be the toolkit's link-time stub.
  ASSIGN_OR_RETURN(const SharedLibrary driver,
                   SharedLibrary::Find({.title = "NVIDIA's driver",
                                        .files = {"libcuda.so.1"},
                                        .remedy = "Install it, or use --device sim."}));
  ASSIGN_OR_RETURN(const SharedLibrary cublas, FindCublas());
  return OpenGpu(driver, cublas);
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(const SharedLibrary& driver,
                                                const SharedLibrary& cublas) {
  ASSIGN_OR_RETURN(const gpu::DriverApi driver_api, gpu::DriverApi::Bind(driver));
  ASSIGN_OR_RETURN(const gpu::CublasApi cublas_api, gpu::CublasApi::Bind(cublas));
  auto device = std::make_unique<gpu::GpuDevice>(driver_api, cublas_api);
  RETURN_IF_ERROR(device->Start());
  return device;
}

}  // namespace lockstep::cuda
