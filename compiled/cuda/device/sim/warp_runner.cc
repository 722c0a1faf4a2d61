#include "compiled/cuda/device/sim/warp_runner.h"

#include <algorithm>

namespace lockstep::cuda::sim {
namespace {

LaneMask Guarded(const Warp& warp, const Instruction& instruction, LaneMask lanes) {
  if (instruction.guard == kZeroRow) return lanes;
  const Row& guard = warp.rows[instruction.guard];
  LaneMask set = 0;
  ForEachLane(lanes, [&](int lane) { set |= (guard[lane] & 1) << lane; });
  return instruction.guard_negated ? lanes & ~set : set;
}

}  // namespace

WarpRunner::WarpRunner(const Kernel& kernel, Warp warp, LaneMask lanes)
    : code_(kernel.code.data()), warp_(std::move(warp)), ready_(lanes) {
  pc_.fill(kernel.entry);
}

void WarpRunner::MoveTo(LaneMask lanes, uint32_t pc) {
  ForEachLane(lanes, [&](int lane) { pc_[lane] = pc; });
}

void WarpRunner::Run(int64_t& steps) {
  while (ready_ != 0 && warp_.failed_lane < 0) {
    uint32_t lowest = UINT32_MAX;
    ForEachLane(ready_, [&](int lane) { lowest = std::min(lowest, pc_[lane]); });
    LaneMask lanes = 0;
    uint32_t others = UINT32_MAX;
    ForEachLane(ready_, [&](int lane) {
      if (pc_[lane] == lowest) {
        lanes |= LaneMask{1} << lane;
      } else {
        others = std::min(others, pc_[lane]);
      }
    });
    RunTogether(lanes, lowest, others, steps);
  }
  if (at_warp_sync_ != 0) {
    warp_.Fail(std::countr_zero(at_warp_sync_),
               "warp divergence: lanes named in the mask wait somewhere else");
  }
}

void WarpRunner::RunTogether(LaneMask lanes, uint32_t pc, uint32_t others, int64_t& steps) {
  while (pc < others) {
    const Instruction& instruction = code_[pc];
    const LaneMask taking = Guarded(warp_, instruction, lanes);
    if (--steps < 0) {
      warp_.Fail(std::countr_zero(lanes), "the launch did not finish within the step limit");
      break;
    }
    if (taking == 0) {
      ++pc;
    } else if (instruction.flow == Flow::kNext) {
      instruction.run(warp_, instruction, taking);
      if (warp_.failed_lane >= 0) break;
      ++pc;
    } else if (instruction.flow == Flow::kBranch && taking == lanes) {
      pc = instruction.immediate;
    } else {
      MoveTo(lanes & ~taking, pc + 1);
      MoveTo(taking, pc);
      return Transfer(instruction, taking);
    }
  }
  MoveTo(lanes, pc);
}

void WarpRunner::Transfer(const Instruction& instruction, LaneMask lanes) {
  if (instruction.flow == Flow::kBranch) return MoveTo(lanes, instruction.immediate);
  if (instruction.flow == Flow::kIndirect) {
    return ForEachLane(lanes, [&](int lane) { pc_[lane] = warp_.rows[instruction.in[0]][lane]; });
  }
  ready_ &= ~lanes;
  if (instruction.flow == Flow::kBarrier) at_barrier_ |= lanes;
  if (instruction.flow == Flow::kWarpSync) at_warp_sync_ |= lanes;
  // An exit may also complete one, since nobody waits for exited lanes.
  CompleteWarpSyncs();
}

void WarpRunner::CompleteWarpSyncs() {
  const LaneMask live = ready_ | at_barrier_ | at_warp_sync_;
  for (LaneMask unseen = at_warp_sync_; unseen != 0;) {
    const int first = std::countr_zero(unseen);
    const uint32_t pc = pc_[first];
    const Instruction& instruction = code_[pc];
    const Row& masks = warp_.rows[instruction.in[0]];
    const LaneMask members = masks[first];
    LaneMask arrived = 0;
    ForEachLane(unseen, [&](int lane) {
      if (pc_[lane] == pc && static_cast<LaneMask>(masks[lane]) == members) {
        arrived |= LaneMask{1} << lane;
      }
    });
    unseen &= ~arrived;
    if (const LaneMask strangers = arrived & ~members) {
      return warp_.Fail(std::countr_zero(strangers), "the lane is not in its own member mask");
    }
    if (arrived != (members & live)) continue;

    instruction.run(warp_, instruction, arrived);
    if (warp_.failed_lane >= 0) return;
    MoveTo(arrived, pc + 1);
    at_warp_sync_ &= ~arrived;
    ready_ |= arrived;
  }
}

void WarpRunner::LeaveBarrier() {
  ForEachLane(at_barrier_, [&](int lane) { ++pc_[lane]; });
  ready_ = std::exchange(at_barrier_, 0);
}

}  // namespace lockstep::cuda::sim
