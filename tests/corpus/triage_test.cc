#include "corpus/triage.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "corpus/merge.h"
#include "corpus/signature.h"
#include "corpus/store.h"
#include "corpus/suite.h"
#include "program/traverse.h"
#include "reference/evaluate.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using testing::Sketch;

const Symptom kWrongValue = {"torch", "inductor", DivergenceKind::kValue};

TEST(NormaliseError, DropsWhatVariesBetweenHitsOfOneBug) {
  const std::vector<std::pair<const char*, const char*>> same = {
      {"size mismatch: [2, 3] vs [4]", "size mismatch: [] vs [1, 1, 7]"},
      {"buf12 has stride -3", "buf0 has stride 1"},
      {"got 1.5e-3, 2, 3 items", "got 7 items"},
      {"expected torch.float16 at 0x7f00aa", "expected torch.bool at 0x1b"},
      {"not implemented for 'Half'", "not implemented for 'BFloat16'"},
      {"cannot open /tmp/abc/kernel.so", "cannot open /var/xyz/other.so"},
      {"failed in f(g(x), y)\nmore", "failed in f(z)\nother"}};
  for (const auto& [a, b] : same) EXPECT_EQ(NormaliseError(a), NormaliseError(b));
  EXPECT_EQ(NormaliseError("KeyError: buf3 of shape [2, 3] is missing"),
            "KeyError: # of shape is missing");
}

TEST(NormaliseError, TellsBareAssertionsApartByWhereTheyAre) {
  const auto trace = [](const std::string& file, const std::string& function) {
    return "File \"main.py\", line 1, in f\n  File \"" + file + "\", line 9, in " + function +
           "\n x";
  };
  EXPECT_EQ(NormaliseError("AssertionError:", trace("/lib/torch/ir.py", "realize")),
            "AssertionError: @ realize");
  EXPECT_EQ(NormaliseError("AssertionError:", trace("/tmp/program.py", "body")), "AssertionError:");
}

TEST(Signature, IgnoresShapesAndNamesButNotOpsOrStage) {
  const auto id = [](const char* sketch, const Symptom& symptom) {
    return FindingId(SignatureOf(Sketch(sketch), symptom));
  };
  const std::string sine = id("x: float32[2]\ny = sin(x)\nreturn y", kWrongValue);
  EXPECT_THAT(sine, ::testing::MatchesRegex("value-inductor-[0-9a-f]{8}"));
  EXPECT_EQ(sine, id("a: float16[5, 7]\nb = sin(a)\nreturn b", kWrongValue));
  EXPECT_NE(sine, id("x: float32[2]\ny = cos(x)\nreturn y", kWrongValue));
  EXPECT_NE(sine, id("x: float32[2]\ny = sin(x)\nreturn y", {"torch", "eager", kWrongValue.kind}));
}

TEST(Signature, AStageCannotMakeTheIdAPath) {
  EXPECT_THAT(FindingId({{"exec:x", "../a b"}}), ::testing::StartsWith("value-___a_b-"));
}

TEST(Likeness, RestsOnTheOpsThatNoPlainOneCouldReplace) {
  const auto likeness = [](const Signature& a, const Signature& b) {
    EXPECT_EQ(LikenessOf(a, b), LikenessOf(b, a));
    return LikenessOf(a, b);
  };
  const Symptom wrong_write = {"torch", "inductor", DivergenceKind::kMutation};
  const Signature unfold = {kWrongValue, {"unfold", "add_"}, {"writes_view"}};
  EXPECT_EQ(likeness(unfold, {wrong_write, {"unfold", "fill_", "clone"}}), Likeness::kClose);
  EXPECT_EQ(likeness(unfold, {kWrongValue, {"unfold", "flip", "add_"}}), Likeness::kNone);
  EXPECT_EQ(likeness(unfold, {{"torch", "dynamo", kWrongValue.kind}, unfold.ops}), Likeness::kNone);
  EXPECT_EQ(likeness({kWrongValue, {"scan", "add"}}, {kWrongValue, {"scan", "mul"}}),
            Likeness::kLoose);
  const auto raising = [](const char* error) {
    return Symptom{"torch", "eager", DivergenceKind::kError, false, error};
  };
  EXPECT_EQ(likeness({raising("a"), {"scan", "vmap"}}, {raising("b"), {"scan", "vmap", "mul"}}),
            Likeness::kLoose);
  EXPECT_EQ(likeness({raising("a"), {"vmap"}}, {raising("b"), {"vmap"}}), Likeness::kNone);
  EXPECT_EQ(likeness({kWrongValue, {"scan"}}, {kWrongValue, {"cond"}}), Likeness::kNone);
  EXPECT_EQ(likeness({kWrongValue, {"sin"}}, {kWrongValue, {"exp"}}), Likeness::kNone);
}

