#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "compiled/cuda/frontend/cuda_target.h"
#include "generators/generator.h"
#include "program/listing.h"
#include "program/op_spec.h"
#include "program/random.h"
#include "program/traverse.h"
#include "tests/compiled/cuda/frontend/support.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep::cuda {
namespace {

using ::testing::HasSubstr;
using Reals = std::vector<double>;

// With cotangents of 1: the first output, and the gradient of the first input (empty for None).
void Check(const std::string& sketch, const Reals& output, const Reals& gradient) {
  SCOPED_TRACE(sketch);
  Program program = testing::Sketch(sketch);
  program.calls[0].cotangent.reals = {1};
  for (const char* stage : {"trace", ""}) {
    const Observation seen = RunAt(program, stage);
    ASSERT_EQ(seen.calls.size(), 1);
    ASSERT_FALSE(seen.calls[0].failure) << seen.calls[0].failure->message;
    EXPECT_EQ(seen.calls[0].outputs[0].tensor.reals, output);
    EXPECT_EQ(seen.calls[0].gradients[0].value_or(ObservedTensor{}).reals, gradient);
  }
}

// `body` may read x = 1, 2, 3, 4, which requires a gradient.
void CheckOnX(const std::string& body, const Reals& output, const Reals& gradient,
              const std::string& custom_ops = "") {
  Check(custom_ops + "\nx: float32[4] grad = 1, 2, 3, 4\n" + body, output, gradient);
}

TEST(Mutation, WritesReachEveryViewAndCutTheGradient) {
  CheckOnX("y = clone(x); m = view(y, [2, 2]); d = diagonal(m); zero_(d); return y", {0, 2, 3, 0},
           {0, 1, 1, 0});
  CheckOnX("y = clone(x); w = unfold(y, 0, 1, 3); mul_(w, 5); return y", {5, 2, 3, 20},
           {5, 1, 1, 5});
  CheckOnX("y = mul(x, 2); no_grad() () { fill_(y, 7) }; return y", {7, 7, 7, 7}, {2, 2, 2, 2});
  CheckOnX("y = detach(x); b = view_dtype(y, int32); c = view_dtype(b, float32); return c",
           {1, 2, 3, 4}, {});
}

TEST(Mutation, AsStridedReadsOutsideItsInputWithoutAGradient) {
  CheckOnX("s = slice(x, 0, 0, 2); y = as_strided(s, [3], [1], 1); return y", {2, 3, 4},
           {0, 1, 0, 0});
}

TEST(Derivatives, FollowPyTorchAtKinksAndTies) {
  CheckOnX("y = clamp(x, 2, 3); return y", {2, 2, 3, 3}, {0, 1, 1, 0});
  CheckOnX("s = sub(x, 2); y = relu(s); return y", {0, 0, 1, 2}, {0, 0, 1, 1});
  CheckOnX("t = full([4], 2.0); y = maximum(x, t); return y", {2, 2, 3, 4}, {0, 0.5, 1, 1});
  CheckOnX("y = floor(x); return y", {1, 2, 3, 4}, {0, 0, 0, 0});
  CheckOnX("y = zeros([4]); lt_(y, x); return y", {1, 1, 1, 1}, {0, 0, 0, 0});
}

TEST(Derivatives, OfAScaledQuotientDoNotOverflowOnTheWay) {
  CheckOnX(
      "z = zeros([4]); d = full([4], 0.25); q = addcdiv(z, x, d, 0.0); y = mul(q, 3e38)\n"
      "return y",
      {0, 0, 0, 0}, {0, 0, 0, 0});
}

TEST(Derivatives, Nest) {
  CheckOnX(
      "z = sub(x, 2); g = grad([z]) (a) { c = pow(a, 0); l = sum(c); return l }\n"
      "y = add(g, x); return y",
      {1, 2, 3, 4}, {1, 1, 1, 1});
  CheckOnX("y = grad([x]) (a) { c = pow(a, 3); l = sum(c); return l }; return y", {3, 12, 27, 48},
           {6, 12, 18, 24});
  CheckOnX("y = grad([x]) (a) { c = mul(a, x); l = sum(c); return l }; return y", {1, 2, 3, 4},
           {1, 1, 1, 1});
  CheckOnX("y = jacfwd(x) (a) { p = prod(a); return p }; return y", {24, 12, 8, 6},
           {26, 19, 14, 11});
  CheckOnX(
      "m = full([4], 3.0); y = grad([x]) (a) { c = copysign(a, m); l = sum(c); return l }\n"
      "return y",
      {1, 1, 1, 1}, {0, 0, 0, 0});
}

TEST(Derivatives, OfAScatteredProductHoldToSecondOrderAtAZero) {
  Check(
      "x: float32[2] grad = 0, 3\ni = tensor([0, 0]); b = ones([1])\n"
      "y = grad([x]) (a) { p = scatter_reduce(b, 0, i, a, \"prod\"); l = sum(p); return l }\n"
      "return y",
      {3, 0}, {1, 1});
}

TEST(Derivatives, OfWhatTakesNoPartAreZeros) {
  CheckOnX(
      "i = zeros([0], int64); b = ones([1]); y = scatter_reduce(b, 0, i, x, \"sum\"); return y",
      {1}, {0, 0, 0, 0});
  CheckOnX(
      "image = ones([1, 1, 1, 1]); far = add(x, 5); grid = view(far, [1, 1, 2, 2])\n"
      "s = grid_sample(image, grid); y = sqrt(s); return y",
      {0, 0}, {0, 0, 0, 0});
}

TEST(Derivatives, NoGradAndPaddingRowsStopOnlyReverseMode) {
  CheckOnX(
      "y, t = jvp([x], [x]) (a) { b = no_grad() () { c = mul(a, a); return c }; return b }\n"
      "return t",
      {2, 8, 18, 32}, {});
  CheckOnX(
      "w = view(x, [4, 1]); i = arange(0, 4)\n"
      "y, t = jvp([w], [w]) (a) { e = embedding(i, a, 2); return e }; return t",
      {1, 2, 3, 4}, {1, 1, 0, 1});
}

TEST(Vmap, WritesThroughAndAliasesItsInputs) {
  CheckOnX(
      "y = clone(x); m = view(y, [2, 2])\n"
      "r = vmap([m], [1], [0]) (c) { e = select(c, 0, 1); mul_(e, 10); return e }\n"
      "add_(r, 1); return y",
      {1, 2, 31, 41}, {1, 1, 10, 10});
}

TEST(Vmap, ALoopThatSeesABatchGivesEachEntryItsOwnResult) {
  CheckOnX(
      "m = view(x, [2, 2]); z = ones([]); y = vmap([m], [0], [0]) (a) {\n"
      "  r = while_loop([z]) (c) { t = lt(c, 1); return t } (d) { s = sum(a); n = add(d, s); "
      "return n }; return r }\n"
      "setitem(y, [0:1], 0); return y",
      {0, 1}, {});
}

TEST(Vmap, TakesEachEntrysOwnBranch) {
  CheckOnX(
      "y = vmap([x], [0], [0]) (a) { p = gt(a, 2)\n"
      "  r = cond(p, [a]) (b) { s = square(b); return s } (c) { n = neg(c); return n }\n"
      "  return r }\nreturn y",
      {-1, -2, 9, 16}, {-1, -1, 6, 8});
}

TEST(Vmap, RunsEachEntrysLoopToItsEnd) {
  CheckOnX(
      "y = vmap([x], [0], [0]) (a) {\n"
      "  r = while_loop([a]) (b) { p = lt(b, 4); return p } (c) { d = mul(c, 2); return d }\n"
      "  return r }\nreturn y",
      {4, 4, 6, 4}, {4, 2, 2, 1});
}

TEST(CustomOps, UseTheirRulesAndNotTheirBodies) {
  const std::string op =
      "function f (a) { b = mul(a, 2); return b } backward (a, o, g) { d = mul(g, 5); return d }"
      " jvp (a, o, t) { d = mul(t, 7); return d }";
  const std::string batched =
      "y = vmap([x], [0], [0]) (e) { r = call(\"f\", [e]); return r }; return y";
  CheckOnX(batched, {2, 4, 6, 8}, {5, 5, 5, 5}, op);
  CheckOnX(batched, {3, 6, 9, 12}, {3, 3, 3, 3}, op + " vmap (a) { b = mul(a, 3); return b }");
  CheckOnX("y, t = jvp([x], [x]) (e) { r = call(\"f\", [e]); return r }; return t", {7, 14, 21, 28},
           {7, 7, 7, 7}, op);
}

TEST(ControlFlow, ScansBackwards) {
  CheckOnX(
      "z = zeros([]); c, ys = scan([z], [x], reverse=True) (s, e) {\n"
      "  n = add(s, e); y = clone(n); return n, y }\nreturn ys",
      {10, 9, 7, 4}, {1, 2, 3, 4});
}

TEST(Jagged, SkipsHolesAndEmptyRows) {
  CheckOnX(
      "v = view(x, [4, 1]); o = tensor([0, 2, 2, 4]); n = tensor([1, 0, 2])\n"
      "j = nested_tensor_from_jagged(v, o, n); y = sum(j, [1]); return y",
      {1, 0, 7}, {1, 0, 1, 1});
}

TEST(Jagged, PaddingTakesNoShareOfAnExtremesGradient) {
  Check(
      "x: float32[3, 1] grad = inf, 2, 2\no = tensor([0, 1, 3])\n"
      "j = nested_tensor_from_jagged(x, o); y = amin(j, [1]); return y",
      {INFINITY, 2}, {1, 0.5, 0.5});
}

TEST(Catalogue, EveryOpButOpaqueCallsCompiles) {
  for (const OpSpec& spec : OpCatalogue()) {
    EXPECT_EQ(CudaImplements(spec.name), spec.name != "opaque") << spec.name;
  }
}

TEST(RandomPrograms, AgreeWithTheReferenceBeforeAndAfterBatching) {
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("exact"));
  for (int i = 0; i < 150; ++i) {
    ASSERT_OK_AND_ASSIGN(const GeneratedProgram generated, generator.Generate(1, i));
    EXPECT_EQ(Disagreement(generated.program, i % 2 == 0 ? "trace" : "simplify"), "")
        << Listing(generated.program);
  }
}

