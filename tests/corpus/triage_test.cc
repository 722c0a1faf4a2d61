#include "corpus/triage.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "corpus/merge.h"
#include "corpus/parts.h"
#include "corpus/signature.h"
#include "corpus/store.h"
#include "corpus/suite.h"
#include "reference/evaluate.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using testing::Sketch;

const Symptom kWrongValue = {"torch", "inductor", DivergenceKind::kValue};

TEST(Symptom, OfASilentBugTakesNothingFromALaterCallsTrace) {
  const std::string trace = R"(File "/site/torch/cond.py", line 3, in merge)";
  EXPECT_EQ(NormaliseError("", trace), "");
  EXPECT_EQ(NormaliseError("AssertionError", trace), "AssertionError @ merge");
}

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

TEST(Manner, IsTheInnermostErrorAndItsOpWhicheverStageWrapsIt) {
  const auto manner = [](const char* stage, const std::string& message) {
    return MannerOf({"torch", stage, DivergenceKind::kError, false, NormaliseError(message)},
                    message);
  };
  const std::string error = "RuntimeError: the offsets of the two branches differ: ";
  EXPECT_EQ(manner("eager", "backward raises " + error + "0 and 1"),
            manner("inductor", "raises BackendError: it raised: " + error + "2 and 7"));
  EXPECT_NE(manner("eager", error + "(aten.cos.default)"),
            manner("eager", error + "(aten.sin.default)"));
  EXPECT_NE(manner("eager", "AError: KeyError: 3"), manner("eager", "BError: KeyError: 3"));
}

TEST(Manner, LeavesOutTheOpOfTheProgramsOwnThatMeetsNone) {
  const auto manner = [](const std::string& message, const char* trace) {
    return MannerOf(
        {"torch", "eager", DivergenceKind::kError, true, NormaliseError(message, trace)}, message);
  };
  const std::string relu = "AttributeError: 'NoneType' object has no attribute 'relu'";
  EXPECT_EQ(manner(relu, ""), manner("TypeError: bad operand type for abs(): 'NoneType'", ""));
  EXPECT_NE(manner(relu, ""), manner(relu, "File \"/lib/torch/x.py\", line 1, in trace"));
}

TEST(Manner, TakesWrongNumbersOfOneStageAsOneKind) {
  const std::string value = MannerOf(kWrongValue, "");
  EXPECT_EQ(value, MannerOf({"torch", "inductor", DivergenceKind::kMutation}, ""));
  EXPECT_NE(value, MannerOf({"torch", "inductor", DivergenceKind::kAlias}, ""));
  EXPECT_NE(value, MannerOf({"torch", "eager", DivergenceKind::kValue}, ""));
}

std::optional<Observation> Expect(const Program& program) {
  const absl::StatusOr<Observation> observation = Evaluate(program);
  return observation.ok() ? std::optional(*observation) : std::nullopt;
}

TEST(Core, HasPlainOpsOnlyIfThereIsNoOther) {
  const auto core = [](const std::string& ops) {
    return CoreOf(Sketch("x: float32[4]\n" + ops + "\nreturn y"), /*raises=*/false, Expect);
  };
  EXPECT_THAT(core("y = exp(x)"), ElementsAre("exp"));
  EXPECT_THAT(core("v = exp(x)\ny = tanh(v)"), ElementsAre("tanh"));
  EXPECT_THAT(core("y = clone(x)\ntanh_(y)"), ElementsAre("tanh"));
  EXPECT_THAT(core("y = unfold(x, 0, 1, 2)\nadd_(y, 1)"), ElementsAre("a write", "unfold"));
}

TEST(Parts, ComeOutAndLeaveTheRestWithItsShapes) {
  const Program program =
      Sketch("x: float32[3, 4]\na = cos(x)\nb = erf(a)\nc = cos(b)\nd = tanh(c)\nreturn d");
  const Program without = Without(program, "cos", Expect).value();
  EXPECT_EQ(PartsOf(without), (Parts{{"clone", 2}, {"erf", 1}, {"tanh", 1}}));
  const Program alone = CutDownTo(program, {"cos"}, Expect).value();
  EXPECT_EQ(CoreOf(alone, false, Expect), Core{"cos"});
  EXPECT_EQ(PartsOf(alone)["cos"], 2);
  EXPECT_THAT(alone.calls[0].bindings[0].sizes, ElementsAre(3, 4));
  EXPECT_FALSE(CutDownTo(program, {"cos", "log"}, Expect));
}

TEST(Parts, ComeOutOfTheSuitesPrograms) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Case> cases, BuiltInCases());
  int tried = 0;
  int removed = 0;
  for (const Case& test : cases) {
    if (!test.name.starts_with("family_pairs/")) continue;
    for (const auto& [part, count] : PartsOf(test.program)) {
      ++tried;
      const std::optional<Program> without = Without(test.program, part, Expect);
      if (!without) continue;
      ++removed;
      EXPECT_FALSE(PartsOf(*without).contains(part)) << test.name << ": " << part;
      EXPECT_TRUE(Expect(*without)) << test.name << ": " << part;
    }
  }
  EXPECT_GT(tried, 50);
  EXPECT_GT(removed, tried * 9 / 10);
}

TEST(Entries, RecordTheVersionsTheyWereAcceptedOn) {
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

TEST(GroupVariants, JoinsOnlyEqualKeysInAnyOrder) {
  const auto shard = [&](const char* id, int index, const char* key) {
    return lockstep::Run{.command = "fuzz",
                         .findings = {{.id = id, .group = id, .first_index = index, .key = key}}};
  };
  std::vector<lockstep::Run> runs = {shard("a", 1, "m <- sin"), shard("b", 2, "m <- sin"),
                                     shard("c", 3, "m <- sin, vmap"), shard("d", 4, ""),
                                     shard("e", 5, "")};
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
