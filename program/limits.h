#pragma once

#include <cstdint>

// Programs past these limits are refused. docs/program-format.md lists them too.
namespace lockstep {

inline constexpr int64_t kMaxFileBytes = int64_t{32} << 20;
inline constexpr int kMaxRegionDepth = 16;
inline constexpr int kMaxOps = 20'000;
inline constexpr int kMaxCalls = 64;
inline constexpr int kMaxRank = 12;
inline constexpr int kMaxNameLength = 200;

// A stored program may be this large, so that `shrink` can cut it down.
inline constexpr int64_t kMaxStoredElements = int64_t{1} << 28;
// A program runs only if every tensor and storage is within this.
inline constexpr int64_t kMaxElements = int64_t{1} << 22;
inline constexpr int64_t kMaxLoopTrips = 1000;

}  // namespace lockstep
