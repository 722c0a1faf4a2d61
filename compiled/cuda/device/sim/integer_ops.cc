// Integer arithmetic, logic and bit fields.

#include <algorithm>

#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

__int128 A(Inputs x) { return IntegerValue(x.a, x.mode.type); }
__int128 B(Inputs x) { return IntegerValue(x.b, x.mode.type); }

uint64_t Add(Inputs x) { return x.a + x.b; }
uint64_t Subtract(Inputs x) { return x.a - x.b; }
uint64_t Negate(Inputs x) { return -x.a; }
uint64_t Absolute(Inputs x) { return A(x) < 0 ? -x.a : x.a; }
uint64_t Minimum(Inputs x) { return A(x) < B(x) ? x.a : x.b; }
uint64_t Maximum(Inputs x) { return A(x) > B(x) ? x.a : x.b; }
uint64_t Test(Inputs x) { return (Compare(A(x), B(x)) & x.mode.variant) != 0; }

// `mul` is `mad` with a zero addend.
uint64_t MultiplyLow(Inputs x) { return x.a * x.b + x.c; }
uint64_t MultiplyWide(Inputs x) {
  return Extend(x.a, x.mode.type) * Extend(x.b, x.mode.type) + x.c;
}
uint64_t MultiplyHigh(Inputs x) {
  using Wide = unsigned __int128;
  return (static_cast<Wide>(A(x)) * static_cast<Wide>(B(x)) >> x.mode.type.bits) + x.c;
}
uint64_t Multiply24(Inputs x) {
  const Type narrow = {x.mode.type.kind, 24};
  return Extend(x.a, narrow) * Extend(x.b, narrow) + x.c;
}

// Division by zero does not trap on a GPU, and its result is unspecified.
uint64_t Divide(Inputs x) {
  if (B(x) == 0) return ~uint64_t{0};
  if (B(x) == -1) return -x.a;
  if (x.mode.type.is_signed()) return static_cast<int64_t>(A(x)) / static_cast<int64_t>(B(x));
  return static_cast<uint64_t>(A(x)) / static_cast<uint64_t>(B(x));
}
uint64_t Remainder(Inputs x) { return B(x) == 0 ? ~uint64_t{0} : x.a - Divide(x) * x.b; }

uint64_t And(Inputs x) { return x.a & x.b; }
uint64_t Or(Inputs x) { return x.a | x.b; }
uint64_t Xor(Inputs x) { return x.a ^ x.b; }
uint64_t Not(Inputs x) { return ~x.a; }
uint64_t IsZero(Inputs x) { return A(x) == 0; }

uint64_t TruthTable(Inputs x) {
  uint64_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if ((x.d >> row & 1) == 0) continue;
    result |= (row & 4 ? x.a : ~x.a) & (row & 2 ? x.b : ~x.b) & (row & 1 ? x.c : ~x.c);
  }
  return result;
}

// Shift amounts clamp to the width, where the host's wrap.
uint64_t ShiftLeft(Inputs x) {
  const uint32_t amount = x.b;
  return amount < 64 ? x.a << amount : 0;
}
uint64_t ShiftRight(Inputs x) { return A(x) >> std::min<uint32_t>(x.b, 64); }

enum FunnelFlag { kLeftward = 1, kClamped = 2 };

uint64_t FunnelShift(Inputs x) {
  const uint32_t amount = x.mode.variant & kClamped ? std::min<uint32_t>(x.c, 32) : x.c & 31;
  const uint64_t both = x.b << 32 | ZeroExtend(x.a, 32);
  return x.mode.variant & kLeftward ? both << amount >> 32 : both >> amount;
}

uint64_t CountOnes(Inputs x) { return std::popcount(ZeroExtend(x.a, x.mode.type.bits)); }
uint64_t CountLeadingZeros(Inputs x) {
  return x.mode.type.bits - std::bit_width(ZeroExtend(x.a, x.mode.type.bits));
}

