// Barriers, shuffles and votes. The executor gathers the lanes; these handlers exchange the data.

#include <algorithm>

#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

enum ShuffleMode { kUp, kDown, kButterfly, kIndex };

// `control` holds the segment mask in bits 8 to 12, and the bound within a segment in bits 0 to 4.
std::optional<int> SourceLane(int mode, int lane, int operand, uint64_t control) {
  const int segment = control >> 8 & 31;
  const int first = lane & segment;
  const int bound = first | (control & 31 & ~segment);
  const std::array sources = {lane - operand, lane + operand, lane ^ operand,
                              first | (operand & ~segment)};
  const int source = sources[mode];
  if (mode == kUp ? source >= bound : source <= bound) return source;
  return std::nullopt;
}

void Shuffle(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Row values = warp.rows[instruction.in[1]];  // A copy, as it may be the destination too.
  ForEachLane(lanes, [&](int lane) {
    const std::optional<int> in_range =
        SourceLane(instruction.mode.variant, lane, warp.rows[instruction.in[2]][lane] & 31,
                   warp.rows[instruction.in[3]][lane]);
    const int source = in_range.value_or(lane);
    if ((lanes >> source & 1) == 0) {
      warp.Fail(lane, absl::StrCat("shuffle from inactive lane ", source));
    }
    warp.rows[instruction.out[0]][lane] = values[source];
    warp.rows[instruction.out[1]][lane] = in_range.has_value();
  });
}

void Vote(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  LaneMask ayes = 0;
  ForEachLane(lanes, [&](int lane) { ayes |= (warp.rows[instruction.in[1]][lane] & 1) << lane; });
  const std::array<uint64_t, 4> results = {ayes == lanes, ayes != 0, ayes == 0 || ayes == lanes,
                                           ayes};
  ForEachLane(lanes, [&](int lane) {
    warp.rows[instruction.out[0]][lane] = results[instruction.mode.variant];
  });
}

void Reduce(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto value = [&](int lane) -> int64_t {
    return Extend(warp.rows[instruction.in[1]][lane], instruction.mode.type);
  };
  int64_t total = value(std::countr_zero(lanes));
  ForEachLane(lanes & (lanes - 1), [&](int lane) {
    const int64_t next = value(lane);
    const std::array totals = {total + next, std::min(total, next), std::max(total, next),
                               total & next, total | next,          total ^ next};
    total = totals[instruction.mode.variant];
  });
  ForEachLane(lanes, [&](int lane) { warp.rows[instruction.out[0]][lane] = total; });
}

void Elect(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const int leader = std::countr_zero(lanes);
  ForEachLane(lanes, [&](int lane) {
    warp.rows[instruction.out[0]][lane] = leader;
    warp.rows[instruction.out[1]][lane] = lane == leader;
  });
}

void ActiveMask(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  ForEachLane(lanes, [&](int lane) { warp.rows[instruction.out[0]][lane] = lanes; });
}

void SyncWarp(Warp& warp, const Instruction&, LaneMask) { ++warp.sync_count; }

uint64_t Count(Inputs x) { return x.b; }
uint64_t Any(Inputs x) { return x.b != 0; }
uint64_t None(Inputs x) { return x.b == 0; }

// The member mask is the last operand.
void GatherLanes(Decoder& decoder, Handler handler, size_t operands) {
  if (!decoder.Take("sync")) decoder.Reject("it needs .sync");
  decoder.ExpectOperands(operands);
  Instruction& instruction = decoder.instruction();
  instruction.run = handler;
  instruction.flow = Flow::kWarpSync;
  instruction.in[0] = decoder.Source(operands - 1, kUnsigned32);
}

void DecodeShuffle(Decoder& decoder) {
  const int mode = decoder.TakeOneOf({"up", "down", "bfly", "idx"});
  if (mode < 0 || decoder.statement().operands.empty()) return decoder.Reject("it has no mode");
  const Type type = decoder.TakeType();
  GatherLanes(decoder, Shuffle, 5);
  Instruction& instruction = decoder.instruction();
  instruction.mode.variant = mode;
  if (const Operand& results = decoder.statement().operands[0]; results.form == Operand::kPair) {
    for (int i : {0, 1}) instruction.out[i] = decoder.Destination(results.terms[i]);
  } else {
    instruction.out[0] = decoder.Destination(0);
  }
  for (int i : {1, 2, 3}) instruction.in[i] = decoder.Source(i, type);
}

