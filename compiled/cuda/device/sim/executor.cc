#include "compiled/cuda/device/sim/executor.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "compiled/cuda/device/sim/warp_runner.h"

namespace lockstep::cuda::sim {
namespace {

using Extent = std::array<uint32_t, 3>;

constexpr Extent kMaxGrid = {0x7FFFFFFF, 65535, 65535};
constexpr Extent kMaxBlock = {1024, 1024, 64};

std::string Show(const Extent& e) { return absl::StrCat("(", e[0], ", ", e[1], ", ", e[2], ")"); }

bool Fits(const Extent& extent, const Extent& limit) {
  for (int axis : {0, 1, 2}) {
    if (extent[axis] == 0 || extent[axis] > limit[axis]) return false;
  }
  return true;
}

// Steps to the next index, x fastest. Returns false after the last.
bool Advance(Extent& index, const Extent& size) {
  for (int axis : {0, 1, 2}) {
    if (++index[axis] < size[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int WarpsFor(int threads) { return (threads + kWarpSize - 1) / kWarpSize; }

}  // namespace

absl::Status Executor::Launch(const Kernel& kernel, const LaunchConfig& config,
                              std::span<const KernelArg> args, Trial* trial) {
  kernel_ = &kernel;
  memory_.trial = trial;
  const Extent grid = {config.grid.x, config.grid.y, config.grid.z};
  const Extent block = {config.block.x, config.block.y, config.block.z};
  if (!Fits(grid, kMaxGrid) || !Fits(block, kMaxBlock) ||
      block[0] * block[1] * block[2] > kernel.max_threads) {
    return Internal("invalid launch of kernel ", kernel.name, ": grid ", Show(grid), ", block ",
                    Show(block), ", with at most ", kernel.max_threads, " threads a block");
  }
  position_ = {.block_size = block, .grid_size = grid};
  threads_ = block[0] * block[1] * block[2];
  if (kernel.required_threads != 0 && threads_ != kernel.required_threads) {
    return Internal("invalid launch of kernel ", kernel.name, ": it needs ",
                    kernel.required_threads, " threads a block, not ", threads_);
  }
  steps_ = limits_.steps;
  RETURN_IF_ERROR(BindArguments(args));
  RETURN_IF_ERROR(PrepareMemory(config.dynamic_shared_bytes));

  memory_.clock.launch_start = memory_.clock.phase + 1;
  // A GPU starts blocks in order, and a kernel may rely on that to wait for an earlier one.
  const bool last_first = reversed() && !kernel.waits_for_blocks;
  Extent index = {};
  do {
    for (int axis : {0, 1, 2}) {
      position_.block[axis] = last_first ? grid[axis] - 1 - index[axis] : index[axis];
    }
    RETURN_IF_ERROR(RunBlock());
  } while (Advance(index, grid));
  return absl::OkStatus();
}

absl::Status Executor::BindArguments(std::span<const KernelArg> args) {
  const std::vector<Parameter>& parameters = kernel_->parameters;
  if (args.size() != parameters.size()) {
    return Internal("invalid launch of kernel ", kernel_->name, ": it takes ", parameters.size(),
                    " arguments, not ", args.size());
  }
  memory_.parameters.assign(kernel_->parameter_bytes, 0);
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].bytes != parameters[i].bytes || args[i].bytes > sizeof(args[i].bits)) {
      return Internal("invalid launch of kernel ", kernel_->name, ": argument ", i, " has ",
                      args[i].bytes, " bytes, not ", parameters[i].bytes);
    }
    std::copy_n(reinterpret_cast<const uint8_t*>(&args[i].bits), args[i].bytes,
                memory_.parameters.begin() + parameters[i].offset);
  }
  return absl::OkStatus();
}

absl::Status Executor::PrepareMemory(uint32_t dynamic_shared_bytes) {
  std::vector<uint64_t> shared = kernel_->shared_bytes;
  shared[0] = dynamic_shared_bytes;
  const uint64_t shared_bytes = std::accumulate(shared.begin(), shared.end(), uint64_t{0});
  if (shared_bytes > limits_.shared_bytes) {
    return Internal("invalid launch of kernel ", kernel_->name, ": ", shared_bytes,
                    " bytes of shared memory; the limit is ", limits_.shared_bytes);
  }
  memory_.shared.clear();
  for (size_t slot = 0; slot < shared.size(); ++slot) {
    memory_.shared.emplace_back(kSharedBase + SlotMiddle(slot, kSharedSlotBits), shared[slot]);
  }

  // Without barriers each warp finishes before the next starts, so all can use one set of rows.
  const uint64_t resident = kernel_->has_barrier ? WarpsFor(threads_) : 1;
  const uint64_t row_count = resident * kernel_->row_count;
  const uint64_t local_bytes = resident * kWarpSize * kernel_->local_bytes;
  if (row_count * sizeof(Row) + local_bytes > limits_.memory_bytes) {
    return Unavailable("sim is out of memory for the registers and stacks of ", kernel_->name);
  }
  if (rows_.size() < row_count) rows_.resize(row_count);
  for (uint64_t first = 0; first < row_count; first += kernel_->row_count) {
    for (const auto& [row, bits] : kernel_->literals) rows_[first + row].fill(bits);
  }
  memory_.local_bytes = kernel_->local_bytes;
  local_.assign(local_bytes, 0xFF);
  return absl::OkStatus();
}

Position Executor::PositionOf(int warp, int lane) const {
  Position position = position_;
  const uint32_t thread = warp * kWarpSize + lane;
  const Extent& size = position.block_size;
  position.thread = {thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]};
  position.warp = warp;
  position.lane = lane;
  return position;
}

WarpRunner Executor::StartWarp(int index) {
  const size_t slot = kernel_->has_barrier ? index : 0;
  Row* rows = &rows_[slot * kernel_->row_count];
  const int lanes = std::min(kWarpSize, threads_ - index * kWarpSize);
  for (Position position = PositionOf(index, 0); position.lane < lanes; ++position.lane) {
    for (const auto& [row, read] : kernel_->specials) rows[row][position.lane] = read(position);
    Advance(position.thread, position.block_size);
  }
  return {*kernel_,
          Warp{.rows = rows,
               .local = local_.data() + slot * kWarpSize * kernel_->local_bytes,
               .memory = &memory_,
               .index = static_cast<uint8_t>(index)},
          ~LaneMask{0} >> (kWarpSize - lanes)};
}

absl::Status Executor::RunBlock() {
  Clock& clock = memory_.clock;
  clock.block_start = ++clock.phase;
  for (Region& region : memory_.shared) {
    region.Forget(memory_.trial != nullptr ? memory_.trial->fill : kPoison);
  }

  std::vector<WarpRunner> waiting;
  for (int index = 0; index < WarpsFor(threads_); ++index) {
    WarpRunner runner = StartWarp(reversed() ? WarpsFor(threads_) - 1 - index : index);
    runner.Run(steps_);
    RETURN_IF_ERROR(StatusOf(runner));
    if (runner.at_barrier() != 0) waiting.push_back(std::move(runner));
  }
  while (!waiting.empty()) {
    RETURN_IF_ERROR(PassBarrier(waiting));
    for (WarpRunner& runner : waiting) {
      runner.Run(steps_);
      RETURN_IF_ERROR(StatusOf(runner));
    }
    std::erase_if(waiting, [](const WarpRunner& runner) { return runner.at_barrier() == 0; });
  }
  return absl::OkStatus();
}

// Threads that have exited do not hold up a barrier, as on hardware.
absl::Status Executor::PassBarrier(std::vector<WarpRunner>& warps) {
  const Instruction& barrier = warps[0].InstructionOf(std::countr_zero(warps[0].at_barrier()));
  uint64_t votes = 0;
  for (WarpRunner& runner : warps) {
    ForEachLane(runner.at_barrier(), [&](int lane) {
      votes += runner.warp().rows[barrier.in[0]][lane] & 1;
      if (&runner.InstructionOf(lane) == &barrier) return;
      runner.warp().Fail(
          lane, absl::StrCat("barrier divergence: other threads wait on PTX line ", barrier.line));
    });
    RETURN_IF_ERROR(StatusOf(runner));
  }
  for (WarpRunner& runner : warps) {
    if (barrier.run != nullptr) {
      runner.warp().rows[barrier.in[1]].fill(votes);
      barrier.run(runner.warp(), barrier, runner.at_barrier());
    }
    runner.LeaveBarrier();
  }
  ++memory_.clock.phase;
  return absl::OkStatus();
}

absl::Status Executor::StatusOf(WarpRunner& runner) const {
  const Warp& warp = runner.warp();
  if (warp.failed_lane < 0) return absl::OkStatus();
  // A right kernel on a large tensor gets here too, so it is not blamed.
  if (steps_ < 0) return Unimplemented("sim: ", warp.failure);
  const Instruction& instruction = runner.InstructionOf(warp.failed_lane);
  return Internal(warp.failure, " (kernel ", kernel_->name, ", block ", Show(position_.block),
                  ", thread ", Show(PositionOf(warp.index, warp.failed_lane).thread), ", ",
                  instruction.opcode, " on PTX line ", instruction.line, ")");
}

}  // namespace lockstep::cuda::sim
