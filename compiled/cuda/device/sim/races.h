#pragma once

#include <cstdint>

// Finds accesses to one location by two threads that nothing orders. Threads of a block are
// ordered by barriers, lanes of a warp also by __syncwarp, and blocks of a launch not at all.
namespace lockstep::cuda::sim {

// A phase starts with each block and after each barrier. Phase 0 means never.
struct Clock {
  uint32_t launch_start = 0;
  uint32_t block_start = 0;
  uint32_t phase = 0;
};

// Who accessed a location, and when.
struct Stamp {
  static constexpr uint8_t kSeveral = 0xFF;

  uint32_t phase = 0;
  uint16_t warp_syncs = 0;
  uint8_t warp = 0;
  uint8_t lane = 0;
};

struct History {
  Stamp write;
  Stamp read;
};

inline bool Unordered(const Stamp& earlier, const Stamp& now, const Clock& clock) {
  if (earlier.phase != now.phase) {
    return earlier.phase >= clock.launch_start && earlier.phase < clock.block_start;
  }
  if (earlier.warp != now.warp) return true;
  return earlier.lane != now.lane && earlier.warp_syncs == now.warp_syncs;
}

// Updates `stamp` so that it stays unordered with whatever either access is unordered with.
inline void Record(Stamp& stamp, const Stamp& now, const Clock& clock) {
  if (!Unordered(stamp, now, clock)) {
    stamp = now;
    return;
  }
  if (stamp.warp != now.warp) stamp.warp = Stamp::kSeveral;
  stamp.lane = Stamp::kSeveral;
}

}  // namespace lockstep::cuda::sim
