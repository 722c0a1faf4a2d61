#include "harness/judge/second_opinion.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "oracles/compare.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;

Observation WithGradients(const std::vector<double>& values) {
  Observation run{.calls = {{}}};
  for (const double value : values) {
    run.calls[0].gradients.emplace_back(ObservedTensor{.sizes = {1}, .reals = {value}});
  }
  return run;
}

TEST(WidenedByNoise, LetsOnlyAZeroGradientThatCancelledLeaveARest) {
  const Program program = testing::Sketch(R"(
    a: float32[1]
    b: float32[1]
    c: float32[1]
    y = opaque("lerp", [a, b, c])
    return y)");
  const auto run_eager = [](const Program& probed) -> absl::StatusOr<Observation> {
    EXPECT_EQ(probed.calls[0].storages[0].dtype, DType::kFloat64);
    return WithGradients({0x1p-60, 0, 9});
  };
  const Observation first = WithTolerances(program, WithGradients({0, 0, 1}));
  ASSERT_OK_AND_ASSIGN(const Observation widened, WidenedByNoise(program, first, run_eager));
  const auto& gradients = widened.calls[0].gradients;
  EXPECT_THAT(gradients[0]->radii, ElementsAre(DoubleEq(3 * 0x1p-31)));
  EXPECT_THAT(gradients[1]->radii, ElementsAre(0));
  EXPECT_THAT(gradients[2]->radii, ElementsAre(DoubleEq(0x1p-12)));
}

}  // namespace
}  // namespace lockstep