TEST(Likeness, AFailureThatNeedsWhatIsBlamedMayFollowFromIt) {
  const Symptom shape = {"torch", "eager", DivergenceKind::kShape};
  const Symptom error = {"torch", "eager", DivergenceKind::kError};
  const auto with = [](const std::string& ops) {
    return Sketch("x: float32[2, 2]\no: int64[2] = 0, 2\nn: int64[1] = 1\n" + ops + "\nreturn y");
  };
  const Program cause = with("v = t(x)\ny = cumprod(v, 0)");
  EXPECT_TRUE(MayFollowFrom(with("y = mm(x, x)\ncumprod_(y, 0)"), error, cause, shape));
  EXPECT_FALSE(MayFollowFrom(with("v = t(x)\ny = mm(v, x)"), error, cause, shape));
  EXPECT_FALSE(MayFollowFrom(cause, kWrongValue, cause, shape));
  EXPECT_FALSE(MayFollowFrom(cause, shape, cause, error));
  EXPECT_FALSE(MayFollowFrom(cause, shape, with("y = add(x, x)"), shape));

  const Symptom traced = {"torch", "aot_autograd", DivergenceKind::kMutation};
  const Program write = with("y = unfold(x, 0, 1, 2)\nadd_(y, 1)");
  EXPECT_TRUE(MayFollowFrom(with("v = t(x)\ny = unfold(v, 0, 1, 2)"), kWrongValue, write, traced));
  EXPECT_FALSE(MayFollowFrom(with("y = t(x)\nadd_(y, 1)"), kWrongValue, write, traced));

  const Symptom raises = {"torch", "inductor", DivergenceKind::kError};
  EXPECT_TRUE(MayFollowFrom({raises, {"grad", "vmap", "mm"}}, {kWrongValue, {"grad", "sum"}}));
  EXPECT_FALSE(MayFollowFrom({raises, {"grad", "mm"}}, {kWrongValue, {"grad", "call"}}));

  EXPECT_TRUE(MayFollowFrom({raises, {"no_such_op", "mm"}}, {kWrongValue, {"no_such_op"}}));

  const Program holes = with("j = nested_tensor_from_jagged(x, o, n)\ny = sum(j)");
  EXPECT_TRUE(MayFollowFrom(with("j = nested_tensor_from_jagged(x, o, n)\ny = amax(j)"), shape,
                            holes, shape));
  EXPECT_FALSE(
      MayFollowFrom(with("j = nested_tensor_from_jagged(x, o)\ny = amax(j)"), shape, holes, shape));
}

TEST(Likeness, TellsWrongAliasingApartByWhatSharesTheMemory) {
  const Symptom alias = {"torch", "inductor", DivergenceKind::kAlias};
  const Finding finding{.signature = {alias}, .message = "output v0 has the memory of input x0"};
  EXPECT_TRUE(AliasesLike(alias, "call 2: output v7 has the memory of input x1", finding));
  EXPECT_FALSE(AliasesLike(alias, "output v7 has the memory of output v1", finding));
  EXPECT_FALSE(AliasesLike({"torch", "dynamo", alias.kind}, finding.message, finding));
}

TEST(Likeness, SeesOneErrorThroughTheWrappingOfEachStage) {
  const auto raised_at = [](const char* stage) {
    return Symptom{"torch", stage, DivergenceKind::kError};
  };
  const Finding finding{
      .signature = {raised_at("eager"), {"cond", "clone"}},
      .message = "backward raises RuntimeError: the branches' offsets are 0 and 1"};
  const std::string wrapped =
      "BackendError: it raised: RuntimeError: the branches' offsets are 2 and 7";
  EXPECT_TRUE(RaisesTheErrorOf({raised_at("inductor"), {"cond", "tanh"}}, wrapped, finding));
  EXPECT_TRUE(RaisesTheErrorOf({raised_at("eager"), {"scan"}}, wrapped, finding));
  EXPECT_FALSE(RaisesTheErrorOf({raised_at("inductor"), {"scan", "clone"}}, wrapped, finding));
  EXPECT_FALSE(RaisesTheErrorOf(finding.signature,
                                "RuntimeError: the branches' strides do not match", finding));
  const Finding bare{.signature = finding.signature, .message = "raises KeyError: 3"};
  EXPECT_FALSE(RaisesTheErrorOf(bare.signature, bare.message, bare));
}

