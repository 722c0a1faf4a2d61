#include "compiled/cuda/device/sim/access.h"

namespace lockstep::cuda::sim {

uint8_t* Access::Locate(int lane, uint64_t address, int size, bool write) {
  region_ = nullptr;
  BlockMemory& memory = *warp_.memory;
  const char* action = write ? "write" : "read";
  const Space space = SpaceOf(address);
  const Space named = instruction_.mode.space;
  const bool call_parameter = named == Space::kParameter && space == Space::kLocal;
  if (named != Space::kGeneric && named != space && !call_parameter) {
    warp_.Fail(lane, absl::StrCat("out-of-bounds ", action, " in another state space"));
    return nullptr;
  }

  if (space == Space::kLocal) {
    const uint64_t offset = address - kLocalBase;
    if (offset + size <= memory.local_bytes)
      return warp_.local + lane * memory.local_bytes + offset;
    warp_.Fail(lane, absl::StrCat("out-of-bounds ", action, " of local memory"));
    return nullptr;
  }
  if (space == Space::kParameter) {
    const uint64_t offset = address - kParameterBase;
    if (!write && offset + size <= memory.parameters.size()) return &memory.parameters[offset];
    warp_.Fail(lane, absl::StrCat("out-of-bounds ", action, " of the kernel's parameters"));
    return nullptr;
  }

  Region* region = nullptr;
  if (space == Space::kGlobal) {
    region = memory.global->Find(address);
  } else if (const uint64_t slot = (address - kSharedBase) >> kSharedSlotBits;
             slot < memory.shared.size()) {
    region = &memory.shared[slot];
  }
  if (region == nullptr) {
    warp_.Fail(lane, absl::StrCat("out-of-bounds ", action, " outside every live buffer"));
  } else if (!region->Contains(address, size)) {
    warp_.Fail(lane,
               absl::StrCat("out-of-bounds ", action, " of ", region->Describe(address, size)));
  } else {
    region_ = region;
  }
  return nullptr;
}

void Access::FailMisaligned(int lane, int size) {
  warp_.Fail(lane, absl::StrCat("misaligned access of ", size, " bytes"));
}

void Access::Report(int lane, std::string Trial::* note, const std::string& message) {
  if (trial() == nullptr) return warp_.Fail(lane, message);
  trial()->*note =
      absl::StrCat(message, ", by ", instruction_.opcode, " on PTX line ", instruction_.line);
}

void Access::FailUninitialized(int lane, uint64_t address) {
  if (trial() != nullptr && !trial()->uninitialized_read.empty()) return;
  Report(lane, &Trial::uninitialized_read,
         absl::StrCat("uninitialised read of ",
                      region_->Describe(address, instruction_.mode.type.bytes())));
}

void Access::FailRace(int lane, uint64_t address, const char* action, const char* earlier_action,
                      const Stamp& earlier) {
  const bool same_block = earlier.phase == clock().phase;
  // No schedule changes the order within a warp.
  const bool same_warp = same_block && earlier.warp == warp_.index;
  if (trial() != nullptr && (same_warp || !trial()->race.empty())) return;
  Report(lane, &Trial::race,
         absl::StrCat("race: ", action, " of ",
                      region_->Describe(address, instruction_.mode.type.bytes()),
                      ", which another ", same_block ? "thread " : "block ", earlier_action,
                      same_block ? " with no barrier between" : ""));
}

}  // namespace lockstep::cuda::sim
