#pragma once

#include <array>
#include <cstdint>

#include "compiled/cuda/device/sim/kernel.h"

namespace lockstep::cuda::sim {

// Schedules the lanes of one warp. Each lane has its own program counter, as on Volta and later.
// The lanes at the lowest one run together, which brings lanes back together after a branch.
class WarpRunner {
 public:
  WarpRunner(const Kernel& kernel, Warp warp, LaneMask lanes);

  // Runs until each lane has exited or waits at a barrier, or the warp fails. Every instruction
  // takes one of `steps`.
  void Run(int64_t& steps);
  void LeaveBarrier();

  Warp& warp() { return warp_; }
  LaneMask at_barrier() const { return at_barrier_; }
  const Instruction& InstructionOf(int lane) const { return code_[pc_[lane]]; }

 private:
  // Runs `lanes` from `pc` until they split, stop, or get to `others`, where more lanes wait.
  void RunTogether(LaneMask lanes, uint32_t pc, uint32_t others, int64_t& steps);
  void Transfer(const Instruction& instruction, LaneMask lanes);
  void CompleteWarpSyncs();
  void MoveTo(LaneMask lanes, uint32_t pc);

  const Instruction* code_;
  Warp warp_;
  std::array<uint32_t, kWarpSize> pc_;
  // A lane in none of these has exited.
  LaneMask ready_;
  LaneMask at_barrier_ = 0;
  LaneMask at_warp_sync_ = 0;
};

}  // namespace lockstep::cuda::sim
