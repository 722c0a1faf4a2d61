#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiled/cuda/device/device.h"

namespace lockstep::cuda::prim {

// Compiled kernels, by source. A call of NVRTC costs as much as a dozen kernels, so compiling waits
// until a kernel is needed, and then takes all that are waiting as one module.
class KernelCache {
 public:
  struct Entry {
    std::string name;
    std::shared_ptr<const Module> module;  // Null while it waits, and if compiling failed.
    absl::Status status;
  };

  // Holds at most twice `capacity` kernels, besides those that callers still hold.
  KernelCache(Device& device, Nvrtc nvrtc, size_t capacity = 1024)
      : device_(device), nvrtc_(std::move(nvrtc)), capacity_(capacity) {}

  std::shared_ptr<const Entry> Request(const std::string& source);
  absl::Status EnsureLoaded(const Entry& entry);
  // If that fails, the cache forgets them.
  void LoadAllWaiting();
  size_t waiting() const { return waiting_.size(); }

  // Compiles a whole module with the options that the cache uses.
  absl::StatusOr<CompiledCode> Compile(const std::string& module_source) const;

 private:
  using Entries = std::unordered_map<std::string, std::shared_ptr<Entry>>;

  absl::StatusOr<std::shared_ptr<const Module>> BuildModule() const;

  Device& device_;
  Nvrtc nvrtc_;
  size_t capacity_;
  // A request moves its entry to `recent_`. When that is full it replaces `older_`.
  Entries recent_;
  Entries older_;
  Entries waiting_;
  int64_t kernels_named_ = 0;
};

}  // namespace lockstep::cuda::prim
