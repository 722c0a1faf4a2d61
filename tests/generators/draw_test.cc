#include "generators/draw/op_draw.h"
#include "generators/inputs.h"
#include "generators/jagged_inputs.h"
#include "generators/moves/moves.h"
#include "tests/support/status_matchers.h"

namespace lockstep::gen {
namespace {

using testing::FailsWith;

std::string Spelling(const Term& term) {
  if (term.kind <= Term::Kind::kFloat)
    return absl::StrCat(term.number, term.kind == Term::Kind::kFloat ? "f" : "");
  std::string text = term.name;
  for (const Term& arg : term.args) absl::StrAppend(&text, " ", Spelling(arg));
  return term.args.empty() ? text : "(" + text + ")";
}

TEST(Hint, ParsesWithTheUsualPrecedence) {
  const std::pair<const char*, const char*> cases[] = {
      {"1..n-1", "(.. 1 (- n 1))"},
      {"-n..2*(k+1)", "(.. (- 0 n) (* 2 (+ k 1)))"},
      {"shape(..., c/groups)", "(shape ... (/ c groups))"},
      {"range(-0.5, inf)", "(range -0.5f inff)"},
      {"1e-5", "1e-05f"},
  };
  for (const auto& [text, tree] : cases) {
    ASSERT_OK_AND_ASSIGN(const std::vector<Choice> choices, ParseHint(text));
    EXPECT_EQ(Spelling(choices.at(0).at(0)), tree);
  }
  ASSERT_OK_AND_ASSIGN(const std::vector<Choice> choices, ParseHint("bool like | number"));
  ASSERT_EQ(choices.size(), 2);
  EXPECT_EQ(choices[0].size(), 2);
  for (const char* text : {"shape(a", "1..", "a | | b", "| a", "a ? b"}) {
    EXPECT_THAT(ParseHint(text), FailsWith("cannot read")) << text;
  }
}

TEST(Hint, MistakesInASpecAreNamed) {
  const std::pair<const char*, const char*> cases[] = {
      {"nonemtpy", "did you mean 'nonempty'"},
      {"ranks(1)", "takes 2 arguments"},
      {"with(bais)", "argument 1 of 'with'"},
      {"result_of(no_such_op)", "argument 1 of 'result_of'"},
      {"shape(size)", "takes 1 arguments"},
  };
  for (const auto& [hint, message] : cases) {
    const OpSpec spec{.name = "mine", .params = {{.name = "input", .draw = hint}}};
    EXPECT_THAT(MakeDrawable(spec), FailsWith(message)) << hint;
  }
  EXPECT_OK(CheckHints());
}

// This is what fails when a new op's hints do not describe valid arguments.
TEST(DrawOp, EveryOpIsDrawnValidOftenEnough) {
  constexpr int kDraws = 40;
  ASSERT_OK_AND_ASSIGN(const Profile profile, LoadProfile("default"));
  for (const DrawableOp& op : DrawableOps()) {
    if (profile.weights.ops[op.index] == 0) continue;
    int valid = 0;
    for (int draw = 0; draw < kDraws; ++draw) {
      Random random = Random::Stream(op.index, draw);
      Plan plan = DrawPlan(profile, random);
      plan.no_grad |= op.spec->mutates_first_arg;
      Builder builder(profile, plan, random);
      if (op.spec->category == "jagged") builder.Try([&] { return WriteJagged(builder); });
      valid += DrawOp(builder, op).has_value();
    }
    EXPECT_GE(valid, kDraws / 5) << op.spec->name;
  }
}

TEST(DrawOp, EveryOpThatIsNoSpecialFormHasAWeight) {
  ASSERT_OK_AND_ASSIGN(const Profile profile, LoadProfile("default"));
  for (const DrawableOp& op : DrawableOps()) {
    const bool special =
        op.spec->regions > 0 || op.spec->category == "custom" || op.spec->weight == 0;
    if (op.implemented && !special) EXPECT_GT(profile.weights.ops[op.index], 0) << op.spec->name;
  }
}

TEST(DrawOp, AJaggedValueIsReducedAlongEveryDimensionButItsRows) {
  ASSERT_OK_AND_ASSIGN(const Profile profile, LoadProfile("dense"));
  std::set<int64_t> dims;
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    Builder builder(profile, DrawPlan(profile, random), random);
    Value* jagged = NewJaggedInput(builder, {}, {Extent(2), Extent(3)});
    if (!DrawOp(builder, DrawableOpNamed("softmax"), {.primary = jagged})) continue;
    dims.insert((builder.ops_in_scope().back().args[1].integer + 4) % 4);
  }
  EXPECT_THAT(dims, ::testing::ElementsAre(1, 2, 3));
}

TEST(Builder, TakesBackAFailedTry) {
  ASSERT_OK_AND_ASSIGN(const Profile profile, LoadProfile("dense"));
  Random random(1);
  Builder builder(profile, DrawPlan(profile, random), random);
  Value* x = NewLiteralTensor(builder, DType::kInt64, {{1, 2, 3}}, /*scalar=*/false);
  ASSERT_NE(x, nullptr);
  EXPECT_FALSE(builder.Try([&] {
    EXPECT_TRUE(builder.Emit(MakeOp("add_", {}, {x->ref(), Arg::Int(10)})));
    EXPECT_EQ(x->high, 13);
    return builder.Emit("select", {x->ref(), Arg::Int(0), Arg::Int(3)}) != nullptr;
  }));
  EXPECT_EQ(x->high, 3);
  EXPECT_EQ(builder.op_count(), 0);
  EXPECT_THAT(builder.ops_in_scope(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace lockstep::gen
