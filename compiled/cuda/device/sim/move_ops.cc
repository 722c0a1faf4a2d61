// Moves, selections and conversions between registers.

#include <algorithm>
#include <cmath>

#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

uint64_t Move(Inputs x) { return x.a; }
uint64_t Select(Inputs x) { return x.c & 1 ? x.a : x.b; }
uint64_t IsInSpace(Inputs x) { return SpaceOf(x.a) == x.mode.space; }

uint64_t Pack(Inputs x) {
  const int width = x.mode.type.bits / x.mode.count;
  const std::array parts = {x.a, x.b, x.c, x.d};
  uint64_t packed = 0;
  for (int i = 0; i < x.mode.count; ++i) packed |= ZeroExtend(parts[i], width) << (i * width);
  return packed;
}

void Unpack(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const int width = instruction.mode.type.bits / instruction.mode.count;
  ForEachLane(lanes, [&](int lane) {
    const uint64_t packed = warp.rows[instruction.in[0]][lane];
    for (int i = 0; i < instruction.mode.count; ++i) {
      warp.rows[instruction.out[i]][lane] = packed >> (i * width);
    }
  });
}

uint64_t Saturate(__int128 value, Type type) {
  const __int128 limit = __int128{1} << (type.bits - type.is_signed());
  return std::clamp<__int128>(value, type.is_signed() ? -limit : 0, limit - 1);
}

uint64_t IntegerToInteger(Inputs x) {
  if (x.mode.saturate) return Saturate(IntegerValue(x.a, x.mode.source), x.mode.type);
  return Extend(Extend(x.a, x.mode.source), x.mode.type);
}

uint64_t IntegerToFloat(Inputs x) {
  const __int128 value = IntegerValue(x.a, x.mode.source);
  const bool negative = value < 0;
  uint64_t magnitude = negative ? -value : value;
  if (x.mode.type.bits == 64) {
    // The host's unsigned conversion gives -0 when rounding down.
    return Bits(value <= INT64_MAX ? static_cast<double>(static_cast<int64_t>(value))
                                   : static_cast<double>(magnitude));
  }
  // Fold the bits that fp64 cannot hold into one, so that only the last step rounds.
  if (magnitude >> 53 != 0 && (magnitude & 0x7FF) != 0) magnitude = (magnitude & ~0x7FFULL) | 0x800;
  const double exact = magnitude == 0 ? 0.0 : static_cast<double>(magnitude);
  return FloatBits(negative ? -exact : exact, x.mode.type, x.mode.rounding);
}

// The variant is 0 to keep the fraction, else one more than the direction in which to drop it.
double FloatSource(Inputs x) {
  const bool flush = x.mode.flush && x.mode.source.bits == 32;
  const double value = FloatValue(flush ? FlushSubnormal32(x.a) : x.a, x.mode.source);
  if (x.mode.variant == 0) return value;
  switch (static_cast<Rounding>(x.mode.variant - 1)) {
    case Rounding::kNearest:
      return std::nearbyint(value);
    case Rounding::kZero:
      return std::trunc(value);
    case Rounding::kDown:
      return std::floor(value);
    case Rounding::kUp:
      return std::ceil(value);
  }
  return value;
}

// Out-of-range values saturate, where the host's conversion is undefined.
uint64_t FloatToInteger(Inputs x) {
  const double value = FloatSource(x);
  const Type type = x.mode.type;
  if (std::isnan(value)) {
    const bool wide = x.mode.source.bits == 64 || type.bits == 64;
    return wide ? Extend(uint64_t{1} << (type.bits - 1), type) : 0;
  }
  if (std::fabs(value) < 0x1p63) return Saturate(static_cast<int64_t>(value), type);
  return Saturate(static_cast<__int128>(std::clamp(value, -0x1p64, 0x1p64)), type);
}

uint64_t FloatToFloat(Inputs x) {
  double value = FloatSource(x);
  if (x.mode.saturate) value = value > 0 ? std::min(value, 1.0) : 0.0;
  const uint64_t bits = FloatBits(value, x.mode.type, x.mode.rounding);
  return x.mode.flush && x.mode.type.bits == 32 ? FlushSubnormal32(bits) : bits;
}

// From two fp32 operands, of which the first gives the upper half, or from another pair.
uint64_t FloatsToPair(Inputs x) {
  const auto convert = [&](uint64_t bits) {
    return FloatBits(FloatValue(bits, x.mode.source), x.mode.type, x.mode.rounding);
  };
  const bool from_pair = x.mode.source.packed == 2;
  return convert(from_pair ? x.a >> x.mode.source.bits : x.a) << x.mode.type.bits |
         convert(from_pair ? x.a : x.b);
}

