#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "compiled/cuda/device/sim/memory.h"
#include "compiled/cuda/device/sim/numbers.h"
#include "compiled/cuda/device/sim/ptx.h"

// A kernel decoded for execution. Each instruction runs for all active lanes of a warp at once,
// which spreads the cost of dispatch over up to 32 threads.
namespace lockstep::cuda::sim {

inline constexpr int kWarpSize = 32;
using LaneMask = uint32_t;

// One register of all lanes. Literals and special registers have rows too, so that every operand
// is read in the same way.
using Row = std::array<uint64_t, kWarpSize>;
using RowId = uint32_t;
inline constexpr RowId kZeroRow = 0;
inline constexpr RowId kDiscardRow = 1;
inline constexpr RowId kCarryRow = 2;
inline constexpr RowId kFixedRows = 3;

template <typename Body>
void ForEachLane(LaneMask lanes, Body body) {
  for (; lanes != 0; lanes &= lanes - 1) body(std::countr_zero(lanes));
}

// A launch that notes its first race and its first uninitialised read, and goes on. Whether they
// matter is for another launch, under other conditions, to show.
struct Trial {
  bool reversed = false;    // Blocks, and the warps of each, run from the last to the first.
  uint32_t fill = kPoison;  // Of uninitialised shared memory.
  std::string race;
  std::string uninitialized_read;
};

// The memory that a block's threads can reach.
struct BlockMemory {
  GlobalMemory* global = nullptr;
  std::vector<Region> shared;
  std::vector<uint8_t> parameters;
  uint64_t local_bytes = 0;  // For each thread.
  Clock clock;
  Trial* trial = nullptr;
};

// What a `cp.async` has read, and has yet to write.
struct PendingCopy {
  int lane;
  uint32_t group;
  uint64_t address;
  uint32_t word;
};

// What an instruction may read and change.
struct Warp {
  void Fail(int lane, std::string message) {
    if (failed_lane >= 0) return;
    failed_lane = lane;
    failure = std::move(message);
  }

  Row* rows = nullptr;
  uint8_t* local = nullptr;
  BlockMemory* memory = nullptr;
  uint8_t index = 0;
  uint16_t sync_count = 0;
  std::vector<PendingCopy> copies;
  std::array<uint32_t, kWarpSize> committed_groups = {};
  int failed_lane = -1;
  std::string failure;
};

// An instruction's modifiers.
struct Mode {
  Type type;
  Type source;  // Differs from `type` only in conversions.
  Space space = Space::kGeneric;
  Rounding rounding = Rounding::kNearest;
  bool flush = false;
  bool saturate = false;
  uint8_t count = 1;    // Of vector elements.
  uint8_t variant = 0;  // Its meaning is up to the opcode.
};

enum class Flow : uint8_t {
  kNext,
  kBranch,    // To `immediate`.
  kIndirect,  // To each lane's value of in[0].
  kExit,
  kBarrier,   // With a `run`, that then gets the number of threads whose in[0] is set, in in[1].
  kWarpSync,  // Runs once all lanes named by in[0] have arrived.
};

struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, LaneMask);

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::kNext;
  bool guard_negated = false;
  RowId guard = kZeroRow;  // kZeroRow if it has none.
  Mode mode;
  std::array<RowId, 4> out = {kDiscardRow, kDiscardRow, kDiscardRow, kDiscardRow};
  std::array<RowId, 5> in = {};
  std::vector<RowId> fragments;  // The operands of a matrix product, which has too many for those.
  uint64_t immediate = 0;
  bool reads_memory = false;  // Other than a parameter.
  bool scatters = false;      // A store to global memory, at an address that depends on data.
  uint8_t address_bits = 64;
  Handler rounded = nullptr;  // What `run` calls after setting the host's rounding mode.
  int line = 0;
  absl::string_view opcode;
};

// The handler of an instruction that computes `kFunction(mode, a, b, c, d)` in each lane.
template <auto kFunction>
void Lanewise(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Mode mode = instruction.mode;
  Row& out = warp.rows[instruction.out[0]];
  const Row& a = warp.rows[instruction.in[0]];
  const Row& b = warp.rows[instruction.in[1]];
  const Row& c = warp.rows[instruction.in[2]];
  const Row& d = warp.rows[instruction.in[3]];
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    out[lane] = kFunction({mode, a[lane], b[lane], c[lane], d[lane]});
  }
}

// One lane's view of such an instruction.
struct Inputs {
  const Mode& mode;
  uint64_t a, b, c, d;
};

// Where a thread is in its launch. Each array is x, y, z.
struct Position {
  std::array<uint32_t, 3> thread, block_size, block, grid_size;
  uint32_t lane, warp;
};
using SpecialRegister = uint32_t (*)(const Position&);

struct Parameter {
  uint64_t offset;
  uint64_t bytes;
};

// With all the functions it calls. Without recursion, each has fixed rows and local memory.
struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  uint32_t entry = 0;
  bool has_barrier = false;
  bool waits_for_blocks = false;  // It may, since it has an acquiring or volatile access.
  uint64_t max_threads = 0;
  uint64_t required_threads = 0;

  RowId row_count = kFixedRows;
  std::vector<std::pair<RowId, uint64_t>> literals = {{kZeroRow, 0}};
  std::vector<std::pair<RowId, SpecialRegister>> specials;

  std::vector<Parameter> parameters;
  uint64_t parameter_bytes = 0;
  uint64_t local_bytes = 0;
  std::vector<uint64_t> shared_bytes = {0};  // By slot; slot 0 is the dynamic allocation.
};

}  // namespace lockstep::cuda::sim
