// CUDA's math library, as NVRTC inlines it, against the host's in extended precision.

#include <cmath>
#include <limits>
#include <random>

#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

using Exact = long double;

struct MathFunction {
  const char* call;
  Exact (*exact)(Exact x, Exact y);
  // CUDA's bounds in ULP from the correctly rounded result.
  int float_ulp;
  int double_ulp;
};

#define MATH(call, float_ulp, double_ulp)           \
  {#call,                                           \
   [](Exact x, [[maybe_unused]] Exact y) -> Exact { \
     using namespace std;                           \
     return call;                                   \
   },                                               \
   float_ulp, double_ulp}

Exact rsqrt(Exact x) { return 1 / std::sqrt(x); }

constexpr MathFunction kFunctions[] = {
    MATH(sin(x), 2, 2),          MATH(cos(x), 2, 2),         MATH(tan(x), 4, 2),
    MATH(asin(x), 2, 2),         MATH(acos(x), 2, 2),        MATH(atan(x), 2, 2),
    MATH(sinh(x), 3, 2),         MATH(cosh(x), 2, 1),        MATH(tanh(x), 2, 1),
    MATH(asinh(x), 3, 3),        MATH(acosh(x), 4, 3),       MATH(atanh(x), 3, 2),
    MATH(exp(x), 2, 1),          MATH(exp2(x), 2, 1),        MATH(expm1(x), 1, 1),
    MATH(log(x), 1, 1),          MATH(log2(x), 1, 1),        MATH(log10(x), 2, 1),
    MATH(log1p(x), 1, 1),        MATH(erf(x), 2, 2),         MATH(erfc(x), 4, 5),
    MATH(lgamma(fabs(x)), 6, 4), MATH(tgamma(x), 5, 10),     MATH(cbrt(x), 1, 1),
    MATH(sqrt(x), 0, 0),         MATH(rsqrt(x), 2, 1),       MATH(rint(x), 0, 0),
    MATH(round(x), 0, 0),        MATH(floor(x), 0, 0),       MATH(ceil(x), 0, 0),
    MATH(trunc(x), 0, 0),        MATH(pow(x, y), 4, 2),      MATH(atan2(x, y), 3, 2),
    MATH(hypot(x, y), 3, 2),     MATH(fmod(x, y), 0, 0),     MATH(remainder(x, y), 0, 0),
    MATH(fmax(x, y), 0, 0),      MATH(copysign(x, y), 0, 0), MATH(isinf(x) + 2 * isnan(y), 0, 0),
};
constexpr int kPoints = 1024;

// Every pair of special values, then moderate ones, then ones of any exponent.
template <typename Real>
std::vector<Real> Pairs() {
  using Limits = std::numeric_limits<Real>;
  const Real special[] = {0,
                          -Real{0},
                          1,
                          -1,
                          0.5,
                          -2.5,
                          3,
                          Limits::infinity(),
                          -Limits::infinity(),
                          Limits::quiet_NaN(),
                          Limits::denorm_min(),
                          Limits::max() / 3};
  std::vector<Real> values;
  for (Real x : special) {
    for (Real y : special) values.insert(values.end(), {x, y});
  }
  std::mt19937_64 random(3);
  while (values.size() < 2 * kPoints) {
    const int range = values.size() < 3 * kPoints / 2 ? 6 : Limits::max_exponent;
    const Real fraction = static_cast<int64_t>(random()) * 0x1p-63;
    values.push_back(std::ldexp(fraction, static_cast<int>(random() % (2 * range)) - range));
  }
  return values;
}

template <typename Real>
std::vector<Real> Evaluate(Device& device, bool fast_compile) {
  std::string source = absl::StrCat("typedef ", sizeof(Real) == 4 ? "float" : "double", R"( Real;
    KERNEL math(const Real* pairs, Real* out) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      const Real x = pairs[2 * i], y = pairs[2 * i + 1];)");
  for (const MathFunction& function : kFunctions) {
    absl::StrAppend(&source, "out[i] = ", function.call, "; out += ", kPoints, ";\n");
  }
  const auto module = Build(device, source + "}", fast_compile);
  const Buffer pairs = Put(device, Pairs<Real>());
  const Buffer out = OrDie(device.Allocate(std::size(kFunctions) * kPoints * sizeof(Real)));
  EXPECT_OK(Launch(device, *module, "math", kPoints / 128, 128, {Arg(pairs), Arg(out)}));
  return Get<Real>(device, out);
}

template <typename Real>
bool WithinUlp(Real actual, Real expected, int ulp) {
  if (std::isnan(expected)) return std::isnan(actual);
  for (int step = 0; step < ulp; ++step) expected = std::nextafter(expected, actual);
  return actual == expected;
}

// `expected(function, index)` may itself be `slack` times the function's bound off.
template <typename Real, typename Expected>
void ExpectAccurate(const std::vector<Real>& actual, int slack, Expected expected) {
  const std::vector<Real> pairs = Pairs<Real>();
  for (size_t f = 0; f < std::size(kFunctions); ++f) {
    const MathFunction& function = kFunctions[f];
    const int ulp = (1 + slack) * (sizeof(Real) == 4 ? function.float_ulp : function.double_ulp);
    for (int i = 0; i < kPoints; ++i) {
      const Real got = actual[f * kPoints + i];
      const Real want = expected(f, i);
      if (WithinUlp(got, want, ulp)) continue;
      ADD_FAILURE() << std::hexfloat << function.call << " in " << sizeof(Real)
                    << " bytes, with x=" << pairs[2 * i] << " y=" << pairs[2 * i + 1] << ": " << got
                    << ", not " << want;
      break;
    }
  }
}

template <typename Real>
void ExpectHostValues(Device& device, bool fast_compile) {
  const std::vector<Real> pairs = Pairs<Real>();
  ExpectAccurate(Evaluate<Real>(device, fast_compile), 0, [&](size_t f, int i) {
    return static_cast<Real>(kFunctions[f].exact(pairs[2 * i], pairs[2 * i + 1]));
  });
}

template <typename Real>
void ExpectAgreement(Device& sim, Device& gpu) {
  const std::vector<Real> measured = Evaluate<Real>(gpu, true);
  ExpectAccurate(Evaluate<Real>(sim, true), 1,
                 [&](size_t f, int i) { return measured[f * kPoints + i]; });
}

TEST_P(EachDevice, MathLibraryKeepsItsErrorBounds) {
  for (bool fast_compile : {false, true}) {
    ExpectHostValues<float>(device(), fast_compile);
    ExpectHostValues<double>(device(), fast_compile);
  }
}

TEST_F(SimAgainstGpu, MathLibraryAgrees) {
  ExpectAgreement<float>(sim(), device());
  ExpectAgreement<double>(sim(), device());
}

}  // namespace
}  // namespace lockstep::cuda
