#include "compiled/cuda/device/sim/sim_device.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "compiled/cuda/device/sim/executor.h"
#include "compiled/cuda/device/sim/gemm.h"
#include "compiled/cuda/device/sim/linker.h"

namespace lockstep::cuda {
namespace sim {
namespace {

struct SimModule : Module {
  std::string text;  // The kernels point into it.
  std::vector<Buffer> variables;
  std::map<std::string, Kernel> kernels;
};

class SimDevice : public Device {
 public:
  explicit SimDevice(const SimLimits& limits)
      : memory_(limits.memory_bytes), executor_(memory_, limits) {}

  std::string Name() const override { return "sim"; }
  std::string Description() const override { return "PTX interpreter on the CPU (no GPU)"; }
  CompileOptions compile_options() const override { return {}; }

  absl::StatusOr<std::unique_ptr<Module>> Load(const CompiledCode& code) override {
    auto module = std::make_unique<SimModule>();
    module->text = code.ptx;
    ASSIGN_OR_RETURN(const PtxModule ptx, ParsePtx(module->text));

    std::vector<Placement> placements;
    RETURN_IF_ERROR(Place(ptx.variables, *module, placements));
    for (const Function& function : ptx.functions) {
      RETURN_IF_ERROR(Place(function.variables, *module, placements));
    }
    for (const Function& function : ptx.functions) {
      if (!function.is_kernel) continue;
      ASSIGN_OR_RETURN(module->kernels[std::string(function.name)],
                       LinkKernel(ptx, function, placements));
    }
    return module;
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
    const auto& kernels = static_cast<const SimModule&>(module).kernels;
    const auto found = kernels.find(kernel);
    if (found == kernels.end()) return Internal("the module has no kernel named ", kernel);
    return executor_.Launch(found->second, config, args);
  }

  absl::Status Gemm(const GemmArgs& args) override { return RunGemm(args, memory_); }
  absl::Status Synchronize() override { return absl::OkStatus(); }

 private:
  void Free(DevicePointer pointer) override { memory_.Free(pointer); }

  // Gives each global and constant variable a buffer. What the initialiser leaves out is zero.
  absl::Status Place(const std::vector<Variable>& variables, SimModule& module,
                     std::vector<Placement>& placements) {
    for (const Variable& variable : variables) {
      const bool global = variable.space == Space::kGlobal || variable.space == Space::kConstant;
      if (!global || variable.external) continue;
      ASSIGN_OR_RETURN(Buffer buffer, Allocate(variable.bytes));
      std::vector<uint8_t> contents = variable.initial;
      contents.resize(variable.bytes);
      RETURN_IF_ERROR(Upload(buffer.pointer(), contents.data(), contents.size()));
      placements.push_back({&variable, buffer.pointer()});
      module.variables.push_back(std::move(buffer));
    }
    return absl::OkStatus();
  }

  GlobalMemory memory_;
  Executor executor_;
};

}  // namespace
}  // namespace sim

std::unique_ptr<Device> OpenSim(const SimLimits& limits) {
  return std::make_unique<sim::SimDevice>(limits);
}

}  // namespace lockstep::cuda