uint64_t ReverseBits(Inputs x) {
  uint64_t reversed = 0;
  for (int bit = 0; bit < x.mode.type.bits; ++bit) reversed = reversed << 1 | (x.a >> bit & 1);
  return reversed;
}

uint64_t FindLeadingBit(Inputs x) {
  const int position = std::bit_width(static_cast<uint64_t>(A(x) < 0 ? ~A(x) : A(x))) - 1;
  const bool as_shift = x.mode.variant != 0;
  return as_shift && position >= 0 ? x.mode.type.bits - 1 - position : position;
}

uint64_t ExtractField(Inputs x) {
  const int length = std::min<int>(x.c & 0xFF, 64);
  if (length == 0) return 0;
  const uint64_t shifted = A(x) >> std::min<int>(x.b & 0xFF, 64);
  return Extend(shifted, {x.mode.type.kind, static_cast<uint8_t>(length)});
}

uint64_t InsertField(Inputs x) {
  const int position = x.c & 0xFF;
  const int length = std::min<int>(x.d & 0xFF, 64);
  if (length == 0 || position >= 64) return x.b;
  const uint64_t field = ZeroExtend(~uint64_t{0}, length) << position;
  return (x.b & ~field) | (x.a << position & field);
}

uint64_t PermuteBytes(Inputs x) {
  const uint64_t pool = x.b << 32 | ZeroExtend(x.a, 32);
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const int selector = x.c >> (4 * i) & 0xF;
    const auto byte = static_cast<int8_t>(pool >> (8 * (selector & 7)));
    result |= ZeroExtend(selector & 8 ? byte >> 7 : byte, 8) << (8 * i);
  }
  return result;
}

// The dot product of four bytes, added to c.
uint64_t DotBytes(Inputs x) {
  uint64_t sum = x.c;
  for (int shift = 0; shift < 32; shift += 8) {
    sum +=
        Extend(x.a >> shift, {x.mode.type.kind, 8}) * Extend(x.b >> shift, {x.mode.source.kind, 8});
  }
  return sum;
}

enum CarryFlag { kCarryIn = 1, kCarryOut = 2, kBorrow = 4 };

void AddWithCarry(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const int bits = instruction.mode.type.bits;
  const int flags = instruction.mode.variant;
  Row& carry = warp.rows[kCarryRow];
  ForEachLane(lanes, [&](int lane) {
    const __int128 a = ZeroExtend(warp.rows[instruction.in[0]][lane], bits);
    __int128 b = ZeroExtend(warp.rows[instruction.in[1]][lane], bits);
    if (flags & kCarryIn) b += carry[lane] & 1;
    const __int128 result = flags & kBorrow ? a - b : a + b;
    warp.rows[instruction.out[0]][lane] = result;
    if (flags & kCarryOut) carry[lane] = result >> bits != 0;
  });
}

template <auto kFunction, int kSources>
void Simple(Decoder& decoder) {
  decoder.TakeIntegerType();
  decoder.Compute(Lanewise<kFunction>, kSources);
}

// The opcodes that consume a carry end in c.
int TakeCarryFlags(Decoder& decoder) {
  return (decoder.name().back() == 'c' ? kCarryIn : 0) | (decoder.Take("cc") ? kCarryOut : 0);
}

template <auto kFunction>
void DecodeExtremum(Decoder& decoder) {
  decoder.TakeTypeOrPair();
  decoder.Compute(Lanewise<kFunction>, 2);
}

template <bool kSubtract>
void DecodeAdd(Decoder& decoder) {
  decoder.TakeTypeOrPair();
  const int flags = TakeCarryFlags(decoder);
  decoder.mode().variant = flags | (kSubtract ? kBorrow : 0);
  const Handler plain = kSubtract ? Lanewise<Subtract> : Lanewise<Add>;
  decoder.Compute(flags == 0 ? plain : AddWithCarry, 2);
}

