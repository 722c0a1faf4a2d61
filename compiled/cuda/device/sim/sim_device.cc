#include "compiled/cuda/device/sim/sim_device.h"

#include <cstring>

#include "compiled/cuda/device/sim/executor.h"
#include "compiled/cuda/device/sim/gemm.h"
#include "compiled/cuda/device/sim/module.h"

namespace lockstep::cuda {
namespace sim {
namespace {

class SimDevice : public Device {
 public:
  explicit SimDevice(const SimLimits& limits)
      : memory_(limits.memory_bytes), executor_(memory_, limits) {}

  std::string Name() const override { return "sim"; }
  std::string Description() const override { return "PTX interpreter on the CPU (no GPU)"; }
  CompileOptions compile_options() const override { return {}; }

  absl::StatusOr<std::unique_ptr<Module>> Load(const CompiledCode& code) override {
    return LoadedModule::Load(code.ptx, memory_);
  }

  absl::StatusOr<Buffer> Allocate(size_t bytes) override {
    ASSIGN_OR_RETURN(const Region* region, memory_.Allocate(bytes));
    return Buffer(this, region->base, bytes);
  }

  absl::Status Upload(DevicePointer to, const void* from, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(Region * region, memory_.FindRange(to, bytes, "upload"));
    std::memcpy(&region->bytes[to - region->base], from, bytes);
    std::memset(&region->initialized[to - region->base], 0xFF, bytes);
    return absl::OkStatus();
  }

  absl::Status Download(void* to, DevicePointer from, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Region* region, memory_.FindRange(from, bytes, "download"));
    const uint8_t* flags = &region->initialized[from - region->base];
    if (const void* gap = std::memchr(flags, 0, bytes)) {
      return Internal("uninitialised byte ", static_cast<const uint8_t*>(gap) - flags,
                      " in a download of ", region->Describe(from, bytes));
    }
    std::memcpy(to, &region->bytes[from - region->base], bytes);
    return absl::OkStatus();
  }

  absl::Status MarkUninitialized(DevicePointer start, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(Region * region, memory_.FindRange(start, bytes, "reuse"));
    std::memset(&region->initialized[start - region->base], 0, bytes);
    return absl::OkStatus();
  }

  absl::Status Launch(const Module& module, const std::string& kernel, const LaunchConfig& config,
                      std::span<const KernelArg> args) override {
    ASSIGN_OR_RETURN(const Kernel* found, static_cast<const LoadedModule&>(module).Find(kernel));
    return executor_.Launch(*found, config, args);
  }

  absl::Status Gemm(const GemmArgs& args) override { return RunGemm(args, memory_); }
  absl::Status Synchronize() override { return absl::OkStatus(); }

 private:
  void Free(DevicePointer pointer) override { memory_.Free(pointer); }

  GlobalMemory memory_;
  Executor executor_;
};

}  // namespace
}  // namespace sim

std::unique_ptr<Device> OpenSim(const SimLimits& limits) {
  return std::make_unique<sim::SimDevice>(limits);
}

}  // namespace lockstep::cuda
