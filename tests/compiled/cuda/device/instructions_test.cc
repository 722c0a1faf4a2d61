// Single PTX instructions, mostly where they differ from the host's operators.

#include <fp16.h>

#include <bit>
#include <random>

#include "compiled/cuda/device/sim/numbers.h"
#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

constexpr uint64_t F(float value) { return std::bit_cast<uint32_t>(value); }
constexpr uint64_t D(double value) { return std::bit_cast<uint64_t>(value); }
constexpr uint64_t kOnes = ~uint64_t{0};
constexpr uint64_t kTop = uint64_t{1} << 63;
constexpr uint64_t kNan = 0x7FFFFFFF;

// The code reads a, b and c and writes d, each available in 16, 32 and 64 bits; d may also be p.
struct Case {
  const char* code;
  uint64_t expected;
  uint64_t a = 0, b = 0, c = 0;
};

constexpr Case kCases[] = {
    {"shl.b32 d32, a32, b32", 0, 1, 32},
    {"shl.b64 d64, a64, b32", 0, 1, 64},
    {"shr.s32 d32, a32, b32", 0xFFFFFFFF, 0x80000000, 200},
    {"shr.u32 d32, a32, b32", 1, kOnes, 31},
    {"shr.u64 d64, a64, b32", 0, kOnes, 64},
    {"shr.s16 d16, a16, b32", 0xF800, 0x8000, 4},
    {"shf.l.wrap.b32 d32, a32, b32, c32", 0x2F, 0xF0000000, 2, 36},
    {"shf.r.clamp.b32 d32, a32, b32, c32", 2, 7, 2, 36},
    {"mul.hi.s32 d32, a32, b32", 0xFFFFFFFF, kOnes, 5},
    {"mul.hi.u32 d32, a32, b32", 4, kOnes, 5},
    {"mul.hi.s64 d64, a64, b64", kOnes - 1, kTop, 3},
    {"mul.hi.u64 d64, a64, b64", kOnes - 1, kOnes, kOnes},
    {"mad.wide.s32 d64, a32, b32, c64", 4, 0xFFFFFFFF, 3, 7},
    {"mul.wide.u16 d32, a16, b16", 0xFFFE0001, kOnes, kOnes},
    {"mul24.lo.s32 d32, a32, b32", 0xFFFFFFFE, 0xFFFFFF, 2},
    {"div.s64 d64, a64, b64", kOnes - 2, kOnes - 6, 2},
    {"div.s64 d64, a64, -1", kTop, kTop},
    {"div.u64 d64, a64, b64", kOnes / 3, kOnes, 3},
    {"rem.s32 d32, a32, b32", 0xFFFFFFFF, kOnes - 6, 2},
    {"rem.u32 d32, a32, b32", 5, kOnes, 10},
    {"abs.s16 d16, a16", 3, 0xFFFD},
    {"min.s32 d32, a32, b32", 0xFFFFFFFF, kOnes, 1},
    {"min.u32 d32, a32, b32", 1, kOnes, 1},
    {"max.s64 d64, a64, b64", 1, kOnes, 1},
    {"add.cc.u32 a32, a32, b32; addc.u32 d32, c32, 0", 8, kOnes, 1, 7},
    {"sub.cc.u64 a64, a64, b64; subc.u64 d64, c64, 0", 6, 0, 1, 7},
    {"mad.lo.cc.u32 c32, a32, b32, c32; madc.hi.u32 d32, a32, b32, 0", 2, kOnes, 2, 2},
    {"bfe.s32 d32, a32, b32, c32", 0xFFFFFFFA, 0xA0, 4, 4},
    {"bfe.u32 d32, a32, b32, c32", 0xF, kOnes, 28, 8},
    {"bfi.b32 d32, a32, b32, 4, 8", 0xFFFFF12F, 0x312, kOnes},
    {"prmt.b32 d32, a32, b32, c32", 0xFF550011, 0x44332211, 0x88776655, 0xF480},
    {"lop3.b32 d32, a32, b32, c32, 0xE8", 0xE8, 0xF0, 0xCC, 0xAA},
    {"clz.b32 d32, a32", 32, uint64_t{1} << 40},
    {"popc.b64 d32, a64", 64, kOnes},
    {"brev.b32 d32, a32", 0x40000000, 2},
    {"bfind.s32 d32, a32", 0xFFFFFFFF, kOnes},
    {"bfind.shiftamt.u32 d32, a32", 27, 0x10},
    {"cnot.b32 d32, a32", 1, kTop},
    {"setp.lt.s16 p, a16, b16", 1, 0x8000, 0},
    {"setp.lo.u32 p, a32, b32", 0, kOnes, 0},
    {"setp.eq.u32 p, a32, 0; @!p mov.b32 d32, 6", 6, 1},
    {"mov.b64 {b32, d32}, a64", 5, 0x500000007},
    {"mov.b32 d32, {a16, b16}", 0x2FFFF, kOnes, 2},
    {"{ .reg.b32 d32; mov.b32 d32, 9; } add.u32 d32, d32, 010", 8},
    {"and.b32 a32, a32, 1; t: .branchtargets x, y; brx.idx a32, t; x: mov.b32 d32, 4; y: "
     "add.u32 d32, d32, 1",
     1, 1},
    {"cvt.s32.s8 d32, a32", 0xFFFFFF80, 0x180},
    {"cvt.u64.s32 d64, a32", kOnes, 0xFFFFFFFF},
    {"cvt.sat.u8.s32 d32, a32", 255, 300},
    {"cvt.rzi.s32.f32 d32, a32", 0x7FFFFFFF, F(3e9F)},
    {"cvt.rzi.s32.f32 d32, a32", 0, kNan},
    {"cvt.rzi.s64.f32 d64, a32", kTop, kNan},
    {"cvt.rzi.u64.f64 d64, a64", kOnes, D(1e30)},
    {"cvt.rzi.u32.f32 d32, a32", 0, F(-2)},
    {"cvt.rni.s32.f32 d32, a32", 2, F(2.5F)},
    {"cvt.rmi.f32.f32 d32, a32", F(-1), F(-0.5F)},
    {"cvt.rpi.f64.f64 d64, a64", D(-0.0), D(-0.5)},
    {"cvt.sat.f32.f32 d32, a32", 0, kNan},
    {"cvt.rn.f32.s64 d32, a64", F(0x1.000002p60F), (uint64_t{1} << 60) + (uint64_t{1} << 36) + 1},
    {"cvt.rz.f32.s32 d32, a32", F(0x1.fffffep30F), 0x7FFFFFFF},
    {"cvt.rm.f64.u64 d64, a64", 0, 0},
    {"cvt.rm.f64.u64 d64, a64", D(0x1.fffffffffffffp63), kOnes},
    {"cvt.rp.f32.f64 d32, a64", F(0x1.000002p0F), D(1 + 0x1p-50)},
    {"cvt.rn.f16.f64 d16, a64", 0x3C01, D(1 + 0x1p-11 + 0x1p-40)},
    {"cvt.rn.f16.f32 d16, a32", 0x7C00, F(65520)},
    {"cvt.rz.f16.f32 d16, a32", 0x7BFF, F(1e9F)},
    {"cvt.rm.f16.f32 d16, a32", 0x8001, F(-1e-30F)},
    {"cvt.rn.bf16.f32 d16, a32", 0x3F82, 0x3F818000},
    {"cvt.rn.bf16.f32 d16, a32", 0x0002, 0x00018000},
    {"cvt.f32.f16 d32, a16", F(0x1p-24F), 1},
    {"add.f16 d16, a16, b16", 0x4200, 0x3C00, 0x4000},
    {"fma.rn.f32 d32, a32, b32, c32", F(-0x1p-46F), F(1 + 0x1p-23F), F(1 - 0x1p-23F), F(-1)},
    {"fma.rm.f32 d32, a32, b32, c32", F(1 - 0x1p-24F), F(1e-20F), F(-1), F(1)},
    {"add.rp.f64 d64, a64, b64", D(1 + 0x1p-52), D(1), D(1e-300)},
    {"add.rn.f32 d32, a32, b32", 2, 1, 1},
    {"add.rn.ftz.f32 d32, a32, b32", 0, 1, 1},
    {"add.rn.sat.f32 d32, a32, 0f3F000000", F(1), F(0.75F)},
    {"mul.rn.f32 d32, a32, -1.5e+1", F(-30), F(2)},
    {"sub.rn.f32 d32, a32, b32", kNan, 0x7F800000, 0x7F800000},
    {"div.rz.f32 d32, a32, b32", 0x3EAAAAAA, F(1), F(3)},
    {"sqrt.rp.f32 d32, a32", 0x3FB504F4, F(2)},
    {"min.f32 d32, a32, b32", F(2), kNan, F(2)},
    {"min.f32 d32, a32, b32", F(-0.0F), 0, F(-0.0F)},
    {"max.f32 d32, a32, b32", 0, 0, F(-0.0F)},
    {"max.NaN.f32 d32, a32, b32", kNan, F(2), kNan},
    {"copysign.f32 d32, a32, b32", F(-2), F(-1), F(2)},
    {"setp.ne.f32 p, a32, b32", 0, kNan, 0},
    {"setp.neu.f32 p, a32, b32", 1, kNan, 0},
    {"setp.eq.ftz.f32 p, a32, b32", 1, 1, 0},
    {"testp.subnormal.f32 p, a32", 1, 1},
    {"add.f16x2 d32, a32, b32", 0x44004200, 0x40003C00, 0x40004000},
    {"fma.rn.bf16x2 d32, a32, b32, c32", 0x40E0C000, 0x40003F80, 0x4040C040, 0x3F803F80},
    {"max.f16x2 d32, a32, b32", 0x40003C00, 0x4000BC00, 0x7E003C00},
    {"{ .reg .pred q; setp.lt.f16x2 q|p, a32, b32; }", 1, 0x3C004000, 0x40003C00},
    {"cvt.rn.f16x2.f32 d32, a32, b32", 0x3C00C000, F(1), F(-2)},
    {"cvt.rn.bf16x2.f32 d32, a32, b32", 0x3F823F80, 0x3F818000, 0x3F808000},
    {"cvt.rna.tf32.f32 d32, a32", 0xBF802000, 0xBF801000},
    {"dp4a.s32.u32 d32, a32, b32, c32", 0xFFFFFF08, 0x01FF, 0x02FF, 5},
};

