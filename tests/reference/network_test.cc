// What the OpInfo suite cannot show of the network and sorting ops: ties, state and refusals.

#include "tests/reference/sketches.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::ExpectElements;
using ::testing::HasSubstr;
using testing::RunSketch;
using ::testing::UnorderedElementsAre;

TEST(Sort, AcceptsEveryOrderOfATieUnlessStable) {
  const std::string input = "x: float32[4] grad = 2, 1, 2, 0\n";
  const CallObservation open = RunSketch(input + "v, i = sort(x)\nreturn v, i");
  ExpectElements(open.outputs[0].tensor, {0, 1, 2, 2});
  EXPECT_EQ(open.outputs[1].tensor.alternatives.size(), 2);
  EXPECT_THAT(open.outputs[1].tensor.alternatives.at(3), UnorderedElementsAre(0, 2));
  EXPECT_GT(open.gradients[0]->radii.at(0), 0);
  EXPECT_EQ(open.gradients[0]->radii.at(1), 0);

  const CallObservation stable = RunSketch(input + "v, i = sort(x, 0, True, True)\nreturn v, i");
  ExpectElements(stable.outputs[1].tensor, {0, 2, 1, 3});
  EXPECT_TRUE(stable.outputs[1].tensor.alternatives.empty());
}

TEST(Attention, GivesZerosForARowWithEveryKeyMasked) {
  const CallObservation call = RunSketch(R"(
      q: float32[2, 1] = 1, 2
      v: float32[2, 1] = 3, 5
      mask: bool[2, 2] = 0, 0, 0, 1
      y = scaled_dot_product_attention(q, q, v, mask)
      return y)");
  ExpectElements(call.outputs[0].tensor, {0, 5});
}

TEST(BatchNorm, UpdatesTheRunningStatisticsWithTheUnbiasedVariance) {
  const CallObservation call = RunSketch(R"(
      x: float32[2, 1] = 1, 3
      mean: float32[1] = 0
      variance: float32[1] = 1
      y = batch_norm(x, mean, variance, training=True, momentum=0.5)
      return y)");
  ExpectElements(call.storages[1], {1});
  ExpectElements(call.storages[2], {1.5});
}

TEST(ScatterReduce, AllowsForTheDivisionInTheGradientOfAnUntouchedFactor) {
  const CallObservation call = RunSketch(R"(
      x: float32[2] grad = 3, 7
      index: int64[1] = 0
      source: float32[1] = 2
      y = scatter_reduce(x, 0, index, source, "prod")
      return y)");
  EXPECT_GT(call.gradients[0]->radii.at(1), 0);
}

TEST(NetworkOps, RefuseWhatPyTorchRefusesOrLeavesOpen) {
  const std::string inputs = "x: float32[1, 2, 4, 4]\nw: float32[3, 3, 2, 2]\n";
  const std::pair<const char*, const char*> cases[] = {
      {"conv2d(x, w)", "does not fit 2 channels"},
      {"max_pool2d(x, [5])", "larger than the padded input"},
      {"avg_pool2d(x, [2], padding=[2])", "over half the kernel"},
      {"avg_pool2d(x, [2], [0])", "`stride` cannot be 0"},
      {"layer_norm(x, [2])", "does not end in"},
      {"group_norm(x, 3)", "do not make 3 groups"},
      {"interpolate(x, scale_factor=[1.1])", "kernels disagree"},
      {"einsum(\"abc\", [x])", "does not fit shape"},
      {"quantile(x, 1.5)", "must lie in [0, 1]"},
  };
  for (const auto& [op, cause] : cases) {
    const absl::Status status =
        Evaluate(testing::Sketch(inputs + "y = " + op + "\nreturn y")).status();
    EXPECT_THAT(std::string(status.message()), HasSubstr(cause)) << op;
  }
}

}  // namespace
}  // namespace lockstep