TEST(InvalidPrograms, FailWithTheOpAndTheCause) {
  const Observation seen =
      RunAt(testing::Sketch("x: float32[2]\ny = select(x, 0, 5)\nreturn y"), "guard");
  ASSERT_TRUE(seen.calls.at(0).failure);
  EXPECT_THAT(seen.calls[0].failure->message, HasSubstr("select: an index is out of range"));
}

TEST(InvalidPrograms, AJaggedOperandInTheWrongPlaceIsRefused) {
  const Observation seen =
      RunAt(testing::Sketch("x: float32[2, 2]\no = tensor([0, 2])\n"
                            "j = nested_tensor_from_jagged(x, o); y = linear(x, j); return y"),
            "guard");
  ASSERT_TRUE(seen.calls.at(0).failure);
  EXPECT_THAT(seen.calls[0].failure->message, HasSubstr("expected a jagged tensor"));
}

TEST(InvalidPrograms, ANegativeInterpolationSizeIsRefused) {
  const Observation seen =
      RunAt(testing::Sketch(
                "x: float32[1, 1, 4]; y = interpolate(x, size=[-2], mode=\"linear\"); return y"),
            "guard");
  ASSERT_TRUE(seen.calls.at(0).failure);
  EXPECT_THAT(seen.calls[0].failure->message, HasSubstr("the output size -2 is negative"));
}

void Garble(Arg& arg, Random& random) {
  if (arg.kind == Arg::Kind::kInt && random.Between(0, 3) == 0) arg.integer = random.Between(-4, 5);
  if (arg.is_list() && !arg.items.empty() && random.Between(0, 9) == 0) arg.items.pop_back();
  for (Arg& item : arg.items) Garble(item, random);
}

TEST(InvalidPrograms, NeverCrashTheCompiler) {
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("default"));
  Random random(3);
  int failures = 0;
  for (int i = 0; i < 300; ++i) {
    ASSERT_OK_AND_ASSIGN(GeneratedProgram generated, generator.Generate(2, i));
    for (Region* region : AllRegions(generated.program)) {
      for (Op& op : region->ops) {
        for (Arg& arg : op.args) Garble(arg, random);
      }
    }
    failures += RunAt(generated.program, "guard").calls.back().failure.has_value();
  }
  EXPECT_GT(failures, 50);
}

}  // namespace
}  // namespace lockstep::cuda
