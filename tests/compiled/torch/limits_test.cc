#include "compiled/torch/limits.h"

#include "compiled/torch/features.h"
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

const std::set<std::string>& Machinery() {
  static const std::set<std::string> all = {"eager",     "compile",      "export",
                                            "aoti",      "ddp",          "fx_trace",
                                            "jit_trace", "frozen_state", "inductor"};
  return all;
}

TEST(TorchLimitsTest, EachHasASourceAndNamesRealMachinery) {
  for (const TorchLimit& limit : TorchLimits()) {
    EXPECT_NE(limit.source, "") << limit.reason;
    EXPECT_THAT(Machinery(), IsSupersetOf(limit.uses)) << limit.reason;
  }
}

TEST(TorchLimitsTest, NoneExcusesAnOrdinaryProgramOrError) {
  for (const char* error : {"", "AssertionError: ", "Unsupported: Observed exception"}) {
    EXPECT_EQ(ReasonFor({Machinery(), "2.16.0", {"add", "write", "gradients"}, error}), "");
  }
}

TEST(TorchLimitsTest, AnOldVersionMayLackItsOwnModulesButNoOtherPackage) {
  const std::string error = "ModuleNotFoundError: No module named ";
  EXPECT_THAT(ReasonFor({{"export"}, "2.5.1", {}, error + "'torch._x'"}), HasSubstr("lacks"));
  EXPECT_EQ(ReasonFor({{"export"}, "2.5.1", {}, error + "'onnxscript'"}), "");
}

TEST(TorchLimitsTest, VersionsCompareByNumber) {
  EXPECT_THAT(ReasonFor({{"compile"}, "2.3.1", {"library op"}}), HasSubstr("needs PyTorch 2.4"));
  EXPECT_EQ(ReasonFor({{"compile"}, "2.4.0a0", {"library op"}}), "");
  EXPECT_EQ(ReasonFor({{"compile"}, "2.16.0", {"library op"}}), "");
}

TEST(TorchLimitsTest, ACombinationWithoutARuleIsTriedFirst) {
  EXPECT_EQ(ReasonFor({{"eager"}, "2.16.0", {"while_loop in vmap"}}), "");
  EXPECT_THAT(ReasonFor({{"eager"}, "2.16.0", {"while_loop in vmap"}, "KeyError"}),
              HasSubstr("no rule for vmap"));
}

TEST(TorchLimitsTest, AJaggedOpMayRefuseItsOperandsInForwardOnly) {
  for (const char* error :
       {"Cannot reduce on both ragged and non-batch dimensions without also reducing on batch",
        "sum(): reducing along a ragged and non-batch dimension is not supported for nested "
        "tensors"}) {
    EXPECT_THAT(ReasonFor({{"eager"}, "2.16.0", {"jagged", "raised in forward"}, error}),
                HasSubstr("refuses"));
    EXPECT_EQ(ReasonFor({{"eager"}, "2.16.0", {"jagged", "raised in backward"}, error}), "");
  }
}

TEST(TorchLimitsTest, AMissingDTypeIsExcusedOnlyInEagerModeOnAGpu) {
  const char* error = R"(NotImplementedError: "addmm_cuda" not implemented for 'Long')";
  EXPECT_THAT(ReasonFor({{"eager"}, "2.11.0", {"gpu"}, error}), HasSubstr("a CUDA kernel"));
  EXPECT_EQ(ReasonFor({{"eager"}, "2.11.0", {}, error}), "");
  EXPECT_EQ(ReasonFor({{"compile"}, "2.11.0", {"gpu"}, error}), "");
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
