#include <algorithm>

#include "compiled/cuda/backend/codegen/gemm.h"
#include "compiled/cuda/backend/codegen/kernel.h"
#include "compiled/cuda/backend/passes/pipeline.h"
#include "compiled/cuda/backend/runtime/kernel_cache.h"
#include "tests/compiled/cuda/backend/support.h"
#include "tests/support/status_matchers.h"

namespace lockstep::cuda::prim {
namespace {

using enum DType;
using enum StepKind;
using ::lockstep::testing::FailsWith;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

StagedGraph Compiled(const CaseBuilder& b, std::vector<ValueId> outputs) {
  Switchboard switches;
  return RunPasses(b.Done(std::move(outputs)).graph, kStages.back(), {}, switches).value();
}

std::vector<StepKind> Kinds(const StagedGraph& staged) {
  std::vector<StepKind> kinds;
  for (const Step& step : staged.schedule.steps) kinds.push_back(step.kind);
  return kinds;
}

ValueId Softmax(Builder& b, ValueId x) {
  const auto spread = [&](Combiner combiner, ValueId of) {
    return b.Broadcast(b.Reduce(combiner, of, {1}, true), b.shape(x));
  };
  const ValueId exp = b.Unary(Fn::kExp, b.Binary(Fn::kSub, x, spread(Combiner::kMax, x)));
  return b.Binary(Fn::kDiv, exp, spread(Combiner::kAdd, exp));
}

TEST(Simplify, CollapsesViewsSharesWorkAndFoldsConstants) {
  CaseBuilder b;
  const ValueId x = b.Counting(kFloat32, {4, 6});
  const ValueId view = b.SliceAlong(b.Transpose(b.SliceAlong(x, 0, 1, 3), {1, 0}), 0, 2, 1);
  const ValueId same = b.Binary(Fn::kMul, view, b.Splat(b.type(view), 1));
  const ValueId sum = b.Binary(Fn::kAdd, b.Unary(Fn::kExp, view), b.Unary(Fn::kExp, same));
  const ValueId squares = b.Binary(Fn::kMul, b.Iota(3), b.Iota(3));
  EXPECT_EQ(ToString(Compiled(b, {sum, squares}).schedule.graph),
            "%0 = parameter 0 : float32[4,6]\n"
            "%1 = strided_read(%0) sizes=[1,3] strides=[0,6] offset=8 : float32[1,3]\n"
            "%2 = exp(%1) : float32[1,3]\n"
            "%3 = add(%2, %2) : float32[1,3]\n"
            "%4 = literal {0, 1, 4} : int64[3]\n"
            "return %3, %4\n");
}

TEST(Fuse, AGraphThatOnlyRenamesMemoryHasNoSteps) {
  CaseBuilder b;
  const ValueId x = b.Counting(kFloat32, {2, 3});
  const ValueId back = b.Transpose(b.Transpose(x, {1, 0}), {1, 0});
  EXPECT_THAT(Kinds(Compiled(b, {b.Reshape(back, {6}), b.Bitcast(x, kInt8)})), IsEmpty());
}

TEST(Fuse, AChainWithSavedValuesViewsAndAShortSumIsOneKernel) {
  CaseBuilder b;
  const ValueId x = b.Transpose(b.Counting(kFloat32, {5, 3}), {1, 0});
  const ValueId sum = b.Reduce(Combiner::kAdd, b.Unary(Fn::kSin, x), {1}, false);
  const ValueId exp = b.Unary(Fn::kExp, sum);
  EXPECT_THAT(Kinds(Compiled(b, {exp, b.Binary(Fn::kMul, exp, sum)})), ElementsAre(kElementwise));
}

TEST(Fuse, NothingCrossesABarrier) {
  CaseBuilder b;
  const ValueId inner = b.Barrier(b.Unary(Fn::kNeg, b.Counting(kFloat32, {4})));
  EXPECT_THAT(Kinds(Compiled(b, {b.Unary(Fn::kNeg, inner)})),
              ElementsAre(kElementwise, kElementwise));
}

TEST(Fuse, LongRowsGetBlocksWithTheirOperandsFusedIn) {
  CaseBuilder b;
  const ValueId x = b.Counting(kFloat32, {3, 100});
  const ValueId squares = b.Reduce(Combiner::kAdd, b.Binary(Fn::kMul, x, x), {1}, false);
  EXPECT_THAT(Kinds(Compiled(b, {squares})), ElementsAre(kBlockReduce));
}

TEST(Gemm, ReadsATransposedWindowInPlace) {
  CaseBuilder b;
  const ValueId left = b.Counting(kFloat32, {2, 3});
  const ValueId window = b.SliceAlong(b.Counting(kFloat32, {4, 7}), 1, 2, 3);
  const StagedGraph staged = Compiled(b, {b.Matmul(left, b.Transpose(window, {1, 0}))});
  ASSERT_THAT(Kinds(staged), ElementsAre(kGemm));
  EXPECT_THAT(ToString(EmitGemm(staged.schedule.graph, staged.schedule.steps[0])),
              HasSubstr("TN, m=4, n=2, k=3, a=%1+8, lda=7"));
}

TEST(PlanMemory, AChainAlternatesBetweenTwoBuffers) {
  CaseBuilder b;
  ValueId x = b.Counting(kFloat32, {4, 4});
  for (int i = 0; i < 6; ++i) x = b.Matmul(x, x);
  EXPECT_THAT(Compiled(b, {x}).plan.buffer_bytes, ElementsAre(64, 64));
}

TEST(EmitKernel, GivesOneSourceForManyShapes) {
  const auto sources = [](const Shape& shape) {
    CaseBuilder b;
    const StagedGraph staged = Compiled(b, {Softmax(b, b.Counting(kFloat32, shape))});
    std::vector<std::string> all;
    for (const Step& step : staged.schedule.steps) {
      all.push_back(EmitKernel(staged.schedule.graph, step).source);
    }
    return all;
  };
  EXPECT_EQ(sources({3, 40}), sources({7, 500}));
}

TEST(DeviceBackend, ExplainsEveryStage) {
  CaseBuilder b;
  const Case test = b.Done({Softmax(b, b.Counting(kFloat16, {2, 40}))});
  ASSERT_OK_AND_ASSIGN(const std::vector<Listing> listings,
                       SimBackend().backend->Explain(test.graph));
  std::vector<std::string> stages;
  for (const Listing& listing : listings) stages.push_back(listing.stage);
  ASSERT_THAT(stages,
              ElementsAre("input", "lower", "simplify", "fuse", "plan_memory", "cuda", "ptx"));
  EXPECT_THAT(listings[5].text, HasSubstr("// step_0<<<2, 64>>>(40, "));
  EXPECT_THAT(listings[6].text, HasSubstr("shfl.sync.down"));
}

// The simulator reads PTX, so only this test shows that a GPU could load it.
TEST(DeviceBackend, KernelsAssemble) {
  SimBackend sim;
  const Nvrtc nvrtc = Nvrtc::Open().value();
  for (uint64_t seed = 0; seed < 12; ++seed) {
    ASSERT_OK_AND_ASSIGN(const auto listings, sim.backend->Explain(RandomCase(seed).graph));
    EXPECT_OK(nvrtc.Compile(listings[5].text, {.cubin = true, .fast_compile = true}));
  }
}

TEST(DeviceBackend, RefusesATensorTooLargeToIndex) {
  CaseBuilder b;
  const Case test = b.Done({b.Splat({kInt8, {1 << 16, 1 << 16}}, 1)});
  EXPECT_THAT(SimBackend().backend->Compile(test.graph), FailsWith("at most 2147483647 elements"));
}

TEST(KernelCache, CompilesWaitingKernelsTogetherAndForgetsTheUnused) {
  SimBackend sim;
  KernelCache cache(*sim.device, Nvrtc::Open().value(), /*capacity=*/2);
  const auto source = [](int i) { return absl::StrCat("(int* p) { *p = ", i, "; }"); };
  const auto kept = cache.Request(source(0));
  const auto dropped = cache.Request(source(1));
  ASSERT_OK(cache.EnsureLoaded(*kept));
  EXPECT_EQ(dropped->module, kept->module);
  for (int i = 2; i < 8; ++i) {
    cache.Request(source(i));
    EXPECT_EQ(cache.Request(source(0)), kept);
  }
  EXPECT_NE(cache.Request(source(1)), dropped);
}

TEST(KernelCache, ABrokenKernelDoesNotSpoilItsNeighboursForGood) {
  SimBackend sim;
  KernelCache cache(*sim.device, Nvrtc::Open().value());
  cache.Request("() {}");
  EXPECT_THAT(cache.EnsureLoaded(*cache.Request("() { nonsense; }")), FailsWith("nonsense"));
  EXPECT_OK(cache.EnsureLoaded(*cache.Request("() {}")));
}

}  // namespace
}  // namespace lockstep::cuda::prim
