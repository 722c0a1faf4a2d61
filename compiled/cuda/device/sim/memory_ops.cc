// Loads, stores and atomics.

#include <algorithm>

#include "compiled/cuda/device/sim/access.h"
#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

template <typename Element>
struct Load {
  static void Run(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const Mode mode = instruction.mode;
    Access access(warp, instruction, mode.variant != 0);
    ForEachLane(lanes, [&](int lane) {
      const uint64_t address = access.Address(lane);
      for (int i = 0; i < mode.count; ++i) {
        warp.rows[instruction.out[i]][lane] =
            Extend(access.Read<Element>(lane, address + i * sizeof(Element)), mode.type);
      }
    });
  }
};

// A kernel parameter is the same in every lane.
template <typename Element>
struct LoadUniform {
  static void Run(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const int first = std::countr_zero(lanes);
    Load<Element>::Run(warp, instruction, LaneMask{1} << first);
    Row& out = warp.rows[instruction.out[0]];
    ForEachLane(lanes, [&, value = out[first]](int lane) { out[lane] = value; });
  }
};

template <typename Element>
struct Store {
  static void Run(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    const Mode mode = instruction.mode;
    Access access(warp, instruction, mode.variant != 0);
    ForEachLane(lanes, [&](int lane) {
      const uint64_t address = access.Address(lane);
      for (int i = 0; i < mode.count; ++i) {
        access.Write<Element>(lane, address + i * sizeof(Element),
                              warp.rows[instruction.in[1 + i]][lane]);
      }
    });
  }
};

enum AtomicOperation {
  kAdd,
  kMin,
  kMax,
  kAnd,
  kOr,
  kXor,
  kExchange,
  kSwapIf,
  kIncrement,
  kDecrement
};

uint64_t AddFloats(uint64_t old, uint64_t b, Type type, bool flush) {
  if (type.packed == 2) {
    const auto add = [&](int shift) {
      return FloatBits(FloatValue(old >> shift, type) + FloatValue(b >> shift, type), type)
             << shift;
    };
    return add(0) | add(16);
  }
  if (flush) {
    return FlushSubnormal32(Bits(Float32(FlushSubnormal32(old)) + Float32(FlushSubnormal32(b))));
  }
  return FloatBits(FloatValue(old, type) + FloatValue(b, type), type);
}

uint64_t Updated(const Mode& mode, Space space, uint64_t old, uint64_t b, uint64_t c) {
  const Type type = mode.type;
  const Ordering order = Compare(IntegerValue(old, type), IntegerValue(b, type));
  switch (static_cast<AtomicOperation>(mode.variant)) {
    case kAdd:
      if (!type.is_float()) return old + b;
      // Only the fp32 adder of global memory flushes subnormals.
      return AddFloats(old, b, type, type.bits == 32 && space == Space::kGlobal);
    case kMin:
      return order == kLess ? old : b;
    case kMax:
      return order == kGreater ? old : b;
    case kAnd:
      return old & b;
    case kOr:
      return old | b;
    case kXor:
      return old ^ b;
    case kExchange:
      return b;
    case kSwapIf:
      return order == kEqual ? c : old;
    case kIncrement:
      return order == kLess ? old + 1 : 0;
    case kDecrement:
      return old == 0 || order == kGreater ? b : old - 1;
  }
  return old;
}

template <typename Element>
struct Atomic {
  static void Run(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Access access(warp, instruction, true);
    ForEachLane(lanes, [&](int lane) {
      const uint64_t address = access.Address(lane);
      const uint64_t old = access.Read<Element>(lane, address);
      access.Write<Element>(
          lane, address,
          Updated(instruction.mode, SpaceOf(address), old, warp.rows[instruction.in[1]][lane],
                  warp.rows[instruction.in[2]][lane]));
      access.LeaveOrderFree(address, sizeof(Element));
      warp.rows[instruction.out[0]][lane] = old;
    });
  }
};

void CheckAlignment(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Access access(warp, instruction, true);
  ForEachLane(lanes, [&](int lane) { access.Address(lane); });
}

template <template <typename> class Operation>
void UseWidth(Decoder& decoder) {
  constexpr std::array<Handler, 4> kHandlers = {Operation<uint8_t>::Run, Operation<uint16_t>::Run,
                                                Operation<uint32_t>::Run, Operation<uint64_t>::Run};
  const unsigned bytes = decoder.mode().type.bytes();
  if (bytes == 0) return decoder.Reject("predicates have no place in memory");
  decoder.instruction().run = kHandlers[std::countr_zero(bytes)];
}

