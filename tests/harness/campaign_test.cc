#include "harness/campaign/campaign.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <mutex>
#include <thread>

#include "absl/strings/str_join.h"
#include "program/features.h"
#include "program/io.h"
#include "reference/evaluate.h"
#include "reports/summary.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;

// A compiler whose stages are too coarse to tell its bugs apart.
struct Compiler {
  std::string version = "1.0";
  std::set<std::string> wrong_early;  // Ops that spoil the first output from the first stage on.
  std::set<std::string> wrong_late;
  std::set<std::string> raising;  // All with one message.
  bool has_switches = false;      // For the ops that are wrong late.
  std::set<std::string> wrong_when_warm;
  std::set<std::string> wrong_with_a_user;  // Only if another op follows.
  std::shared_ptr<std::atomic<int>> last_stage_runs = std::make_shared<std::atomic<int>>(0);
  int batch_size = 1;
  std::shared_ptr<std::atomic<int>> anticipated_runs = std::make_shared<std::atomic<int>>(0);
};

class FakeTarget : public Target {
 public:
  explicit FakeTarget(Compiler compiler) : compiler_(std::move(compiler)) {}

  absl::StatusOr<TargetInfo> Describe() override {
    return TargetInfo{.version = compiler_.version,
                      .device = "cpu",
                      .stages = {"early", "late"},
                      .batch_size = compiler_.batch_size};
  }

  void Anticipate(const std::vector<Program>& programs) override {
    for (const Program& program : programs) anticipated_.insert(ProgramHash(program));
  }

  absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) override {
    ExpectItsOwnThread();
    ASSIGN_OR_RETURN(Observation observation, Evaluate(program));
    const bool whole = options.stage != "early";
    *compiler_.last_stage_runs += whole;
    *compiler_.anticipated_runs += static_cast<int>(anticipated_.erase(ProgramHash(program)));
    for (const std::string& op : AnalyseFeatures(program).ops) {
      if (compiler_.has_switches && options.switched_off.contains("lowering " + op)) continue;
      if (compiler_.raising.contains(op)) {
        return Observation{.calls = {{.failure = Failure{.message = "KeyError: no such op"}}}};
      }
      const bool has_user = program.body.ops.back().name != op;
      if ((has_user && compiler_.wrong_with_a_user.contains(op)) ||
          compiler_.wrong_early.contains(op) || (whole && compiler_.wrong_late.contains(op)) ||
          (!options.clean_state && compiler_.wrong_when_warm.contains(op))) {
        for (ObservedOutput& output : observation.calls[0].outputs) {
          for (double& element : output.tensor.reals) element += 100;
        }
      }
    }
    return observation;
  }

  absl::StatusOr<std::vector<Switch>> Switches(const Program& program, const RunOptions&) override {
    std::vector<Switch> switches;
    for (const std::string& op : AnalyseFeatures(program).ops) {
      if (compiler_.has_switches) switches.push_back({"lowering " + op, "lower.py:1", "no cure"});
    }
    return switches;
  }

  absl::StatusOr<std::string> Reproducer(const Reproduction&) override {
    ExpectItsOwnThread();
    return "raise SystemExit(1)";
  }

 private:
  // A worker takes one request at a time, so no job may use another's.
  void ExpectItsOwnThread() {
    std::call_once(first_used_, [this] { thread_ = std::this_thread::get_id(); });
    EXPECT_EQ(thread_, std::this_thread::get_id());
  }

  std::once_flag first_used_;
  std::thread::id thread_;
  Compiler compiler_;
  std::set<uint64_t> anticipated_;
};

// Each program is a chain of unary ops.
class Chains : public ProgramSource {
 public:
  explicit Chains(std::vector<std::vector<std::string>> chains) : chains_(std::move(chains)) {}

  absl::StatusOr<std::optional<GeneratedProgram>> Next(uint64_t index,
                                                       const std::function<bool()>&) override {
    if (index >= chains_.size()) return std::nullopt;
    std::string sketch = "v0: float32[2, 3]\n";
    for (size_t i = 0; i < chains_[index].size(); ++i) {
      absl::StrAppend(&sketch, "v", i + 1, " = ", chains_[index][i], "(v", i, ")\n");
    }
    const Program program =
        testing::Sketch(absl::StrCat(sketch, "return v", chains_[index].size()));
    ASSIGN_OR_RETURN(Observation expected, Evaluate(program));
    return GeneratedProgram{program, std::move(expected)};
  }

 private:
  std::vector<std::vector<std::string>> chains_;
};

class CampaignTest : public ::testing::Test {
 protected:
  ~CampaignTest() override { std::filesystem::remove_all(root_); }

