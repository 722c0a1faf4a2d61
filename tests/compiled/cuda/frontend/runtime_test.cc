#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiled/cuda/frontend/cuda_target.h"
#include "compiled/cuda/frontend/runtime/compiled_program.h"
#include "tests/compiled/cuda/frontend/support.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep::cuda {
namespace {

using testing::FailsWith;
using ::testing::HasSubstr;

struct Work {
  int traces = 0;
  int segments = 0;
  int nodes = 0;
};

Work WorkFor(const Program& program) {
  EXPECT_EQ(Disagreement(program, "guard"), "");
  Work work;
  const auto count = [&](const prim::Graph& graph) {
    ++work.segments;
    work.nodes += graph.size();
    return absl::OkStatus();
  };
  const auto backend = prim::MakeHostBackend(prim::Stage::kInput);
  CompiledProgram compiled(program, *backend, {.observer = count});
  for (const Call& call : program.calls) EXPECT_OK(compiled.Run(call));
  work.traces = compiled.trace_count();
  return work;
}

TEST(Guards, NewDataReusesTheArtifact) {
  const Work work = WorkFor(WithCalls("y = exp(x); return y",
                                      {"x: float32[2] grad = 1, 2", "x: float32[2] grad = 3, 4"}));
  EXPECT_EQ(work.traces, 1);
  EXPECT_EQ(work.segments, 1);
}

TEST(Guards, AnythingElseIsTracedAgain) {
  const std::string inputs = "x: float32[2, 2]\ny: float32[2, 2]\nn: int = 2";
  void (*const changes[])(Call&) = {
      [](Call& call) { call.bindings[0].sizes = {1, 2}; },
      [](Call& call) { call.bindings[0].strides = {1, 2}; },
      [](Call& call) { call.bindings[0].requires_grad = true; },
      [](Call& call) { call.bindings[1].storage = call.bindings[0].storage; },
      [](Call& call) { call.bindings[2].scalar = Arg::Int(3); },
  };
  for (const auto change : changes) {
    Program program = WithCalls("z = add(x, y, n); return z", {inputs, inputs, inputs});
    change(program.calls[1]);
    EXPECT_EQ(WorkFor(program).traces, 2);
  }
}

TEST(Segments, EachBranchIsCompiledOnce) {
  const Work work = WorkFor(WithCalls(
      "p = gt(x, 0); y = cond(p, [x]) (a) { b = sin(a); return b } (c) { d = cos(c); return d }\n"
      "return y",
      {"x: float32[] grad = 1", "x: float32[] grad = -1", "x: float32[] grad = 2",
       "x: float32[] grad = -2"}));
  EXPECT_EQ(work.traces, 2);
  EXPECT_EQ(work.segments, 3);
}

TEST(Segments, AMaskIsSpecialisedOnItsCountAlone) {
  const Work work = WorkFor(WithCalls("m = gt(x, 0); y = masked_select(x, m); return y",
                                      {"x: float32[3] grad = 1, -1, 2",
                                       "x: float32[3] grad = -1, 3, 4", "x: float32[3] grad = 5"}));
  EXPECT_EQ(work.traces, 2);
}

TEST(Segments, ALoopCostsTheSameForEachTrip) {
  const auto nodes = [](const std::string& trips) {
    return WorkFor(WithCalls("y = while_loop([x]) (a) { p = gt(a, 0); return p }"
                             " (b) { c = sub(b, 1); return c }\nreturn y",
                             {"x: float32[] grad = " + trips}))
        .nodes;
  };
  EXPECT_LT(nodes("400"), 11 * nodes("40"));
}

TEST(Target, ShowsEachForm) {
  const Program program = testing::Sketch("x: float32[2]\ny = exp(x)\nreturn y");
  const auto show = [&](CudaText text) {
    return ShowCuda(program, text, {.device = "sim"}).value_or("");
  };
  EXPECT_THAT(show(CudaText::kPasses), HasSubstr("// Segment 0: simplify"));
  EXPECT_THAT(show(CudaText::kCuda), HasSubstr("__global__"));
  EXPECT_THAT(show(CudaText::kPtx), HasSubstr(".entry"));
}

TEST(Target, RefusesUnknownNames) {
  EXPECT_THAT(MakeCudaTarget({.fault = "clone-elidd"}), FailsWith("did you mean 'clone-elided'"));
  ASSERT_OK_AND_ASSIGN(const auto target, MakeCudaTarget({}));
  EXPECT_THAT(target->Run({}, {.stage = "link"}), FailsWith("its stages are trace, batch"));
}

}  // namespace
}  // namespace lockstep::cuda