// The variant is 1 to round ties away from zero.
uint64_t ToTensorFloat(Inputs x) {
  if (std::isnan(Float32(x.a))) return Bits(NAN) & ~kBelowTensorFloat;
  const uint64_t tie_goes_up = x.mode.variant | (x.a / (kBelowTensorFloat + 1) & 1);
  return (x.a + kBelowTensorFloat / 2 + tie_goes_up) & ~kBelowTensorFloat;
}

void DecodeConvertToPair(Decoder& decoder) {
  const Mode& mode = decoder.mode();
  const bool from_pair = mode.source.packed == 2;
  if (!mode.type.is_float() || !mode.source.is_float() || (!from_pair && mode.source.bits != 32)) {
    return decoder.Reject("it needs .f32 or a pair of floats");
  }
  if (mode.type.bits == 8 && !decoder.Take("satfinite")) decoder.Reject("it needs .satfinite");
  decoder.TakeRounding();
  decoder.Compute(Lanewise<FloatsToPair>, from_pair ? 1 : 2);
}

void DecodeConvertToTensorFloat(Decoder& decoder) {
  const int ties_away = decoder.TakeOneOf({"rn", "rna"});
  if (ties_away < 0 || decoder.TakeType().bits != 32) return decoder.Reject("it needs .rn or .rna");
  decoder.mode().variant = ties_away;
  decoder.Compute(Lanewise<ToTensorFloat>, 1);
}

void DecodeConvert(Decoder& decoder) {
  Mode& mode = decoder.mode();
  const Type to = decoder.TakeAnyType();
  if (to.kind == Type::kTensorFloat) return DecodeConvertToTensorFloat(decoder);
  const Type from = to.packed == 2 ? decoder.TakeAnyType() : decoder.TakeType();
  mode.type = to;
  if (to.packed == 2) return DecodeConvertToPair(decoder);
  mode.flush = decoder.Take("ftz");
  if (from.is_float() || !to.is_float()) mode.saturate = decoder.Take("sat");
  if (from.is_float()) mode.variant = 1 + decoder.TakeOneOf({"rni", "rzi", "rmi", "rpi"});
  if (to.is_float() && mode.variant == 0) decoder.TakeRounding();

  if (!to.is_float()) {
    if (from.is_float() && mode.variant == 0) decoder.Reject("it needs an integer rounding mode");
    return decoder.Compute(from.is_float() ? Lanewise<FloatToInteger> : Lanewise<IntegerToInteger>,
                           1);
  }
  decoder.Compute(from.is_float() ? Lanewise<FloatToFloat> : Lanewise<IntegerToFloat>, 1);
  decoder.UseHostRounding();
}

void DecodeMove(Decoder& decoder) {
  const Type type = decoder.TakeType();
  const std::vector<Operand>& operands = decoder.statement().operands;
  if (operands.size() != 2) return decoder.ExpectOperands(2);
  const bool unpacks = operands[0].form == Operand::kVector;
  if (!unpacks && operands[1].form != Operand::kVector) return decoder.Compute(Lanewise<Move>, 1);

  const auto& parts = operands[unpacks ? 0 : 1].terms;
  if ((parts.size() != 2 && parts.size() != 4) || type.bits < 8 * parts.size()) {
    return decoder.Reject("the vector has an unexpected length");
  }
  Instruction& instruction = decoder.instruction();
  instruction.mode.count = parts.size();
  if (unpacks) {
    instruction.run = Unpack;
    instruction.in[0] = decoder.Source(1, type);
    for (size_t i = 0; i < parts.size(); ++i) instruction.out[i] = decoder.Destination(parts[i]);
    return;
  }
  instruction.run = Lanewise<Pack>;
  instruction.out[0] = decoder.Destination(0);
  const Type part_type = {Type::kBits, static_cast<uint8_t>(type.bits / parts.size())};
  for (size_t i = 0; i < parts.size(); ++i) instruction.in[i] = decoder.Source(parts[i], part_type);
}

void DecodeSelect(Decoder& decoder) {
  // As bits, the type admits an integer literal for the predicate.
  decoder.mode().source = {Type::kBits, decoder.TakeType().bits};
  decoder.Compute(Lanewise<Select>, 3);
}

void DecodeConvertAddress(Decoder& decoder) {
  decoder.Take("to");
  decoder.TakeSpace();
  decoder.TakeIntegerType();
  decoder.Compute(Lanewise<Move>, 1);
}

void DecodeIsInSpace(Decoder& decoder) {
  decoder.TakeSpace();
  decoder.Compute(Lanewise<IsInSpace>, 1);
}

constexpr Opcode kOpcodes[] = {
    {"mov", DecodeMove},           {"cvt", DecodeConvert},
    {"selp", DecodeSelect},        {"cvta", DecodeConvertAddress},
    {"isspacep", DecodeIsInSpace},
};

}  // namespace

std::span<const Opcode> MoveOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