  // Gives each finding as "STATUS STAGE OPS xHITS".
  std::vector<std::string> Fuzz(const Compiler& compiler,
                                const std::vector<std::vector<std::string>>& chains, int jobs = 1,
                                const std::optional<lockstep::Run>& other_run = std::nullopt) {
    std::vector<std::unique_ptr<Target>> workers;
    for (int i = 0; i < jobs; ++i) workers.push_back(std::make_unique<FakeTarget>(compiler));
    const TargetChoice choice{.name = "exec:fake"};
    Subject subject = Subject::Open(choice, std::move(workers)).value();
    OutputFolder folder = OutputFolder::Open(root_ + "/out").value();
    if (!other_run) {
      EXPECT_OK(folder.Archive());
    }
    runs_ = {{.command = "fuzz", .target = subject.setup()}};
    if (other_run) runs_.push_back(*other_run);
    Recorder::Clock clock = Recorder::Clock::Start();
    Recorder recorder(runs_, 0, &folder, clock);
    Baseline baseline(choice);
    Chains source(chains);
    StopSignal stop;
    EXPECT_OK(RunCampaign(source, subject, baseline, ReadEntries(root_ + "/corpus").value(),
                          options_, {}, recorder, stop));
    std::vector<std::string> findings;
    for (const Finding& finding : runs_[0].findings) {
      findings.push_back(
          absl::StrCat(StatusName(finding.status), " ", finding.signature.symptom.stage, " ",
                       absl::StrJoin(finding.signature.ops, ","), " x", finding.hits));
    }
    return findings;
  }

  void AcceptFirstFinding() {
    const std::string folder = root_ + "/out/findings/" + runs_[0].findings[0].id;
    ASSERT_OK(Accept(ReadFindingFolder(folder).value(), "", "", root_ + "/corpus"));
  }

  const std::string root_ = ::testing::TempDir() + "campaign-" + std::to_string(getpid());
  Options options_;
  std::vector<lockstep::Run> runs_;
};

TEST_F(CampaignTest, EachWorkerIsToldItsNextProgramsAndTheFindingsStayTheSame) {
  std::vector<std::vector<std::string>> chains;
  for (size_t length = 1; length <= 11; ++length) chains.emplace_back(length, "neg");
  chains[2][0] = chains[5][0] = chains[10][0] = "sin";
  for (const int jobs : {1, 3}) {
    const Compiler compiler{.wrong_late = {"sin"}, .batch_size = 4};
    EXPECT_THAT(Fuzz(compiler, chains, jobs), ElementsAre("new late sin x3"));
    EXPECT_EQ(runs_[0].programs, 11);
    EXPECT_EQ(*compiler.anticipated_runs, 11);
  }
}

TEST_F(CampaignTest, GivesOneShrunkFindingForEachBugWithAnyNumberOfJobs) {
  const Compiler compiler{.wrong_early = {"abs"}, .wrong_late = {"erf", "tanh"}};
  for (const int jobs : {1, 3}) {
    EXPECT_THAT(
        Fuzz(compiler,
             {{"cos", "erf", "neg"}, {"cos"}, {"neg", "tanh"}, {"exp", "erf"}, {"abs", "neg"}},
             jobs),
        ElementsAre("new late erf x2", "new late tanh x1", "new early abs x1"));
    EXPECT_EQ(runs_[0].counts["verdicts"], (Tally{{"agree", 1}, {"diverged", 4}}));
  }
}

TEST_F(CampaignTest, OpsThatOnlyTakePartMakeNoFurtherFinding) {
  const Compiler compiler{.wrong_with_a_user = {"erf"}};
  EXPECT_THAT(Fuzz(compiler, {{"erf", "cos"}, {"erf", "tanh"}, {"abs", "erf", "sin"}, {"erf"}}),
              ElementsAre("new early clone,erf x3"));
  AcceptFirstFinding();
  EXPECT_THAT(Fuzz(compiler, {{"erf", "neg"}}), ElementsAre("known early clone,erf x1"));
}

TEST_F(CampaignTest, ALaterTargetDoesNotShrinkAnEarlierOnesFinding) {
  const Compiler compiler{.wrong_early = {"erf"}};
  Fuzz(compiler, {{"cos", "erf"}});
  const lockstep::Run earlier = runs_[0];
  *compiler.last_stage_runs = 0;
  EXPECT_THAT(Fuzz(compiler, {{"erf", "tanh"}}, 1, earlier), ElementsAre("new early erf x1"));
  // The program, and what is left of it.
  EXPECT_EQ(*compiler.last_stage_runs, 2);
  EXPECT_EQ(Summarise(runs_).findings.size(), 1);
  EXPECT_EQ(Summarise(runs_).findings[0].hits, 2);
}

TEST_F(CampaignTest, AKnownBugIsNotShrunkAgain) {
  Fuzz({.wrong_late = {"erf"}}, {{"erf"}});
  AcceptFirstFinding();
  const Compiler compiler{.wrong_late = {"erf"}};
  EXPECT_THAT(Fuzz(compiler, {{"cos", "neg", "erf", "exp", "tanh"}, {"neg", "erf"}}),
              ElementsAre("known late erf x2"));
  // Each program, each with only the entry's op and without it, and once the entry's own program.
  EXPECT_EQ(*compiler.last_stage_runs, 7);
}