template <int kSources>
void DecodeMultiply(Decoder& decoder) {
  constexpr std::array<Handler, 3> kHandlers = {Lanewise<MultiplyLow>, Lanewise<MultiplyHigh>,
                                                Lanewise<MultiplyWide>};
  decoder.TakeIntegerType();
  const int part = decoder.TakeOneOf({"lo", "hi", "wide"});
  if (part < 0) return decoder.Reject("it needs .lo, .hi or .wide");
  decoder.Compute(kHandlers[part], kSources);
  const int flags = TakeCarryFlags(decoder);
  if (flags == 0) return;

  Instruction& sum = decoder.instruction();
  Instruction& product = decoder.EmitBefore(sum.run);
  product.mode = sum.mode;
  product.in = {sum.in[0], sum.in[1]};
  product.out[0] = decoder.symbols().NewRow();
  sum.run = AddWithCarry;
  sum.in = {product.out[0], sum.in[2]};
  sum.mode.variant = flags;
}

template <int kSources>
void DecodeMultiply24(Decoder& decoder) {
  if (!decoder.Take("lo")) decoder.Reject("it needs .lo");
  Simple<Multiply24, kSources>(decoder);
}

void DecodeDotBytes(Decoder& decoder) {
  const Type first = decoder.TakeIntegerType();
  decoder.TakeIntegerType();
  decoder.mode().type = first;
  decoder.Compute(Lanewise<DotBytes>, 3);
}

void DecodeFunnelShift(Decoder& decoder) {
  const int leftward = decoder.TakeOneOf({"r", "l"});
  const int clamped = decoder.TakeOneOf({"wrap", "clamp"});
  if (leftward < 0 || clamped < 0) return decoder.Reject("it needs a direction and a mode");
  decoder.mode().variant = leftward * kLeftward | clamped * kClamped;
  Simple<FunnelShift, 3>(decoder);
}

void DecodeFindLeadingBit(Decoder& decoder) {
  decoder.mode().variant = decoder.Take("shiftamt");
  Simple<FindLeadingBit, 1>(decoder);
}

void DecodeTest(Decoder& decoder) {
  TakeComparison(decoder);
  Simple<Test, 2>(decoder);
}

constexpr Opcode kOpcodes[] = {
    {"add", DecodeAdd<false>},         {"addc", DecodeAdd<false>},
    {"sub", DecodeAdd<true>},          {"subc", DecodeAdd<true>},
    {"mul", DecodeMultiply<2>},        {"mad", DecodeMultiply<3>},
    {"madc", DecodeMultiply<3>},       {"setp", DecodeTest},
    {"and", Simple<And, 2>},           {"or", Simple<Or, 2>},
    {"xor", Simple<Xor, 2>},           {"not", Simple<Not, 1>},
    {"shl", Simple<ShiftLeft, 2>},     {"shr", Simple<ShiftRight, 2>},
    {"div", Simple<Divide, 2>},        {"rem", Simple<Remainder, 2>},
    {"neg", Simple<Negate, 1>},        {"abs", Simple<Absolute, 1>},
    {"min", DecodeExtremum<Minimum>},  {"max", DecodeExtremum<Maximum>},
    {"mul24", DecodeMultiply24<2>},    {"mad24", DecodeMultiply24<3>},
    {"dp4a", DecodeDotBytes},          {"cnot", Simple<IsZero, 1>},
    {"lop3", Simple<TruthTable, 4>},   {"shf", DecodeFunnelShift},
    {"popc", Simple<CountOnes, 1>},    {"clz", Simple<CountLeadingZeros, 1>},
    {"brev", Simple<ReverseBits, 1>},  {"bfind", DecodeFindLeadingBit},
    {"bfe", Simple<ExtractField, 3>},  {"bfi", Simple<InsertField, 4>},
    {"prmt", Simple<PermuteBytes, 3>},
};

}  // namespace

std::span<const Opcode> IntegerOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
