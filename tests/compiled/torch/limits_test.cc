#include "compiled/torch/limits.h"

#include <algorithm>

#include "compiled/torch/features.h"
#include "compiled/torch/modes.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;

std::string ReasonFor(const TorchRun& run) {
  const TorchLimit* limit = FindTorchLimit(run);
  return limit == nullptr ? "" : limit->reason;
}

TEST(TorchLimitsTest, EachHasASourceAndNamesRealPipelines) {
  for (const TorchLimit& limit : TorchLimits()) {
    EXPECT_NE(limit.source, "") << limit.reason;
    for (const std::string& prefix : limit.pipelines) {
      EXPECT_TRUE(
          std::any_of(Pipelines().begin(), Pipelines().end(),
                      [&](const Pipeline& pipeline) { return pipeline.name.starts_with(prefix); }))
          << prefix;
    }
  }
}

TEST(TorchLimitsTest, NoneExcusesAnOrdinaryProgramOrError) {
  for (const Pipeline& pipeline : Pipelines()) {
    for (const char* error : {"", "AssertionError: ", "Unsupported: Observed exception"}) {
      EXPECT_EQ(ReasonFor({pipeline.name, "2.14.1", {"add", "write", "gradients"}, error}), "");
    }
  }
}

TEST(TorchLimitsTest, VersionsCompareByNumber) {
  EXPECT_THAT(ReasonFor({"inductor", "2.3.1", {"library op"}}), HasSubstr("needs PyTorch 2.4"));
  EXPECT_EQ(ReasonFor({"inductor", "2.4.0a0", {"library op"}}), "");
  EXPECT_EQ(ReasonFor({"inductor", "2.14.1", {"library op"}}), "");
}

TEST(TorchLimitsTest, ACombinationWithoutARuleIsTriedFirst) {
  EXPECT_EQ(ReasonFor({"eager", "2.14.1", {"while_loop in vmap"}}), "");
  EXPECT_THAT(ReasonFor({"eager", "2.14.1", {"while_loop in vmap"}, "KeyError"}),
              HasSubstr("no rule for vmap"));
}

TEST(TorchLimitsTest, AJaggedOpMayRefuseItsOperandsInForwardOnly) {
  for (const char* error :
       {"Cannot reduce on both ragged and non-batch dimensions without also reducing on batch",
        "sum(): reducing along a ragged and non-batch dimension is not supported for nested "
        "tensors"}) {
    EXPECT_THAT(ReasonFor({"eager", "2.14.1", {"jagged", "raised in forward"}, error}),
                HasSubstr("refuses"));
    EXPECT_EQ(ReasonFor({"eager", "2.14.1", {"jagged", "raised in backward"}, error}), "");
  }
}

TEST(TorchLimitsTest, AMissingDTypeIsExcusedOnlyInEagerModeOnAGpu) {
  const char* error = R"(NotImplementedError: "addmm_cuda" not implemented for 'Long')";
  EXPECT_THAT(ReasonFor({"eager", "2.11.0", {"gpu"}, error}), HasSubstr("a CUDA kernel"));
  EXPECT_EQ(ReasonFor({"eager", "2.11.0", {}, error}), "");
  EXPECT_EQ(ReasonFor({"inductor", "2.11.0", {"gpu"}, error}), "");
}

TEST(TorchFeaturesTest, NamesWhatIsNestedInWhat) {
  const std::set<std::string> features = TorchFeatures(testing::Sketch(R"(
      function same (a) { b = clone(a); return b }
      x: float32[2, 2] grad
      y = vmap([x], [0], [0]) (e) { c = call("same", [e]); mul_(c, 2); return c }
      n = size(y, 0)
      return n)"));
  EXPECT_THAT(features, IsSupersetOf({"function in vmap", "write in vmap", "clone in function",
                                      "gradients", "scalar output"}));
  EXPECT_THAT(features, Not(Contains("size in vmap")));
}

}  // namespace
}  // namespace lockstep
