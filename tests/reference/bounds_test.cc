#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "program/data.h"
#include "program/random.h"
#include "reference/numeric/division.h"
#include "reference/numeric/functions.h"

namespace lockstep::reference {
namespace {

constexpr DType kNarrowDTypes[] = {DType::kFloat16, DType::kBFloat16, DType::kFloat32};

// An element, and what one right target holds for it.
struct Tracked {
  Element element;
  double held;
};

bool Covers(const Element& element, double held) {
  if (element.unbounded() || element.value == held) return true;
  return element.is_nan() ? std::isnan(held) : std::abs(held - element.value) <= element.radius;
}

Tracked Draw(Random& random, DType dtype) {
  const double number = random.Chance(0.3)
                            ? random.Between(-3, 3)
                            : std::ldexp(random.Uniform() - 0.5, random.Between(-6, 6));
  const double held = NearestRepresentable(number, dtype);
  return {Exact(held, dtype), held};
}

TEST(Bounds, AWholeQuotientIsExactUnlessAReciprocalMayStandForTheDivisor) {
  const Element a = Exact(123, DType::kFloat32), b = Exact(41, DType::kFloat32);
  const Element of_tensors = WholeQuotientOfTensors(a, b, Rounding::kTrunc);
  EXPECT_TRUE(Covers(of_tensors, 3));
  EXPECT_FALSE(Covers(of_tensors, 2));
  EXPECT_TRUE(Covers(WholeQuotient(a, b, Rounding::kTrunc), 2));
}

TEST(Bounds, CoverChainsWhetherOrNotEachStepRounds) {
  using E = const Element&;
  const std::pair<Element (*)(E, E), double (*)(double, double)> steps[] = {
      {[](E a, E b) { return a + b; }, [](double a, double b) { return a + b; }},
      {[](E a, E b) { return a - b; }, [](double a, double b) { return a - b; }},
      {[](E a, E b) { return a * b; }, [](double a, double b) { return a * b; }},
      {[](E a, E b) { return a / b; }, [](double a, double b) { return a * (1 / b); }},
      {Atan2, std::atan2},
      {Hypot, std::hypot},
      {Pow, std::pow},
      {[](E a, E) { return Exp(a); }, [](double a, double) { return std::exp(a); }},
      {[](E a, E) { return Log(a); }, [](double a, double) { return std::log(a); }},
      {[](E a, E) { return Tan(a); }, [](double a, double) { return std::tan(a); }},
      {[](E a, E) { return Sin(a); }, [](double a, double) { return std::sin(a); }},
      {[](E a, E) { return Floor(a); }, [](double a, double) { return std::floor(a); }},
  };
  Random random(1);
  int bounded = 0;
  for (int chain = 0; chain < 3000; ++chain) {
    const DType dtype = random.Pick(kNarrowDTypes);
    std::vector<Tracked> values = {Draw(random, dtype), Draw(random, dtype), Draw(random, dtype)};
    for (int i = 0; i < 6; ++i) {
      const auto& [on_elements, on_numbers] = random.Pick(steps);
      const Tracked a = random.Pick(values);
      const Tracked b = random.Pick(values);
      const DType stored = random.Chance(0.5) ? dtype : DType::kFloat32;
      values.push_back({on_elements(a.element, b.element),
                        NearestRepresentable(on_numbers(a.held, b.held), stored)});
      ASSERT_TRUE(Covers(values.back().element, values.back().held))
          << "chain " << chain << ", step " << i;
      bounded += !values.back().element.unbounded();
    }
  }
  EXPECT_GT(bounded, 15000);
}

TEST(Bounds, CoverSumsInAnyOrder) {
  Random random(2);
  for (int round = 0; round < 1000; ++round) {
    const DType dtype = random.Pick(kNarrowDTypes);
    Elements terms(random.Between(1, 12));
    for (Element& term : terms) term = Draw(random, dtype).element;
    const Element sum = NarrowSum(terms, dtype);
    random.Shuffle(terms);
    double held = 0;
    for (const Element& term : terms) held = NearestRepresentable(held + term.value, dtype);
    ASSERT_TRUE(Covers(sum, held)) << round;
  }
}

TEST(Bounds, StayZeroWhileArithmeticIsExact) {
  const Element three = Exact(3, DType::kBFloat16);
  EXPECT_TRUE((three * three / 4 - three).is(-0.75));
  EXPECT_TRUE(Sum(Elements(64, three), DType::kBFloat16).is(192));
  EXPECT_FALSE((three * 87).exact());
  EXPECT_FALSE((three / three).exact());
}

TEST(Bounds, ANarrowingCastKeepsTheValue) {
  const Element narrowed = Cast(Exact(1 + 0x1p-12, DType::kFloat32), DType::kFloat16);
  EXPECT_EQ(narrowed.value, 1 + 0x1p-12);
  EXPECT_TRUE(Covers(narrowed, 1));
  EXPECT_EQ(Less(Exact(1, DType::kFloat16), narrowed), Truth::kUnsure);
}

TEST(Bounds, ASubnormalFactorOfABfloat16DotMayCountAsZero) {
  const Elements tiny = {Exact(0x1p-130, DType::kBFloat16)};
  const Elements huge = {Exact(0x1p127, DType::kBFloat16)};
  EXPECT_TRUE(Covers(Dot(tiny, huge, DType::kBFloat16), 0));
}

TEST(Bounds, OverflowAndUnsureSignsAreUndecided) {
  const Element large = Exact(60000, DType::kFloat16);
  EXPECT_TRUE((large + large).unbounded());
  EXPECT_TRUE(((large + large) * 0).unbounded());
  EXPECT_TRUE((large / Exact(0, DType::kFloat16)).is(kInfinity));
  EXPECT_TRUE((large / Relu(-large)).unbounded());
}

}  // namespace
}  // namespace lockstep::reference
