#include "corpus/shrink/shrinker.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "corpus/shrink/complexity.h"
#include "generators/generator.h"
#include "program/features.h"
#include "program/io.h"
#include "program/listing.h"
#include "program/op_spec.h"
#include "program/shape.h"
#include "program/traverse.h"
#include "reference/evaluate.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::HasSubstr;
using testing::Sketch;
using Predicate = std::function<bool(const Program&, const Observation&)>;

bool Has(const Program& program, const std::string& name) {
  bool found = false;
  ForEachOp(program, [&](const Op& op) { found |= op.name == name; });
  return found;
}

Predicate HasAll(const std::vector<std::string>& names) {
  return [names](const Program& program, const Observation&) {
    return std::all_of(names.begin(), names.end(),
                       [&](const std::string& name) { return Has(program, name); });
  };
}

ShrinkOptions OptionsFor(const Predicate& fails) {
  return {.evaluate = [](const Program& program) -> std::optional<Observation> {
            absl::StatusOr<Observation> expected = Evaluate(program);
            if (!expected.ok()) return std::nullopt;
            return *std::move(expected);
          },
          .still_fails = [fails](const Program& program, const Observation& expected,
                                 int) { return fails(program, expected); }};
}

Program Shrunk(const Program& program, const Predicate& fails) {
  return Shrink(program, OptionsFor(fails)).program;
}

constexpr char kChain[] = R"(
  x: float64[4, 6] grad
  w: float64[6, 5] grad
  spare: int32[7]
  a = sin(x)
  b = matmul(a, w)
  c = tanh(b)
  add_(spare, 1)
  d = sum(c, [1], keepdim=True)
  e = mul(d, c)
  f = relu(e)
  return f, a, spare)";

TEST(Shrinker, MakesAWriteFunctionalWhereItNeedNotBeOne) {
  const Program program = Sketch(R"(
    x: float32[2]
    w: float32[2]
    a = clone(x)
    hypot_(a, w)
    return a)");
  const Program small = Shrunk(program, [](const Program& candidate, const Observation&) {
    return Has(candidate, "hypot") || Has(candidate, "hypot_");
  });
  EXPECT_THAT(Listing(small), HasSubstr("v0 = hypot("));
}

TEST(Shrinker, LeavesOnlyWhatThePredicateNeeds) {
  EXPECT_EQ(Listing(Shrunk(Sketch(kChain), HasAll({"sum"}))), R"(program(x0):
  v0 = sum(x0)
  return v0
call 1:
  x0 = float32[] of s0
  s0 = 1 x float32: all 1.0
)");
}

TEST(Shrinker, KeepsTheValuesThatReachTheFailingOp) {
  const Program program = Sketch(R"(
    x: float32[3] = 1, 2, 3
    a = mul(x, 7)
    b = add(a, 1)
    c = neg(b)
    return c)");
  const Program shrunk = Shrunk(program, [](const Program& candidate, const Observation& seen) {
    const std::vector<double>& values = seen.calls[0].outputs[0].tensor.reals;
    return Has(candidate, "neg") && std::count(values.begin(), values.end(), -15) > 0;
  });
  EXPECT_EQ(CountOps(shrunk), 1);
  EXPECT_THAT(Listing(shrunk), HasSubstr("[8.0, 15.0]"));
}

TEST(Shrinker, SwapsOpsThatOnlyTakePartForPlainOnes) {
  const Program program = Sketch(R"(
    x: float32[4, 4]
    d = diagonal(x)
    t = t(d)
    clamp_(t, -1, 1)
    m = amax(x, [0])
    return m)");
  const Program shrunk = Shrunk(program, [](const Program& candidate, const Observation&) {
    return Has(candidate, "diagonal") && CountOps(candidate) == 4 &&
           AnalyseFeatures(candidate).aliasing.contains("writes_input");
  });
  EXPECT_THAT(AnalyseFeatures(shrunk).ops,
              ::testing::ElementsAre("add_", "alias", "clone", "diagonal"));
}

