#include "compiled/cuda/device/sim/module.h"

#include <algorithm>

#include "compiled/cuda/device/sim/linker.h"

namespace lockstep::cuda::sim {

absl::StatusOr<std::unique_ptr<LoadedModule>> LoadedModule::Load(std::string text,
                                                                 GlobalMemory& memory) {
  auto module = std::make_unique<LoadedModule>(std::move(text), memory);
  ASSIGN_OR_RETURN(const PtxModule ptx, ParsePtx(module->text_));

  // Each global and constant variable gets a buffer. What the initialiser leaves out is zero.
  std::vector<Placement> placements;
  const auto place = [&](const std::vector<Variable>& variables) -> absl::Status {
    for (const Variable& variable : variables) {
      const bool global = variable.space == Space::kGlobal || variable.space == Space::kConstant;
      if (!global || variable.external) continue;
      ASSIGN_OR_RETURN(Region * region, memory.Allocate(variable.bytes));
      module->variables_.push_back(region->base);
      std::copy(variable.initial.begin(), variable.initial.end(), region->bytes.begin());
      std::fill(region->initialized.begin(), region->initialized.end(), 0xFF);
      placements.push_back({&variable, region->base});
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(place(ptx.variables));
  for (const Function& function : ptx.functions) RETURN_IF_ERROR(place(function.variables));

  for (const Function& function : ptx.functions) {
    if (!function.is_kernel) continue;
    ASSIGN_OR_RETURN(module->kernels_[std::string(function.name)],
                     LinkKernel(ptx, function, placements));
  }
  return module;
}

LoadedModule::~LoadedModule() {
  for (const uint64_t base : variables_) memory_.Free(base);
}

absl::StatusOr<const Kernel*> LoadedModule::Find(const std::string& name) const {
  const auto found = kernels_.find(name);
  if (found == kernels_.end()) return Internal("the module has no kernel named ", name);
  return &found->second;
}

}  // namespace lockstep::cuda::sim
