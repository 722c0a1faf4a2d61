#include "program/features.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/programs.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using testing::Sketch;

TEST(Features, FamiliesOnSeparateValuesDoNotInteract) {
  const Features features = AnalyseFeatures(Sketch(R"(
    x: float32[2, 3]
    y: float32[3]
    a = vmap([x], [0], [0]) (row) { s = sin(row); return s }
    b = exp(a)
    c = clone(y)
    mul_(c, 2)
    return b, c)"));
  EXPECT_THAT(features.ops, ElementsAre("clone", "exp", "mul_", "sin", "vmap"));
  EXPECT_THAT(features.families, ElementsAre(Family::kVmap, Family::kMutation));
  EXPECT_THAT(features.interactions, IsEmpty());
  EXPECT_THAT(features.aliasing, IsEmpty());
}

TEST(Features, AWriteThroughAViewMeetsWhatReadsItsBase) {
  const Features features = AnalyseFeatures(Sketch(R"(
    x: float32[2, 3]
    row = select(x, 0, 1)
    zero_(row)
    a = vmap([x], [0], [0]) (entry) { s = sin(entry); return s }
    return a, row)"));
  EXPECT_THAT(features.interactions, ElementsAre(Pair(Family::kVmap, Family::kMutation)));
  EXPECT_THAT(features.aliasing, ElementsAre("output_aliases", "writes_input", "writes_view"));
}

TEST(Features, WhatIsNestedInteractsWithEverythingAroundIt) {
  const Features features = AnalyseFeatures(Sketch(R"(
    library twice (a) { b = clone(a); mul_(b, 2); return b }
    x: float32[3]
    p: bool[]
    y = cond(p, [x]) (t) { u = call("twice", [t]); return u } (e) { f = neg(e); return f }
    return y)"));
  EXPECT_THAT(features.interactions, ElementsAre(Pair(Family::kCustomOps, Family::kControlFlow),
                                                 Pair(Family::kCustomOps, Family::kMutation),
                                                 Pair(Family::kControlFlow, Family::kMutation)));
}

TEST(Features, AJaggedValueStaysJaggedThroughPointwiseOps) {
  const Features features = AnalyseFeatures(Sketch(R"(
    x: float32[4, 3]
    cuts: int64[3] = 0, 1, 4
    j = nested_tensor_from_jagged(x, cuts)
    k = sin(j)
    s = sum(k, [1])
    add_(s, 1)
    return s)"));
  EXPECT_THAT(features.interactions, ElementsAre(Pair(Family::kNested, Family::kMutation)));
}

TEST(Features, NamesWhatChangesBetweenCalls) {
  Program program = Sketch(R"(
    x: float32[2, 2]
    y: float32[2, 2]
    n: int = 2
    z = add(x, y, n)
    return z)");
  EXPECT_THAT(AnalyseFeatures(program).calls, ElementsAre("scalar_input"));
  Call& second = program.calls.emplace_back(Call(program.calls[0]));
  second.bindings[1].storage = second.bindings[0].storage;
  second.bindings[1].strides = {1, 2};
  second.bindings[2].scalar = Arg::Int(3);
  const Features features = AnalyseFeatures(program);
  EXPECT_THAT(features.calls, ElementsAre("overlap_changes", "scalar_changes", "scalar_input",
                                          "several_calls", "stride_changes"));
  EXPECT_THAT(features.aliasing, ElementsAre("overlapping_inputs", "strided_input"));
}

}  // namespace
}  // namespace lockstep