TEST(Shrinker, GivesAPlainOpAnyOperandOfTheOneItReplaces) {
  for (const std::string op : {"_foreach_mul_([x, v], [y, y])", "z = addcdiv(y, v, x)"}) {
    const bool writes = op.starts_with('_');
    const Program program =
        Sketch("x: float32[2]\ny: float32[2]\nw: float32[2]\nv = flip(w, [0])\n" + op +
               (writes ? "\nreturn v" : "\nreturn z"));
    const Program shrunk = Shrunk(program, [&](const Program& candidate, const Observation&) {
      const std::vector<Op>& ops = candidate.body.ops;
      return ops.size() == 2 && ops[0].name == "flip" && Uses(ops[1]).size() > 1 &&
             SpecOf(ops[1]).mutates_first_arg == writes &&
             (ops[1].name == program.body.ops[1].name || Uses(ops[1])[0] == ops[0].results[0]);
    });
    EXPECT_EQ(shrunk.body.ops[1].name, writes ? "add_" : "add") << Listing(shrunk);
  }
}

TEST(Shrinker, GivesAPlainOpTheNumberOfTheOneItReplaces) {
  const Program shrunk = Shrunk(Sketch("x: float32[2]\ny = div(x, 1)\nreturn y"),
                                [](const Program& candidate, const Observation&) {
                                  const std::vector<Op>& ops = candidate.body.ops;
                                  return (Has(candidate, "div") || Has(candidate, "mul")) &&
                                         ops[0].args[1].integer == 1;
                                });
  EXPECT_EQ(shrunk.body.ops[0].name, "mul");
}

TEST(Shrinker, InlinesEveryKindOfRegion) {
  for (const char* statement : {
           "y = cond(p, [x]) (a) { b = cos(a); return b } (c) { d = erf(c); e = neg(d); return e }",
           "y = vmap([x], [1], [0]) (a) { b = dot(a, a); c = erf(b); return c }",
           "y = grad([x]) (a) { b = erf(a); c = sum(b); return c }",
           "i = zeros([3]); l, y = scan([i], [x]) (c, r) { n = add(c, r); e = erf(n); return n, e "
           "}",
           "i = tensor(0); k, y = while_loop([i, x]) (a, b) { m = lt(a, 3); return m }"
           " (c, d) { n = add(c, 1); e = erf(d); return n, e }",
           "y = call(\"f\", [x])",
       }) {
    const Program program = Sketch(absl::StrCat(
        "library f (a) { b = sin(a); c = erf(b); return c }; x: float32[2, 3]; p: bool[] = 0\n",
        statement, "; return y"));
    const Program shrunk = Shrunk(program, HasAll({"erf"}));
    EXPECT_EQ(CountOps(shrunk), 1) << Listing(shrunk);
  }
}

TEST(Shrinker, KeepsADerivativeRuleLinear) {
  const Program program = Sketch(R"(
    function f (a) { b = cos(a); return b } backward (a, b, g) { h = mul(a, g); return h }
    x: float32[4] grad
    y = call("f", [x])
    return y)");
  const Program shrunk = Shrunk(program, [](const Program& candidate, const Observation&) {
    return Has(candidate, "call") && candidate.custom_ops[0].backward &&
           candidate.custom_ops[0].backward->outputs[0] != kNoGradient;
  });
  const Region& rule = *shrunk.custom_ops[0].backward;
  EXPECT_THAT(rule.outputs, ::testing::ElementsAre(rule.params.back()));
}