constexpr Case kHopperCases[] = {
    {"cvt.rn.tf32.f32 d32, a32", 0x3F800000, 0x3F801000},
    {"min.s16x2 d32, a32, b32", 0xFFFF0001, 0xFFFF0002, 0x00030001},
    {"cvt.rn.satfinite.e4m3x2.f32 d16, a32, b32", 0x7E81, F(1e9F), F(-0x1p-9F)},
    {"cvt.rn.satfinite.e5m2x2.f32 d16, a32, b32", 0xFB3C, 0xFF800000, F(1.125F)},
    {"cvt.rn.f16x2.e4m3x2 d32, a16", 0x5F009800, 0x7E81},
};

// A GPU's reciprocal may differ from these in the last bit, but not on these operands.
constexpr Case kApproximateCases[] = {
    // As measured on a GPU in triton-lang/triton#10661. The exact quotient is 5.
    {"div.full.f32 d32, a32, b32", 0x40A00001, F(4.6875F), F(0.9375F)},
    {"div.full.f32 d32, a32, b32", F(0.5F), F(0x1p126F), F(0x1p127F)},
    {"div.approx.f32 d32, a32, b32", 0, F(0x1p126F), F(0x1p127F)},
    {"div.full.f32 d32, a32, b32", F(2), 2, 1},
    {"div.full.ftz.f32 d32, a32, b32", 0, 1, F(1)},
    {"ex2.approx.f32 d32, a32", F(0x1p-130F), F(-130)},
    {"ex2.approx.ftz.f32 d32, a32", 0, F(-130)},
};

