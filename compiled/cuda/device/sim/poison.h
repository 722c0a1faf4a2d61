#pragma once

#include <cstdint>

namespace lockstep::cuda::sim {

// Fills fresh memory. It is a NaN in every float dtype, and no arithmetic gives it.
inline constexpr uint32_t kPoison = 0x7FF5'7FF5;

}  // namespace lockstep::cuda::sim