TEST(Shrinker, SimplifiesACustomOpThatMustStay) {
  const Program program = Sketch(R"(
    function f (a, b) { c = mul(a, b); d = sin(c); e = cos(c); return d, e }
      backward (a, b, d, e, gd, ge) { s = add(gd, ge); t = mul(s, b); return t, s }
      vmap (a, b) { c = add(a, b); d = neg(c); return c, d }
    x: float32[4] grad
    y: float32[4] grad
    p, q = call("f", [x, y])
    return p, q)");
  const Program shrunk = Shrunk(program, [](const Program& candidate, const Observation&) {
    return Has(candidate, "call") && candidate.custom_ops[0].backward;
  });
  EXPECT_EQ(CountOps(shrunk), 2) << Listing(shrunk);
  EXPECT_EQ(shrunk.custom_ops[0].body.params.size(), 1);
  EXPECT_FALSE(shrunk.custom_ops[0].vmap);
}

TEST(Shrinker, ShortensLoopsAndDropsCalls) {
  Program program = Sketch(R"(
    i: int64[] = 0
    k = while_loop([i]) (a) { m = lt(a, 40); return m } (c) { n = add(c, 1); return n }
    return k)");
  program.calls.resize(3, program.calls[0]);
  const Program shrunk = Shrunk(program, [](const Program& candidate, const Observation& seen) {
    const std::vector<int64_t>& end = seen.calls[0].outputs[0].tensor.ints;
    return Has(candidate, "while_loop") && Has(candidate, "add") && !end.empty() && end[0] >= 2;
  });
  EXPECT_EQ(shrunk.calls.size(), 1);
  EXPECT_THAT(Listing(shrunk), HasSubstr(", 2)"));
}

TEST(Shrinker, CutsAProgramThatIsTooLargeToRun) {
  const Program program = Sketch(R"(
    x: float16[32, 2048, 16, 128] grad
    pairs = reshape(x, [32, 2048, 16, 64, 1, 2])
    i = tensor(1)
    y = index_select(pairs, 5, i)
    return y)");
  ASSERT_FALSE(Evaluate(program).ok());
  const Program shrunk = Shrunk(program, HasAll({"index_select"}));
  EXPECT_EQ(CountOps(shrunk), 1);
  EXPECT_LE(shrink::LargestTensor(shrunk), 2);
}

TEST(Shrinker, NeverTriesAProgramTwice) {
  std::vector<uint64_t> tried;
  const ShrinkResult result =
      Shrink(Sketch(kChain), OptionsFor([&](const Program& program, const Observation& seen) {
               tried.push_back(ProgramHash(program));
               return HasAll({"matmul", "mul"})(program, seen);
             }));
  EXPECT_EQ(result.attempts, tried.size());
  EXPECT_EQ(std::set(tried.begin(), tried.end()).size(), tried.size());
}

TEST(Shrinker, KeepsTheBestSoFarWhenStopped) {
  ShrinkOptions options = OptionsFor(HasAll({"sum"}));
  std::vector<Program> steps;
  options.on_progress = [&](const Program& best, const Observation&) { steps.push_back(best); };
  options.should_stop = [&] { return steps.size() == 2; };
  const ShrinkResult result = Shrink(Sketch(kChain), options);
  EXPECT_TRUE(result.stopped_early);
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(result.program, steps.back());
}

TEST(Shrinker, GeneratedProgramsShrinkToValidOnesWithAnyNumberOfJobs) {
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("default"));
  constexpr int kPrograms = 40;
  int total_ops = 0;
  for (int index = 0; index < kPrograms; ++index) {
    ASSERT_OK_AND_ASSIGN(const GeneratedProgram generated, generator.Generate(1, index));
    std::vector<std::string> names;
    ForEachOp(generated.program.body, [&](const Op& op) { names.push_back(op.name); });
    ShrinkOptions options = OptionsFor(HasAll({names[names.size() / 2]}));
    const Program alone = Shrink(generated.program, options).program;
    options.jobs = 3;
    EXPECT_EQ(Shrink(generated.program, options).program, alone);
    EXPECT_OK(Evaluate(alone));
    EXPECT_TRUE(Has(alone, names[names.size() / 2]));
    EXPECT_LE(CountOps(alone), 6) << Listing(alone);
    total_ops += CountOps(alone);
  }
  EXPECT_LE(total_ops, 2 * kPrograms);
}

}  // namespace
}  // namespace lockstep
