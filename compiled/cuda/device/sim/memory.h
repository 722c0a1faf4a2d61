#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiled/cuda/device/sim/poison.h"
#include "compiled/cuda/device/sim/ptx.h"
#include "compiled/cuda/device/sim/races.h"
#include "program/status.h"

namespace lockstep::cuda::sim {

// All state spaces share one address map, so `cvta` changes nothing. Each buffer and each shared
// variable lies in the middle of a large slot of its own, so a stray index lands in no other.
// Everything but global memory fits the 32-bit registers that PTX may use for it.
inline constexpr uint64_t kParameterBase = 0x1000'0000;
inline constexpr uint64_t kLocalBase = 0x2000'0000;
inline constexpr uint64_t kSharedBase = 0x4000'0000;
inline constexpr int kSharedSlotBits = 20;
inline constexpr int kGlobalSlotBits = 36;

constexpr uint64_t SlotMiddle(uint64_t slot, int bits) { return (2 * slot + 1) << (bits - 1); }

constexpr Space SpaceOf(uint64_t address) {
  if (address < kParameterBase || address >> 32 != 0) return Space::kGlobal;
  if (address < kLocalBase) return Space::kParameter;
  return address < kSharedBase ? Space::kLocal : Space::kShared;
}

// A buffer or a shared variable, with what the checks know about each byte.
struct Region {
  Region(uint64_t base, uint64_t size) : base(base), bytes(size), initialized(size) {}

  bool Contains(uint64_t address, uint64_t size) const {
    return address - base <= bytes.size() && size <= bytes.size() - (address - base);
  }

  // Such as "4 bytes at offset 40 of a 40-byte buffer".
  std::string Describe(uint64_t address, uint64_t size) const;

  // Keeps one History for each aligned group of `size` bytes, unless that takes too much memory.
  void TrackRaces(int size);

  // Makes every byte uninitialised, with the contents `fill`.
  void Forget(uint32_t fill);
  void LeaveOrderFree(uint64_t offset, int size);

  uint64_t base;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> initialized;  // 0 or 0xFF.
  std::vector<History> history;
  int granule_bits = 8;
  // Bytes that a right kernel may leave to the order of its threads. Empty if there are none.
  std::vector<bool> order_free;
};

class GlobalMemory {
 public:
  explicit GlobalMemory(uint64_t capacity) : available_(capacity) {}

  absl::StatusOr<Region*> Allocate(uint64_t size);
  void Free(uint64_t base);

  // The buffer whose slot holds `address`, or null.
  Region* Find(uint64_t address);
  // The buffer that holds the whole range. `action` is a noun for the message, such as "upload".
  absl::StatusOr<Region*> FindRange(uint64_t address, uint64_t size, absl::string_view action);

 private:
  std::map<uint64_t, Region> regions_;  // By slot.
  uint64_t last_slot_ = 0;
  uint64_t available_;
};

}  // namespace lockstep::cuda::sim