// Returns whether the access is ordered by the memory model. Warps run one at a time, so the
// orders themselves always hold.
bool TakeMemoryModifiers(Decoder& decoder) {
  decoder.TakeSpace();
  decoder.TakeTypeOrPair();
  decoder.TakeOneOf({"cta", "gpu", "sys"});
  const bool may_wait = decoder.TakeOneOf({"volatile", "acquire", "acq_rel"}) >= 0;
  if (may_wait) decoder.symbols().kernel().waits_for_blocks = true;
  return may_wait || decoder.TakeOneOf({"relaxed", "release"}) >= 0;
}

// Takes what loads and stores have in common, and returns the terms that hold the data.
std::span<const Term> TakeTransfer(Decoder& decoder, size_t data_operand) {
  decoder.ExpectOperands(2 + TakeCacheHints(decoder));
  Mode& mode = decoder.mode();
  mode.variant = TakeMemoryModifiers(decoder);
  decoder.Take("weak");
  mode.count = 1 << (1 + decoder.TakeOneOf({"v2", "v4"}));
  return decoder.Vector(data_operand, mode.count);
}

void DecodeLoad(Decoder& decoder) {
  const std::span<const Term> terms = TakeTransfer(decoder, 0);
  for (size_t i = 0; i < terms.size(); ++i) {
    decoder.instruction().out[i] = decoder.Destination(terms[i]);
  }
  const std::optional<uint64_t> address = decoder.BindAddress(1);
  if (address && SpaceOf(*address) == Space::kParameter && terms.size() == 1) {
    return UseWidth<LoadUniform>(decoder);
  }
  decoder.instruction().reads_memory = true;
  UseWidth<Load>(decoder);
}

void DecodeStore(Decoder& decoder) {
  const std::span<const Term> terms = TakeTransfer(decoder, 1);
  for (size_t i = 0; i < terms.size(); ++i) {
    decoder.instruction().in[1 + i] = decoder.Source(terms[i], decoder.mode().type);
  }
  decoder.BindAddress(0);
  UseWidth<Store>(decoder);
}

// Each element of a vector is an atomic of its own.
void EmitAtomics(Decoder& decoder, int count, int destinations) {
  Instruction& whole = decoder.instruction();
  Instruction element = whole;
  whole.run = CheckAlignment;
  whole.mode.count = count;
  const std::span<const Term> values = decoder.Vector(destinations + 1, count);
  const std::span<const Term> olds = decoder.Vector(destinations == 1 ? 0 : 1, count);
  for (size_t i = 0; i < std::min(values.size(), olds.size()); ++i) {
    element.in[1] = decoder.Source(values[i], element.mode.type);
    if (destinations == 1) element.out[0] = decoder.Destination(olds[i]);
    decoder.EmitBefore(nullptr) = element;
    element.immediate += element.mode.type.bytes();
  }
}

// `red` is `atom` without a destination.
template <int kDestinations>
void DecodeAtomic(Decoder& decoder) {
  TakeMemoryModifiers(decoder);
  Instruction& instruction = decoder.instruction();
  const Type type = instruction.mode.type;
  if (type.bits == 16) decoder.Take("noftz");
  const int operation =
      decoder.TakeOneOf({"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"});
  if (operation < 0 || (type.is_float() && operation != kAdd)) {
    return decoder.Reject("it has no known operation");
  }
  instruction.mode.variant = operation;
  const int sources = operation == kSwapIf ? 2 : 1;
  decoder.ExpectOperands(kDestinations + 1 + sources + TakeCacheHints(decoder));
  decoder.BindAddress(kDestinations);
  instruction.reads_memory = true;
  UseWidth<Atomic>(decoder);
  if (const int vector = decoder.TakeOneOf({"v2", "v4", "v8"}); vector >= 0) {
    if (!type.is_float()) return decoder.Reject("a vector needs a float type");
    return EmitAtomics(decoder, 2 << vector, kDestinations);
  }
  for (const Term& old : kDestinations == 1 ? decoder.Vector(0, 1) : std::span<const Term>()) {
    instruction.out[0] = decoder.Destination(old);
  }
  for (int i = 1; i <= sources; ++i) {
    for (const Term& value : decoder.Vector(kDestinations + i, 1)) {
      instruction.in[i] = decoder.Source(value, type);
    }
  }
}

// Its result is only ever a cache hint.
void DecodeCachePolicy(Decoder& decoder) {
  decoder.TakeAll({"fractional", "b64"});
  TakeCacheHints(decoder);
  decoder.instruction().run = Nothing;
}

constexpr Opcode kOpcodes[] = {
    {"ld", DecodeLoad},        {"st", DecodeStore},      {"ldu", DecodeLoad},
    {"atom", DecodeAtomic<1>}, {"red", DecodeAtomic<0>}, {"createpolicy", DecodeCachePolicy},
};

}  // namespace

std::span<const Opcode> MemoryOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