std::string KernelAround(const char* code) {
  return absl::StrCat(R"(.version 8.0
    .target sm_80
    .address_size 64
    .visible .entry k(.param .u64 data) {
      .reg .b16 a16, b16, c16, d16;  .reg .b32 a32, b32, c32, d32, t32;
      .reg .b64 a64, b64, c64, d64, at;  .reg .pred p;
      ld.param.u64 at, [data];  mov.u32 t32, %tid.x;  mad.wide.u32 at, t32, 32, at;
      ld.u64 a64, [at];  ld.u64 b64, [at+8];  ld.u64 c64, [at+16];
      cvt.u32.u64 a32, a64;  cvt.u32.u64 b32, b64;  cvt.u32.u64 c32, c64;
      cvt.u16.u64 a16, a64;  cvt.u16.u64 b16, b64;  cvt.u16.u64 c16, c64;
      mov.b16 d16, 0;  mov.b32 d32, 0;  mov.b64 d64, 0;  mov.pred p, 0;
      )",
                      code, R"(;
      cvt.u64.u16 a64, d16;  cvt.u64.u32 b64, d32;  selp.b64 c64, 1, 0, p;
      or.b64 d64, d64, a64;  or.b64 d64, d64, b64;  or.b64 d64, d64, c64;
      st.u64 [at+24], d64;
    })");
}

