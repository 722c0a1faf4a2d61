#include "harness/judge/second_opinion.h"

#include <gtest/gtest.h>

#include <cmath>

#include "oracles/compare.h"
#include "reference/evaluate.h"
#include "tests/support/programs.h"

namespace lockstep {
namespace {

Observation Giving(const Program& program, double value) {
  Observation observation = Evaluate(program).value();
  observation.calls[0].outputs[0].tensor.reals[0] = value;
  return observation;
}

// For a compiled result that the reference's own bounds allow.
bool IsInaccurate(const std::string& sketch, double exact, double eager, double compiled) {
  const Program program = testing::Sketch(sketch);
  const Observation expected = Evaluate(program).value();
  const Observation actual = Giving(program, compiled);
  EXPECT_NE(Compare(program, expected, actual).verdict, Verdict::kDiverged);
  const std::optional<Observation> narrowed =
      NarrowedByEager(program, expected, actual, [&](const Program& asked) {
        return Giving(asked, asked == program ? eager : exact);
      }).value();
  return narrowed && Compare(program, *narrowed, actual).verdict == Verdict::kDiverged;
}

// The float32 nearest to 0.1 is a little larger, so it goes into 1 only nine times.
constexpr char kAtAJump[] = R"(
  x: float32[2] = 1, 5
  y: float32[2] = 0.1, 2
  z = floor_divide(x, y)
  return z)";

TEST(SecondOpinion, TheOtherSideOfAJumpIsInaccurateOnlyIfEagerIsExact) {
  EXPECT_TRUE(IsInaccurate(kAtAJump, /*exact=*/9, /*eager=*/9, /*compiled=*/10));
  EXPECT_FALSE(IsInaccurate(kAtAJump, /*exact=*/9, /*eager=*/10, /*compiled=*/9));
  EXPECT_FALSE(IsInaccurate(kAtAJump, /*exact=*/9, /*eager=*/9, /*compiled=*/9));
}

TEST(SecondOpinion, SoIsTheOtherSignOfAZero) {
  EXPECT_TRUE(IsInaccurate(R"(
    x: float32[3] = -0.25, 2, 3
    y = trunc(x)
    z = add(y, 0.0)
    w = reciprocal(z)
    return w)",
                           /*exact=*/INFINITY, /*eager=*/INFINITY, /*compiled=*/-INFINITY));
}

TEST(SecondOpinion, AnotherOrderOfAddingIsNeverInaccurate) {
  EXPECT_FALSE(IsInaccurate("x: float32[3] = 1e10, 1, -1e10\ny = sum(x, [0])\nreturn y",
                            /*exact=*/1, /*eager=*/1, /*compiled=*/0));
}

TEST(SecondOpinion, NorIsAJumpThatRoundingOnTheWayCanCross) {
  EXPECT_FALSE(IsInaccurate(R"(
    x: float32[2] = 0.1, 2.5
    y = mul(x, 10.0)
    z = ceil(y)
    return z)",
                            /*exact=*/2, /*eager=*/2, /*compiled=*/1));
}

}  // namespace
}  // namespace lockstep
