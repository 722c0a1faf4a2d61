// Floating-point arithmetic. The host's IEEE operations give the same bits as a GPU's.
//
// An approximate division, sine or cosine takes the steps that ptxas makes of it. The special
// function unit itself returns the correctly rounded value here. That is inside PTX's error bounds,
// but need not be the value that hardware returns.

#include <cmath>
#include <limits>
#include <numbers>

#include "absl/strings/match.h"
#include "compiled/cuda/device/sim/decoder.h"

namespace lockstep::cuda::sim {
namespace {

// Each operation is written once, for float and double, and has three operands at most.
constexpr auto kAdd = [](auto a, auto b, auto) { return a + b; };
constexpr auto kSubtract = [](auto a, auto b, auto) { return a - b; };
constexpr auto kMultiply = [](auto a, auto b, auto) { return a * b; };
constexpr auto kMultiplyAdd = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
constexpr auto kDivide = [](auto a, auto b, auto) { return a / b; };
constexpr auto kReciprocal = [](auto a, auto, auto) { return 1 / a; };
constexpr auto kSquareRoot = [](auto a, auto, auto) { return std::sqrt(a); };
constexpr auto kReciprocalRoot = [](double a, auto, auto) { return 1 / std::sqrt(a); };
constexpr auto kExp2 = [](double a, auto, auto) { return std::exp2(a); };
constexpr auto kLog2 = [](double a, auto, auto) { return std::log2(a); };
constexpr auto kTanh = [](double a, auto, auto) { return std::tanh(a); };

// The unit takes an angle in turns, which a multiplication has rounded toward zero.
double AngleSeen(float radians) {
  const double exact = double{radians} * static_cast<float>(std::numbers::inv_pi / 2);
  float turns = static_cast<float>(exact);
  if (std::fabs(turns) > std::fabs(exact)) turns = std::nextafter(turns, 0.0F);
  return std::fmod(turns, 1.0) * 2 * std::numbers::pi;
}
constexpr auto kSine = [](float a, auto, auto) { return std::sin(AngleSeen(a)); };
constexpr auto kCosine = [](float a, auto, auto) { return std::cos(AngleSeen(a)); };

// The unit's reciprocal neither takes nor gives a subnormal.
constexpr auto kQuickDivide = [](float a, float b, auto) {
  const float scale = std::fabs(b) < std::numeric_limits<float>::min() ? 0x1p24F : 1;
  return a * scale * Float32(FlushSubnormal32(Bits(1 / (b * scale))));
};
constexpr auto kFullRangeDivide = [](float a, float b, auto c) {
  const float scale = std::fabs(b) > 0x1p126F ? 0.25F : 1;
  return kQuickDivide(a * scale, b * scale, c);
};

template <auto kOperation>
uint64_t Plain32(Inputs x) {
  return Bits(static_cast<float>(kOperation(Float32(x.a), Float32(x.b), Float32(x.c))));
}

template <auto kOperation>
uint64_t Plain64(Inputs x) {
  return Bits(kOperation(std::bit_cast<double>(x.a), std::bit_cast<double>(x.b),
                         std::bit_cast<double>(x.c)));
}

double Input(uint64_t bits, const Mode& mode) {
  return FloatValue(mode.flush ? FlushSubnormal32(bits) : bits, mode.type);
}

// With .ftz or .sat.
template <auto kOperation>
uint64_t Modified32(Inputs x) {
  if (x.mode.flush) {
    for (uint64_t* input : {&x.a, &x.b, &x.c}) *input = FlushSubnormal32(*input);
  }
  const uint64_t bits = Plain32<kOperation>(x);
  if (x.mode.saturate && !(Float32(bits) > 0)) return 0;
  if (x.mode.saturate && Float32(bits) > 1) return Bits(1.0F);
  return x.mode.flush ? FlushSubnormal32(bits) : bits;
}

// fp64 has over twice their precision, so rounding through it changes no sum or product.
template <auto kOperation>
uint64_t Plain16(Inputs x) {
  return FloatBits(kOperation(Input(x.a, x.mode), Input(x.b, x.mode), Input(x.c, x.mode)),
                   x.mode.type);
}

// The fp64 seeds of Newton iterations use only the upper word of the operand and the result.
template <auto kOperation>
uint64_t UpperWord64(Inputs x) {
  const auto coarse = [](uint64_t bits) {
    const bool subnormal = (bits >> 52 & 0x7FF) == 0;
    return bits & (subnormal ? 0x8000'0000'0000'0000 : 0xFFFF'FFFF'0000'0000);
  };
  const double result = kOperation(std::bit_cast<double>(coarse(x.a)), 0.0, 0.0);
  if (std::isnan(result) || std::isnan(std::bit_cast<double>(x.a))) return 0x7FFF'FFFF'0000'0000;
  return coarse(Bits(result));
}

uint64_t SignBit(const Mode& mode) { return uint64_t{1} << (mode.type.bits - 1); }
uint64_t Flushed(Inputs x) { return x.mode.flush ? FlushSubnormal32(x.a) : x.a; }
uint64_t Negate(Inputs x) { return Flushed(x) ^ SignBit(x.mode); }
uint64_t Absolute(Inputs x) { return Flushed(x) & ~SignBit(x.mode); }
// The sign comes from the first operand, unlike in C.
uint64_t CopySign(Inputs x) { return (x.a & SignBit(x.mode)) | (x.b & ~SignBit(x.mode)); }

uint64_t Test(Inputs x) {
  return (Compare(Input(x.a, x.mode), Input(x.b, x.mode)) & x.mode.variant) != 0;
}

template <bool kMaximum>
uint64_t Extremum(Inputs x) {
  const double a = Input(x.a, x.mode);
  const double b = Input(x.b, x.mode);
  const bool propagate_nan = x.mode.variant != 0;
  if (std::isnan(a) || std::isnan(b)) {
    return FloatBits(std::isnan(a) == propagate_nan ? a : b, x.mode.type);
  }
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  return FloatBits(a_is_less == kMaximum ? b : a, x.mode.type);
}

uint64_t Classify(Inputs x) {
  const double a = Input(x.a, x.mode);
  const bool subnormal =
      (x.mode.type.bits == 32 ? std::fpclassify(Float32(x.a)) : std::fpclassify(a)) == FP_SUBNORMAL;
  // PTX counts zero as normal.
  const std::array answers = {std::isfinite(a),
                              std::isinf(a),
                              !std::isnan(a),
                              std::isnan(a),
                              std::isfinite(a) && !subnormal,
                              subnormal};
  return answers[x.mode.variant];
}

Type TakeTypeAndFlush(Decoder& decoder) {
  const Type type = decoder.TakeTypeOrPair();
  if (type.bits == 32) decoder.mode().flush = decoder.Take("ftz");
  return type;
}

template <auto kOperation, int kSources>
void Arithmetic(Decoder& decoder) {
  const Type type = TakeTypeAndFlush(decoder);
  if (type.bits == 16) {
    decoder.Take("rn");
    return decoder.Compute(Lanewise<Plain16<kOperation>>, kSources);
  }
  decoder.TakeRounding();
  Handler handler = Lanewise<Plain64<kOperation>>;
  if (type.bits == 32) {
    Mode& mode = decoder.mode();
    mode.saturate = decoder.Take("sat");
    handler = mode.flush || mode.saturate ? Lanewise<Modified32<kOperation>>
                                          : Lanewise<Plain32<kOperation>>;
  }
  decoder.Compute(handler, kSources);
  decoder.UseHostRounding();
}

template <auto kOperation, int kSources = 1>
void Approximate32(Decoder& decoder) {
  decoder.Take("approx");
  if (TakeTypeAndFlush(decoder).bits != 32) decoder.Reject("it needs .f32");
  decoder.Compute(Lanewise<Modified32<kOperation>>, kSources);
}

void DecodeDivide(Decoder& decoder) {
  if (decoder.Take("approx")) return Approximate32<kQuickDivide, 2>(decoder);
  if (decoder.Take("full")) return Approximate32<kFullRangeDivide, 2>(decoder);
  Arithmetic<kDivide, 2>(decoder);
}

void DecodeSquareRoot(Decoder& decoder) {
  decoder.Take("approx");
  Arithmetic<kSquareRoot, 1>(decoder);
}

template <auto kOperation>
void DecodeReciprocal(Decoder& decoder) {
  const bool seed = decoder.Take("approx") && absl::EndsWith(decoder.statement().opcode, "f64") &&
                    decoder.Take("ftz");
  Arithmetic<kOperation, 1>(decoder);
  if (seed) decoder.instruction().run = Lanewise<UpperWord64<kOperation>>;
}

template <auto kFunction, int kSources>
void Exact(Decoder& decoder) {
  TakeTypeAndFlush(decoder);
  decoder.Compute(Lanewise<kFunction>, kSources);
}

template <bool kMaximum>
void DecodeExtremum(Decoder& decoder) {
  decoder.mode().variant = decoder.Take("NaN");
  Exact<Extremum<kMaximum>, 2>(decoder);
}

void DecodeTest(Decoder& decoder) {
  TakeComparison(decoder);
  Exact<Test, 2>(decoder);
}

void DecodeClassify(Decoder& decoder) {
  const int question =
      decoder.TakeOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  if (question < 0) return decoder.Reject("it has no known test");
  decoder.mode().variant = question;
  Exact<Classify, 1>(decoder);
}

constexpr Opcode kOpcodes[] = {
    {"fma", Arithmetic<kMultiplyAdd, 3>},
    {"mul", Arithmetic<kMultiply, 2>},
    {"add", Arithmetic<kAdd, 2>},
    {"sub", Arithmetic<kSubtract, 2>},
    {"mad", Arithmetic<kMultiplyAdd, 3>},
    {"setp", DecodeTest},
    {"div", DecodeDivide},
    {"neg", Exact<Negate, 1>},
    {"abs", Exact<Absolute, 1>},
    {"copysign", Exact<CopySign, 2>},
    {"min", DecodeExtremum<false>},
    {"max", DecodeExtremum<true>},
    {"testp", DecodeClassify},
    {"sqrt", DecodeSquareRoot},
    {"rcp", DecodeReciprocal<kReciprocal>},
    {"rsqrt", DecodeReciprocal<kReciprocalRoot>},
    {"ex2", Approximate32<kExp2>},
    {"lg2", Approximate32<kLog2>},
    {"sin", Approximate32<kSine>},
    {"cos", Approximate32<kCosine>},
    {"tanh", Approximate32<kTanh>},
};

}  // namespace

std::span<const Opcode> FloatOpcodes() { return kOpcodes; }

}  // namespace lockstep::cuda::sim