// `data` has four words for each thread: a, b, c and room for the result.
std::vector<uint64_t> Evaluate(Device& device, const char* code,
                               const std::vector<uint64_t>& data) {
  const auto module = OrDie(device.Load({.ptx = KernelAround(code)}));
  const Buffer buffer = Put(device, data);
  EXPECT_OK(Launch(device, *module, "k", 1, data.size() / 4, {Arg(buffer)})) << code;
  return Get<uint64_t>(device, buffer);
}

TEST_P(EachDevice, InstructionsGiveTheDocumentedBits) {
  for (const Case& c : kCases) {
    EXPECT_EQ(Evaluate(device(), c.code, {c.a, c.b, c.c, 0})[3], c.expected) << c.code;
  }
}

TEST_P(EachDevice, ApproximateInstructionsAreNotExact) {
  for (const Case& c : kApproximateCases) {
    EXPECT_EQ(Evaluate(device(), c.code, {c.a, c.b, c.c, 0})[3], c.expected) << c.code;
  }
}

TEST(SimTest, HoppersInstructionsGiveTheDocumentedBits) {
  const auto sim = OrDie(OpenDevice("sim"));
  for (const Case& c : kHopperCases) {
    EXPECT_EQ(Evaluate(*sim, c.code, {c.a, c.b, c.c, 0})[3], c.expected) << c.code;
  }
}

TEST_F(SimAgainstGpu, InstructionsAgreeOnRandomOperands) {
  // No width of any operand is zero or NaN, where some results are unspecified.
  std::mt19937_64 random(1);
  std::vector<uint64_t> data(4 * 512);
  for (uint64_t& word : data) {
    word = random() % 3 == 0 ? 1 + random() % 70 : (random() & 0xFBFF'FFFF'FBFF'FBFF) | 1;
  }
  for (const Case& c : kCases) {
    EXPECT_EQ(Evaluate(sim(), c.code, data), Evaluate(device(), c.code, data)) << c.code;
  }
}

TEST(NumbersTest, NarrowingMatchesIndependentConversions) {
  std::mt19937 random(2);
  for (int i = 0; i < 100000; ++i) {
    // Clearing low bits makes ties common.
    const uint32_t bits = random() & (~0U << random() % 16);
    const float value = std::bit_cast<float>(bits);
    if (std::isnan(value)) continue;
    ASSERT_EQ(sim::FloatBits(value, {sim::Type::kFloat, 16}), fp16_ieee_from_fp32_value(value));
    ASSERT_EQ(sim::FloatBits(value, {sim::Type::kBrainFloat, 16}),
              (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

TEST(NumbersTest, EveryEightBitFloatSurvivesARoundTrip) {
  for (const sim::Type type : {sim::Type{sim::Type::kE4M3, 8}, sim::Type{sim::Type::kE5M2, 8}}) {
    int finite = 0;
    for (uint64_t bits = 0; bits < 256; ++bits) {
      if (!std::isfinite(sim::FloatValue(bits, type))) continue;
      ++finite;
      EXPECT_EQ(sim::FloatBits(sim::FloatValue(bits, type), type), bits);
    }
    EXPECT_EQ(finite, type.kind == sim::Type::kE4M3 ? 254 : 248);
  }
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(On, EachDevice, ::testing::Values("sim", "gpu"),
                         [](const auto& info) { return info.param; });

}  // namespace lockstep::cuda