void DecodeVote(Decoder& decoder) {
  const int mode = decoder.TakeOneOf({"all", "any", "uni", "ballot"});
  if (mode < 0) return decoder.Reject("it has no mode");
  decoder.TakeType();
  GatherLanes(decoder, Vote, 3);
  decoder.mode().variant = mode;
  decoder.instruction().out[0] = decoder.Destination(0);
  decoder.instruction().in[1] = decoder.Source(1, kPredicateType);
}

void DecodeReduce(Decoder& decoder) {
  const int operation = decoder.TakeOneOf({"add", "min", "max", "and", "or", "xor"});
  const Type type = decoder.TakeIntegerType();
  if (operation < 0 || type.bits != 32) return decoder.Reject("it has no known operation");
  GatherLanes(decoder, Reduce, 3);
  decoder.mode().variant = operation;
  decoder.instruction().out[0] = decoder.Destination(0);
  decoder.instruction().in[1] = decoder.Source(1, type);
}

void DecodeElect(Decoder& decoder) {
  GatherLanes(decoder, Elect, 2);
  const Operand& results = decoder.OperandAt(0, Operand::kPair);
  for (int i : {0, 1}) decoder.instruction().out[i] = decoder.Destination(results.terms[i]);
}

void DecodeReducingBarrier(Decoder& decoder) {
  constexpr std::array<Handler, 3> kHandlers = {Lanewise<Count>, Lanewise<Any>, Lanewise<None>};
  const int operation = decoder.TakeOneOf({"popc", "or", "and"});
  if (operation < 0) return decoder.Reject("it has no known operation");
  decoder.TakeType();
  decoder.ExpectOperands(3);
  Term vote = decoder.OperandAt(2, Operand::kPlain).terms[0];
  // All are true when none is false.
  if (kHandlers[operation] == Lanewise<None>) vote.prefix = vote.prefix == '!' ? 0 : '!';
  Instruction& instruction = decoder.instruction();
  instruction.run = kHandlers[operation];
  instruction.out[0] = decoder.Destination(0);
  instruction.in[0] = decoder.Source(vote, kPredicateType);
  instruction.in[1] = decoder.symbols().NewRow();
}

void DecodeBarrier(Decoder& decoder) {
  if (decoder.Take("warp")) return GatherLanes(decoder, SyncWarp, 1);
  decoder.TakeAll({"cta", "aligned"});
  decoder.instruction().flow = Flow::kBarrier;
  const bool reduces = decoder.Take("red");
  if (decoder.Source(reduces ? 1 : 0, kUnsigned32) != kZeroRow) {
    decoder.Reject("only barrier 0 is modelled");
  }
  if (reduces) return DecodeReducingBarrier(decoder);
  if (!decoder.Take("sync")) decoder.Reject("it needs .sync or .red");
  decoder.ExpectOperands(1);
}

void DecodeActiveMask(Decoder& decoder) {
  decoder.TakeType();
  decoder.Compute(ActiveMask, 0);
}

// Every write is visible at once, so a fence has nothing to do.
void DecodeFence(Decoder& decoder) {
  decoder.TakeAll({"sc", "acq_rel", "cta", "gl", "gpu", "sys", "proxy", "async", "shared::cta"});
  decoder.instruction().run = Nothing;
}

// Launches never overlap.
void DecodeGridDependency(Decoder& decoder) {
  decoder.TakeOneOf({"wait", "launch_dependents"});
  decoder.instruction().run = Nothing;
}

constexpr Opcode kOpcodes[] = {
    {"shfl", DecodeShuffle},          {"bar", DecodeBarrier},
    {"barrier", DecodeBarrier},       {"vote", DecodeVote},
    {"membar", DecodeFence},          {"fence", DecodeFence},
    {"activemask", DecodeActiveMask}, {"redux", DecodeReduce},
    {"elect", DecodeElect},           {"griddepcontrol", DecodeGridDependency},
};

}  // namespace

std::span<const Opcode> SyncOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
