#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiled/cuda/device/device.h"
#include "compiled/cuda/device/sim/kernel.h"

namespace lockstep::cuda::sim {

// The decoded kernels of a PTX text, and its variables. Must not outlive `memory`.
class LoadedModule : public Module {
 public:
  static absl::StatusOr<std::unique_ptr<LoadedModule>> Load(std::string text, GlobalMemory& memory);

  LoadedModule(std::string text, GlobalMemory& memory) : text_(std::move(text)), memory_(memory) {}
  LoadedModule(const LoadedModule&) = delete;
  LoadedModule& operator=(const LoadedModule&) = delete;
  ~LoadedModule() override;

  absl::StatusOr<const Kernel*> Find(const std::string& name) const;

 private:
  const std::string text_;  // The kernels point into it.
  GlobalMemory& memory_;
  std::vector<uint64_t> variables_;
  std::map<std::string, Kernel> kernels_;
};

}  // namespace lockstep::cuda::sim
