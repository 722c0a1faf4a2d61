#include "oracles/compare.h"

#include <gmock/gmock.h>

#include <cmath>

#include "program/random.h"
#include "tests/support/programs.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Oracles : public ::testing::Test {
 protected:
  Oracles() {
    const ObservedTensor matrix{.sizes = {2, 2}, .strides = {2, 1}, .reals = {1, 2, 3, 4}};
    const ObservedTensor index{.dtype = DType::kInt64, .ints = {3}};
    expected_.calls.push_back(
        {.outputs = {{.tensor = matrix, .storage = 1}, {.tensor = index, .storage = 2}},
         .gradients = {matrix},
         .storages = {{.sizes = {4}, .reals = {1, 2, 3, 4}}}});
    actual_ = expected_;
  }

  CallObservation& expected() { return expected_.calls[0]; }
  CallObservation& actual() { return actual_.calls[0]; }
  Comparison Result() const { return Compare(program_, expected_, actual_); }

  std::vector<std::string> Found() const {
    std::vector<std::string> found;
    for (const Divergence& divergence : Result().divergences) {
      found.push_back(std::string(KindName(divergence.kind)) + ": " + divergence.message);
    }
    return found;
  }

  bool Accepts(double value, double radius, double got) {
    expected().outputs[0].tensor.reals[0] = value;
    expected().outputs[0].tensor.radii = {radius, 0, 0, 0};
    actual().outputs[0].tensor.reals[0] = got;
    return Result().verdict == Verdict::kAgree;
  }

  const Program program_ = testing::Sketch(
      "x: float32[2, 2] grad = 1, 2, 3, 4; y = clone(x); i = argmax(x); return y, i");
  Observation expected_;
  Observation actual_;
};

TEST_F(Oracles, AgreementCountsOutputsAndGradientsButNotUntouchedStorages) {
  const Comparison result = Result();
  EXPECT_EQ(result.verdict, Verdict::kAgree);
  EXPECT_EQ(result.values.compared, 5);
  EXPECT_EQ(result.gradients.compared, 4);
}

TEST_F(Oracles, ReportsTheWorstElement) {
  expected().outputs[0].tensor.radii = {0, 5, 0.25, 0};
  actual().outputs[0].tensor.reals = {1.5, 2, 9, 4};
  EXPECT_THAT(
      Found(),
      ElementsAre("value: output y is wrong in 2 of 4 elements: [1, 0] is 9, expected 3 +- 0.25"));
  EXPECT_EQ(Result().divergences[0].elements->map, "X?X.");
  EXPECT_EQ(Result().values.undecided, 1);
}

TEST_F(Oracles, NonFiniteValuesMatchOnlyThemselves) {
  EXPECT_TRUE(Accepts(NAN, 0, NAN));
  EXPECT_TRUE(Accepts(INFINITY, 0, INFINITY));
  EXPECT_TRUE(Accepts(1, INFINITY, NAN));
  EXPECT_FALSE(Accepts(NAN, 0, 1));
  EXPECT_FALSE(Accepts(1, 1e30, NAN));
  EXPECT_FALSE(Accepts(INFINITY, 0, -INFINITY));
}

TEST_F(Oracles, TheRadiusIsTheBoundary) {
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const double value = random.Uniform() * 100 - 50;
    const double radius = random.Uniform() * 20 + 1e-3;
    const double sign = random.Chance(0.5) ? 1 : -1;
    EXPECT_TRUE(Accepts(value, radius, value + sign * 0.999 * radius));
    EXPECT_FALSE(Accepts(value, radius, value + sign * 1.001 * radius));
  }
}

TEST_F(Oracles, IntegersAreExactUpToTies) {
  expected().outputs[1].tensor.ints = {INT64_MAX};
  actual().outputs[1].tensor.ints = {INT64_MAX - 1};
  EXPECT_EQ(Result().verdict, Verdict::kDiverged);
  expected().outputs[1].tensor.alternatives[0] = {INT64_MAX - 1};
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
}

TEST_F(Oracles, ShapeAndDType) {
  actual().outputs[0].tensor.sizes = {4};
  actual().outputs[1].tensor.dtype = DType::kInt32;
  EXPECT_THAT(Found(), ElementsAre("shape: output y has shape [4], expected [2, 2]",
                                   "dtype: output i is int32, expected int64"));
}

TEST_F(Oracles, AStrayWriteToAnInput) {
  actual().storages[0].reals[3] = 0;
  EXPECT_THAT(
      Found(),
      ElementsAre(HasSubstr("mutation: after the call, the storage of x is wrong in 1 of 4")));
}

TEST_F(Oracles, AnAbsentGradientIsMinorOnlyAgainstZeros) {
  actual().gradients[0].reset();
  EXPECT_THAT(Found(),
              ElementsAre("gradient: the gradient of x is None, expected one that is not zero"));
  expected().gradients[0]->reals = {0, 0, 0, 0};
  EXPECT_TRUE(Result().has_only_minor_divergences());
  expected().gradients[0]->may_be_absent = true;
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  expected().gradients[0]->reals[0] = 1;
  actual().gradients.clear();
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  EXPECT_EQ(Result().gradients.compared, 0);
}

