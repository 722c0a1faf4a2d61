#include "compiled/cuda/backend/runtime/kernel_cache.h"

#include "compiled/cuda/backend/codegen/kernel.h"
#include "compiled/cuda/backend/codegen/scalar_code.h"

namespace lockstep::cuda::prim {

std::shared_ptr<const KernelCache::Entry> KernelCache::Request(const std::string& source) {
  if (const auto found = recent_.find(source); found != recent_.end()) return found->second;
  auto older = older_.extract(source);
  std::shared_ptr<Entry>& entry = older.empty() ? waiting_[source] : older.mapped();
  if (entry == nullptr) {
    entry = std::make_shared<Entry>();
    entry->name = absl::StrCat("kernel_", kernels_named_++);
  }
  if (recent_.size() >= capacity_) older_ = std::exchange(recent_, {});
  return recent_[source] = entry;
}

absl::Status KernelCache::EnsureLoaded(const Entry& entry) {
  if (entry.module == nullptr && entry.status.ok()) LoadAllWaiting();
  return entry.status;
}

void KernelCache::LoadAllWaiting() {
  if (waiting_.empty()) return;
  const absl::StatusOr<std::shared_ptr<const Module>> module = BuildModule();
  for (const auto& [source, waited] : std::exchange(waiting_, {})) {
    waited->status = module.status();
    if (module.ok()) {
      waited->module = *module;
    } else {
      // Another kernel may be to blame, so a later request starts afresh.
      recent_.erase(source);
      older_.erase(source);
    }
  }
}

absl::StatusOr<std::shared_ptr<const Module>> KernelCache::BuildModule() const {
  std::string text = CudaPrelude();
  for (const auto& [source, entry] : waiting_) text += KernelDefinition(entry->name, source);
  ASSIGN_OR_RETURN(const CompiledCode code, Compile(text));
  ASSIGN_OR_RETURN(std::shared_ptr<const Module> module, device_.Load(code));
  return module;
}

absl::StatusOr<CompiledCode> KernelCache::Compile(const std::string& module_source) const {
  CompileOptions options = device_.compile_options();
  // Fusion may compute a value in two kernels, and `x == max(x)` needs both to round alike.
  options.fuse_multiply_add = false;
  options.fast_compile = true;
  return nvrtc_.Compile(module_source, options);
}

}  // namespace lockstep::cuda::prim