TEST(Project, KeepsTheOpsOfTheSignatureAndTheirShapes) {
  const Program program =
      Sketch("x: float32[3, 4]\na = cos(x)\nb = sin(a)\nc = exp(b)\nd = tanh(c)\nreturn d");
  const auto evaluate = [](const Program& candidate) -> std::optional<Observation> {
    const absl::StatusOr<Observation> observation = Evaluate(candidate);
    return observation.ok() ? std::optional(*observation) : std::nullopt;
  };
  const std::optional<Program> projected = Project(program, {kWrongValue, {"sin"}}, evaluate);
  ASSERT_TRUE(projected);
  EXPECT_EQ(CountOps(*projected), 1);
  EXPECT_EQ(projected->body.ops[0].name, "sin");
  EXPECT_THAT(projected->calls[0].bindings[0].sizes, ElementsAre(3, 4));
  EXPECT_FALSE(Project(program, {kWrongValue, {"sin", "log"}}, evaluate));
}

TEST(Entries, NeedOnlyTheOpsThatEveryHitHad) {
  Finding entry{.signature = {{"cuda", "fuse"}, {"sum", "exp"}}};
  CountHit(entry, {"sum", "exp", "add"});
  EXPECT_FALSE(HasSymptomAndOpsOf({{"cuda", "fuse"}, {"sum", "sin"}}, entry));
  CountHit(entry, {"sum", "cos"});
  EXPECT_TRUE(HasSymptomAndOpsOf({{"cuda", "fuse"}, {"sum", "sin"}}, entry));
  EXPECT_FALSE(HasSymptomAndOpsOf({{"cuda", "fuse"}, {"exp"}}, entry));
  EXPECT_FALSE(HasSymptomAndOpsOf({{"cuda", "emit"}, {"sum"}}, entry));
}

TEST(Entries, ApplyToTheVersionsTheyName) {
  const Finding entry{.versions = {"2.9.1"}};
  EXPECT_TRUE(NamesVersion(entry, {.version = "2.9.1+cpu"}));
  EXPECT_FALSE(NamesVersion(entry, {.version = "2.14.1"}));
  EXPECT_TRUE(MayBeFixedIn(entry, {.version = "2.14.1"}));
  EXPECT_FALSE(MayBeFixedIn(entry, {.version = "2.5.1"}));
}

TEST(Entries, AcceptAddsAVersionAndKeepsTheNote) {
  const std::string corpus = ::testing::TempDir() + "accept-" + std::to_string(getpid());
  StoredFinding stored{.finding = {.id = "value-1", .target = {.version = "2.9.1+cpu"}},
                       .program = Sketch("x: float32[2]\nreturn x")};
  ASSERT_OK(Accept(stored, "first", "https://example.com/1", corpus));
  stored.finding.target.version = "2.14.1";
  ASSERT_OK(Accept(stored, "", "", corpus));
  ASSERT_OK_AND_ASSIGN(const std::vector<StoredFinding> entries, ReadEntries(corpus));
  std::filesystem::remove_all(corpus);
  ASSERT_EQ(entries.size(), 1);
  EXPECT_EQ(entries[0].finding.status, FindingStatus::kKnown);
  EXPECT_EQ(entries[0].finding.note, "first");
  EXPECT_THAT(entries[0].finding.versions, ElementsAre("2.14.1", "2.9.1"));
}

TEST(Entries, EachOneInTheCorpusIsValidAndHasItsProgramsOps) {
  ASSERT_OK_AND_ASSIGN(const std::vector<StoredFinding> entries, ReadEntries(""));
  for (const StoredFinding& entry : entries) {
    const Finding& finding = entry.finding;
    EXPECT_FALSE(absl::IsInvalidArgument(Evaluate(entry.program).status())) << finding.id;
    EXPECT_EQ(SignatureOf(entry.program, finding.signature.symptom), finding.signature)
        << finding.id;
  }
}

