#include "compiled/cuda/device/sim/memory.h"

#include <algorithm>
#include <bit>

namespace lockstep::cuda::sim {
namespace {

constexpr uint64_t kMaxTrackedElements = 1 << 22;
constexpr uint64_t kSlotCount = uint64_t{1} << (63 - kGlobalSlotBits);

}  // namespace

std::string Region::Describe(uint64_t address, uint64_t size) const {
  return absl::StrCat(size, " bytes at offset ", static_cast<int64_t>(address - base), " of a ",
                      bytes.size(), "-byte ",
                      SpaceOf(base) == Space::kShared ? "shared variable" : "buffer");
}

void Region::TrackRaces(int size) {
  granule_bits = std::countr_zero(static_cast<unsigned>(size));
  const uint64_t elements = (bytes.size() >> granule_bits) + 1;
  history.assign(elements <= kMaxTrackedElements ? elements : 0, History());
}

void Region::Forget(uint32_t fill) {
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = fill >> (i % 4 * 8);
  std::fill(initialized.begin(), initialized.end(), 0);
  std::fill(history.begin(), history.end(), History());
}

void Region::LeaveOrderFree(uint64_t offset, int size) {
  order_free.resize(bytes.size());
  std::fill_n(order_free.begin() + offset, size, true);
}

absl::StatusOr<Region*> GlobalMemory::Allocate(uint64_t size) {
  if (size > available_) {
    return Unavailable("sim is out of memory: ", size, " bytes wanted, ", available_, " left");
  }
  available_ -= size;
  // Slots are reused as late as possible, so that a freed buffer stays invalid.
  do {
    last_slot_ = last_slot_ % (kSlotCount - 1) + 1;
  } while (regions_.contains(last_slot_));
  return &regions_.try_emplace(last_slot_, SlotMiddle(last_slot_, kGlobalSlotBits), size)
              .first->second;
}

void GlobalMemory::Free(uint64_t base) {
  if (const auto node = regions_.extract(base >> kGlobalSlotBits)) {
    available_ += node.mapped().bytes.size();
  }
}

Region* GlobalMemory::Find(uint64_t address) {
  const auto found = regions_.find(address >> kGlobalSlotBits);
  return found == regions_.end() ? nullptr : &found->second;
}

absl::StatusOr<Region*> GlobalMemory::FindRange(uint64_t address, uint64_t size,
                                                absl::string_view action) {
  Region* region = Find(address);
  if (region == nullptr) return Internal("out-of-bounds ", action, " outside every live buffer");
  if (region->Contains(address, size)) return region;
  return Internal("out-of-bounds ", action, " of ", region->Describe(address, size));
}

}  // namespace lockstep::cuda::sim
