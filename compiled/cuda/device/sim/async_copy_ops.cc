// `cp.async`. A copy spoils its destination when it is issued, and lands only when it is waited
// for. So a kernel goes wrong here if it could at any speed of the copy.

#include "compiled/cuda/device/sim/access.h"
#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

constexpr Type kWord = {Type::kBits, 32};

// From in[0] to in[1]. Only the first in[2] bytes are read, and the rest is zero.
void IssueCopy(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const uint32_t size = instruction.mode.count * kWord.bytes();
  Access source(warp, instruction, false);
  Access destination(warp, instruction, false);
  ForEachLane(lanes, [&](int lane) {
    const uint32_t wanted = warp.rows[instruction.in[2]][lane];
    if (wanted > size) return warp.Fail(lane, "the source is larger than the copy");
    const uint64_t from = wanted == 0 ? 0 : source.Address(lane);
    const uint64_t to = warp.rows[instruction.in[1]][lane];
    if (to % size != 0) return destination.FailMisaligned(lane, size);
    for (uint32_t offset = 0; offset < size; offset += kWord.bytes()) {
      uint32_t word = 0;
      if (offset + kWord.bytes() <= wanted) {
        word = source.Read<uint32_t>(lane, from + offset);
      } else {
        for (uint32_t byte = offset; byte < wanted; ++byte) {
          word |= uint32_t{source.Read<uint8_t>(lane, from + byte)} << (byte % 4 * 8);
        }
      }
      destination.Write(lane, to + offset, kPoison);
      warp.copies.push_back({lane, warp.committed_groups[lane], to + offset, word});
    }
  });
}

void CommitGroup(Warp& warp, const Instruction&, LaneMask lanes) {
  ForEachLane(lanes, [&](int lane) { ++warp.committed_groups[lane]; });
}

// Leaves the in[0] newest groups pending.
void WaitForGroups(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const uint64_t pending = warp.rows[instruction.in[0]][0];
  const auto lands = [&](const PendingCopy& copy) {
    return (lanes >> copy.lane & 1) != 0 && copy.group + pending < warp.committed_groups[copy.lane];
  };
  Access access(warp, instruction, false);
  for (const PendingCopy& copy : warp.copies) {
    if (lands(copy)) access.Write(copy.lane, copy.address, copy.word);
  }
  std::erase_if(warp.copies, lands);
}

void DecodeIssue(Decoder& decoder) {
  const size_t operands = decoder.statement().operands.size() - TakeCacheHints(decoder);
  if (decoder.TakeOneOf({"shared", "shared::cta"}) < 0 || !decoder.Take("global") ||
      (operands != 3 && operands != 4)) {
    return decoder.Reject("it must copy from .global to .shared");
  }
  const uint64_t size =
      LiteralBits(decoder.OperandAt(2, Operand::kPlain).terms[0], kWord).value_or(0);
  if (size != 4 && size != 8 && size != 16) return decoder.Reject("it must copy 4, 8 or 16 bytes");
  const Term& wanted = decoder.OperandAt(operands - 1, Operand::kPlain).terms[0];
  const std::optional<Symbol> symbol =
      decoder.symbols().Find(wanted.text, decoder.statement().scope);
  if (symbol && symbol->variable != nullptr && symbol->variable->type.kind == Type::kPredicate) {
    return decoder.Reject("it needs a source size, not a predicate");
  }
  Instruction& instruction = decoder.instruction();
  instruction.run = IssueCopy;
  instruction.mode = {.type = kWord, .count = static_cast<uint8_t>(size / kWord.bytes())};
  instruction.in[1] = decoder.AddressInRow(0);
  instruction.in[2] = decoder.Source(wanted, kWord);
  decoder.BindAddress(1);
}

void DecodeCopy(Decoder& decoder) {
  if (!decoder.Take("async") || decoder.Take("bulk")) {
    return decoder.Reject("bulk and tensor copies are not modelled");
  }
  Instruction& instruction = decoder.instruction();
  instruction.run = WaitForGroups;
  instruction.mode.type = kWord;
  if (decoder.Take("commit_group")) {
    instruction.run = CommitGroup;
  } else if (decoder.Take("wait_all")) {
    decoder.EmitBefore(CommitGroup);
  } else if (decoder.Take("wait_group")) {
    instruction.in[0] = decoder.Source(0, kWord);
  } else {
    DecodeIssue(decoder);
  }
}

constexpr Opcode kOpcodes[] = {{"cp", DecodeCopy}};

}  // namespace

std::span<const Opcode> AsyncCopyOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