TEST(MergeRuns, KeepsTheCopyThatGotFurthest) {
  const lockstep::Run early{.shard = 0, .shard_count = 2, .programs = 5};
  const lockstep::Run late{.shard = 0, .shard_count = 2, .programs = 9};
  const lockstep::Run other{.shard = 1, .shard_count = 2, .programs = 7};
  for (const auto& runs : {std::vector{early, late, other}, {other, late, early, late}}) {
    ASSERT_OK_AND_ASSIGN(const auto merged, MergeRuns(runs));
    ASSERT_EQ(merged.size(), 2);
    EXPECT_EQ(merged[0].programs, 9);
    EXPECT_EQ(merged[1].programs, 7);
  }
  EXPECT_THAT(MergeRuns({early, {.shard_count = 3}}), FailsWith("both in 2 and in 3 shards"));
}

TEST(GroupVariants, JoinsWhatShardsFoundApartInAnyOrder) {
  const Symptom gradient = {"torch", "eager", DivergenceKind::kGradient, true};
  const auto shard = [&](const char* id, int index, std::set<std::string> ops) {
    return lockstep::Run{
        .command = "fuzz",
        .target = {"torch:eager"},
        .findings = {{.id = id, .signature = {gradient, std::move(ops)}, .first_index = index}}};
  };
  std::vector<lockstep::Run> runs = {
      shard("a", 1, {"while_loop", "lt", "mul"}), shard("b", 2, {"while_loop", "lt", "lerp_"}),
      shard("c", 3, {"vmap", "add"}), shard("d", 4, {"vmap", "select_scatter"})};
  for (int turn = 0; turn < 2; ++turn) {
    GroupVariants(runs);
    for (const lockstep::Run& run : runs) {
      const Finding& finding = run.findings[0];
      EXPECT_EQ(finding.group, finding.id == "b" ? "a" : finding.id);
    }
    std::reverse(runs.begin(), runs.end());
  }
}

TEST(ExpectedFailures, FollowARunOnlyForItsOwnTargetAndVersion) {
  const std::vector<ExpectedFailure> before = {
      {"torch:export", {"2.5.1", "2.9.1"}, "fixed", DivergenceKind::kError, "old reason"},
      {"torch:export", {"2.5.1"}, "lasting", DivergenceKind::kValue, "kept reason"}};
  const lockstep::Run run{
      .target = {"torch:export", "2.9.1"},
      .cases = {{"fixed", Verdict::kAgree},
                {"fresh", Verdict::kDiverged, DivergenceKind::kShape, "message"},
                {"lasting", Verdict::kDiverged, DivergenceKind::kValue, "message"}}};
  const std::vector<ExpectedFailure> after = WithFailuresOf(before, run);
  EXPECT_EQ(FindExpectedFailure(after, "fixed", run.target), nullptr);
  EXPECT_NE(FindExpectedFailure(after, "fixed", {"torch:export", "2.5.1"}), nullptr);
  EXPECT_EQ(FindExpectedFailure(after, "fresh", run.target)->reason, "message");
  EXPECT_EQ(FindExpectedFailure(after, "lasting", run.target)->reason, "kept reason");
  EXPECT_EQ(FindExpectedFailure(after, "lasting", {"torch:inductor", "2.9.1"}), nullptr);
}

TEST(ExpectedFailures, EachBuiltInOneNamesACase) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Case> cases, BuiltInCases());
  ASSERT_OK_AND_ASSIGN(const std::vector<ExpectedFailure> failures, ReadExpectedFailures(""));
  std::set<std::string> names;
  for (const Case& test : cases) names.insert(test.name);
  ASSERT_OK_AND_ASSIGN(const std::vector<StoredFinding> entries, ReadEntries(""));
  for (const StoredFinding& entry : entries) names.insert("entries/" + entry.finding.id);
  EXPECT_FALSE(names.empty());
  for (const ExpectedFailure& failure : failures) {
    EXPECT_TRUE(names.contains(failure.case_name)) << failure.case_name;
  }
}

}  // namespace
}  // namespace lockstep