TEST_F(Oracles, AliasingIgnoresHowFreshStoragesAreNumbered) {
  actual().outputs[0].storage = 7;
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  actual().outputs[1].storage = 7;
  EXPECT_THAT(
      Found(),
      ElementsAre("alias: output i has the memory of output y, expected memory of its own"));
  actual().outputs[0].storage = 0;
  EXPECT_THAT(Found(),
              ElementsAre("alias: output y has the memory of input x, expected memory of its own"));
  expected().outputs[0].storage = ObservedOutput::kUnknownStorage;
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
}

TEST_F(Oracles, StridesComeAfterEverythingElse) {
  actual().outputs[0].tensor.strides = {1, 2};
  EXPECT_TRUE(Result().has_only_minor_divergences());
  actual().gradients[0]->reals[0] = 1.05;
  EXPECT_THAT(Found(), ElementsAre(HasSubstr("gradient:"), HasSubstr("stride:")));
}

TEST_F(Oracles, FailuresOfTheTarget) {
  actual().failure = {Failure::Phase::kBackward, "KeyError: 1"};
  EXPECT_THAT(Found(), ElementsAre("error: backward raises KeyError: 1"));
  actual_ = {};
  EXPECT_THAT(Found(), ElementsAre("shape: the target reports 0 outputs, expected 2"));
  actual_ = {.outcome = Observation::Outcome::kCrashed, .detail = "SIGSEGV\nstack"};
  EXPECT_THAT(Found(), ElementsAre("crash: the target crashes: SIGSEGV"));
  actual_ = {.outcome = Observation::Outcome::kUnsupported, .detail = "no scan"};
  EXPECT_EQ(Result().verdict, Verdict::kUnsupported);
}

TEST_F(Oracles, TolerancesPassRoundingAndKeepUnchangedStoragesTight) {
  expected_ = WithTolerances(program_, expected_);
  actual().storages[0].reals[0] = std::nextafter(1.0F, 2.0F);
  actual().outputs[0].tensor.reals[0] = 1.00001;
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  actual().outputs[0].tensor.reals[0] = 1.01;
  actual().storages[0].reals[0] = 1.00001;
  EXPECT_THAT(Found(), ElementsAre(HasSubstr("value:"), HasSubstr("mutation:")));
}

TEST(Tolerances, LetOnlyInterpolatedBytesBeOffByOne) {
  const Program program = testing::Sketch(R"(
    x: uint8[1, 1, 2, 1] = 5, 0
    smooth = opaque("upsample_bilinear2d", [x, [1, 1], False])
    later = clone(smooth)
    picked = opaque("upsample_nearest2d", [x, [1, 1]])
    return later, picked)");
  const ObservedOutput three{.tensor = {.dtype = DType::kUInt8, .sizes = {1}, .ints = {3}}};
  const Observation expected = WithTolerances(program, {.calls = {{.outputs = {three, three}}}});
  EXPECT_THAT(expected.calls[0].outputs[0].tensor.radii, ElementsAre(1));
  EXPECT_THAT(expected.calls[0].outputs[1].tensor.radii, ElementsAre());
}

TEST_F(Oracles, TolerancesPassAGradientThatIsOnlyRoundingNoise) {
  Observation twin = expected_;
  twin.calls[0].gradients[0]->reals = {1e-17, 0, 0, 0};
  expected().gradients[0]->reals = {-5e-8, 0, 1e-8, 0};
  expected_ = WithTolerances(program_, expected_, twin);
  actual().gradients[0]->reals = {3e-7, 0, -2e-7, 0};
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  actual().gradients[0]->reals[1] = 1e-5;
  EXPECT_EQ(Result().verdict, Verdict::kDiverged);
}

TEST_F(Oracles, ALargeTensorHidesNoErrorInASmallOne) {
  expected().outputs[0].tensor.reals = actual().outputs[0].tensor.reals = {1e7, 2e7, 3e7, 4e7};
  expected_ = WithTolerances(program_, expected_, expected_);
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  actual().gradients[0]->reals = {0, 0, 0, 0};
  EXPECT_THAT(Found(), ElementsAre(HasSubstr("gradient:")));
}

TEST_F(Oracles, AgreeingOnAlmostNothingIsInconclusive) {
  expected().outputs[1].tensor.radii = {INFINITY};
  expected().outputs[0].tensor.radii = {INFINITY, INFINITY, INFINITY, INFINITY};
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
  expected().gradients[0]->radii = {9, 9, 9, 9};
  EXPECT_EQ(Result().verdict, Verdict::kInconclusive);
  actual().gradients[0]->reals[0] = 20;
  EXPECT_EQ(Result().verdict, Verdict::kDiverged);
}

TEST_F(Oracles, SaysWhenTheTargetReportsNoGradients) {
  EXPECT_FALSE(Result().lacks_gradients);
  actual().gradients.clear();
  EXPECT_TRUE(Result().lacks_gradients);
  EXPECT_EQ(Result().verdict, Verdict::kAgree);
}

}  // namespace
}  // namespace lockstep
