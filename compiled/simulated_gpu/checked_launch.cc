#include "compiled/simulated_gpu/checked_launch.h"

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"
#include "compiled/simulated_gpu/stand_in/properties.h"

namespace lockstep::cuda {
namespace {

using sim::Region;
using sim::Trial;

constexpr SimLimits kLimits = {.shared_bytes = stand_in::kSharedBytesWithOptIn};
constexpr size_t kMaxCachedModules = 256;

// The words of `contents` that are poison stay uninitialised, and hold `fill`.
void Fill(Region& region, const std::string& contents, uint32_t fill) {
  std::copy(contents.begin(), contents.end(), region.bytes.begin());
  std::fill(region.initialized.begin(), region.initialized.end(), 0xFF);
  for (size_t offset = 0; offset + sizeof fill <= contents.size(); offset += sizeof fill) {
    if (std::memcmp(&contents[offset], &sim::kPoison, sizeof fill) != 0) continue;
    std::memcpy(&region.bytes[offset], &fill, sizeof fill);
    std::memset(&region.initialized[offset], 0, sizeof fill);
  }
}

// Whether `trial` wrote a byte otherwise than an earlier run, which a free order does not excuse.
bool Differ(const Trial& trial, const std::vector<Region*>& regions,
            const std::vector<std::string>& earlier) {
  for (size_t i = 0; i < regions.size(); ++i) {
    const Region& region = *regions[i];
    for (size_t offset = 0; offset < region.bytes.size(); ++offset) {
      if (region.bytes[offset] == static_cast<uint8_t>(earlier[i][offset])) continue;
      const bool is_free =
          trial.reversed && !region.order_free.empty() && region.order_free[offset];
      if (region.initialized[offset] != 0 && !is_free) return true;
    }
  }
  return false;
}

}  // namespace

CheckedLauncher::CheckedLauncher() : memory_(kLimits.memory_bytes), executor_(memory_, kLimits) {}

absl::StatusOr<const sim::Kernel*> CheckedLauncher::KernelOf(const LaunchRequest& request) {
  auto found = modules_.find(request.ptx);
  if (found == modules_.end()) {
    if (modules_.size() == kMaxCachedModules) modules_.clear();
    ASSIGN_OR_RETURN(auto module, sim::LoadedModule::Load(request.ptx, memory_));
    found = modules_.emplace(request.ptx, std::move(module)).first;
  }
  return found->second->Find(request.kernel);
}

absl::StatusOr<LaunchResult> CheckedLauncher::Launch(const LaunchRequest& request) {
  ASSIGN_OR_RETURN(const sim::Kernel* kernel, KernelOf(request));
  std::vector<Region*> regions;
  const absl::Cleanup free_regions = [&] {
    for (const Region* region : regions) memory_.Free(region->base);
  };
  for (const std::string& buffer : request.buffers) {
    const absl::StatusOr<Region*> region = memory_.Allocate(buffer.size());
    if (!region.ok()) return sim::Unimplemented("sim does not launch kernels on over 2 GiB");
    regions.push_back(*region);
  }
  std::vector<KernelArg> arguments;
  for (const auto& [value, buffer] : request.arguments) {
    if (buffer && *buffer >= regions.size()) return Invalid("there is no buffer ", *buffer);
    arguments.push_back({value.bits + (buffer ? regions[*buffer]->base : 0), value.bytes});
  }
  const auto run = [&](Trial& trial) {
    for (size_t i = 0; i < regions.size(); ++i) Fill(*regions[i], request.buffers[i], trial.fill);
    return executor_.Launch(*kernel, request.config, arguments, &trial);
  };

  Trial first;
  if (absl::Status status = run(first); !status.ok()) {
    const std::string& cause = first.race.empty() ? first.uninitialized_read : first.race;
    if (cause.empty() || !absl::IsInternal(status)) return status;
    return Internal(absl::StripSuffix(status.message(), ")"), ", after: ", cause, ")");
  }
  LaunchResult result;
  for (const Region* region : regions) {
    result.buffers.emplace_back(region->bytes.begin(), region->bytes.end());
  }

  if (Trial reversed{.reversed = true}; !first.race.empty()) {
    const absl::Status status = run(reversed);
    if (absl::IsUnimplemented(status)) return status;
    if (!status.ok() || Differ(reversed, regions, result.buffers)) {
      return Internal("a race changes the result when warps and blocks run in reverse (kernel ",
                      request.kernel, ", ", first.race, ")");
    }
  }
  if (Trial zeroed{.fill = 0}; !first.uninitialized_read.empty()) {
    if (!run(zeroed).ok() || Differ(zeroed, regions, result.buffers)) {
      result.note = absl::StrCat("What kernel ", request.kernel, " writes depends on an ",
                                 first.uninitialized_read);
    }
  }
  return result;
}

}  // namespace lockstep::cuda