TEST_F(CampaignTest, AKnownBugHidesNoOtherWithTheSameSymptom) {
  Fuzz({.wrong_late = {"erf"}}, {{"erf"}});
  AcceptFirstFinding();
  EXPECT_THAT(Fuzz({.wrong_late = {"erf", "tanh"}}, {{"erf", "neg"}, {"tanh", "neg"}}),
              ElementsAre("known late erf x1", "new late tanh x1"));
  EXPECT_THAT(Fuzz({.wrong_late = {"tanh"}}, {{"erf", "tanh"}}),
              ElementsAre("new late tanh x1", "fixed late erf x0"));
}

TEST_F(CampaignTest, AKnownBugHidesNoOtherInTheSameProgram) {
  Fuzz({.wrong_early = {"erf"}}, {{"erf"}});
  AcceptFirstFinding();
  EXPECT_THAT(Fuzz({.wrong_early = {"erf"}, .wrong_late = {"tanh"}}, {{"erf", "tanh"}}),
              ElementsAre("known early erf x1", "new late tanh x1"));
  EXPECT_THAT(Fuzz({.wrong_early = {"erf", "tanh"}}, {{"erf", "tanh"}}),
              ElementsAre("new early tanh x1"));
}

TEST_F(CampaignTest, EachOpThatFailsAlikeHasOneFindingAndAnEntryTakesNoOther) {
  // Two of them are plain, so that the shrinker would swap the others for those.
  const std::vector<std::string> ops = {"tanh", "sin", "erf", "exp", "cos", "sigmoid"};
  const std::set<std::string> all(ops.begin(), ops.end());
  std::vector<std::vector<std::string>> chains;
  for (size_t i = 0; i < ops.size(); ++i) chains.push_back({ops[i], "neg", ops[(i + 1) % 6]});
  for (const Compiler& compiler : {Compiler{.wrong_late = all}, Compiler{.raising = all},
                                   Compiler{.wrong_late = all, .has_switches = true}}) {
    for (const int known : {0, 1}) {
      Fuzz(compiler, chains);
      std::multiset<std::string> found;
      for (const Finding& finding : runs_[0].findings) {
        found.insert(finding.signature.ops.begin(), finding.signature.ops.end());
      }
      EXPECT_THAT(found, ::testing::ElementsAreArray(all));
      EXPECT_EQ(Summarise(runs_).Count(FindingStatus::kNew), 6 - known);
      AcceptFirstFinding();
    }
    std::filesystem::remove_all(root_ + "/corpus");
  }
}

TEST_F(CampaignTest, ABugThatAnyOpShowsIsOneFinding) {
  for (const bool has_switches : {false, true}) {
    const Compiler compiler{
        .wrong_late = {"clone", "sin", "exp", "neg", "atan", "sinh", "tanh", "erf", "cos"},
        .has_switches = has_switches};
    EXPECT_THAT(Fuzz(compiler, {{"tanh"}, {"erf", "cos"}, {"exp"}}),
                ElementsAre("new late clone x3"));
    EXPECT_EQ(runs_[0].findings.at(0).culprit, "");
  }
}

TEST_F(CampaignTest, NamesTheCulpritAndNoWorkaroundThatFails) {
  Fuzz({.wrong_late = {"erf"}, .has_switches = true}, {{"cos", "erf"}});
  const Finding& finding = runs_[0].findings.at(0);
  EXPECT_EQ(finding.culprit, "lowering erf");
  EXPECT_EQ(finding.culprit_source, "lower.py:1");
  EXPECT_EQ(finding.workaround, "");
  AcceptFirstFinding();
  // A version that has lost the switch.
  EXPECT_THAT(Fuzz({.wrong_late = {"erf"}}, {{"erf", "cos"}}), ElementsAre("known late erf x1"));
}

TEST_F(CampaignTest, AnEntryAppliesToAnyVersionOnWhichItFailsInItsWay) {
  Fuzz({.wrong_late = {"erf"}}, {{"erf"}});
  AcceptFirstFinding();
  EXPECT_THAT(Fuzz({.version = "2.0", .wrong_late = {"erf"}}, {{"neg", "erf"}}),
              ElementsAre("known late erf x1"));
  EXPECT_THAT(Fuzz({.raising = {"erf"}}, {{"neg", "erf"}}), ElementsAre("new early erf x1"));
}

TEST_F(CampaignTest, WhatDoesNotShowAloneIsFlaky) {
  EXPECT_THAT(Fuzz({.wrong_when_warm = {"erf"}}, {{"erf", "neg"}, {"cos", "erf"}}),
              ElementsAre("flaky early erf,neg x2"));
}

TEST_F(CampaignTest, AShrinkThatWarmStateMisleadsIsDoneAgainFromCleanState) {
  EXPECT_THAT(
      Fuzz({.wrong_early = {"erf"}, .wrong_when_warm = {"neg", "cos"}}, {{"neg", "erf", "cos"}}),
      ElementsAre("new early erf x1"));
}

TEST_F(CampaignTest, StopsAtMaxFindings) {
  options_.max_findings = 1;
  options_.no_shrink = true;
  EXPECT_THAT(Fuzz({.wrong_late = {"erf", "tanh"}}, {{"cos"}, {"neg", "erf"}, {"tanh"}}, 2),
              ElementsAre("new late erf,neg x1"));
  EXPECT_EQ(runs_[0].programs, 2);
}

}  // namespace
}  // namespace lockstep
