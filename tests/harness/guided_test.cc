#include <sys/stat.h>

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "compiled/external/scratch_folder.h"
#include "harness/campaign/guided/sources.h"
#include "program/files.h"
#include "program/io.h"
#include "program/process.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::FailsWith;
using testing::Sketch;

// A shell script stands in for libFuzzer, whose build takes minutes.
class GuidedTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(folder_, ScratchFolder::Create(""));
    options_.guided_corpus = folder_->path() + "/corpus";
    setenv("LOCKSTEP_FUZZER", FuzzerPath().c_str(), 1);
    ASSERT_OK(WriteFileAtomically(folder_->path() + "/sine", SerializeProgram(sine_)));
  }
  void TearDown() override { unsetenv("LOCKSTEP_FUZZER"); }

  std::string FuzzerPath() const { return folder_->path() + "/fuzzer"; }

  absl::StatusOr<std::unique_ptr<ProgramSource>> SourceWith(const std::string& script) {
    RETURN_IF_ERROR(WriteFileAtomically(
        FuzzerPath(), "#!/bin/sh\n" + absl::StrReplaceAll(script, {{"HERE", folder_->path()}})));
    chmod(FuzzerPath().c_str(), 0755);
    return MakeCoverageSource(generator_, options_);
  }

  // The seed's programs fill in until the fuzzer's arrive.
  static absl::Status DrawUntilSeen(ProgramSource& source, std::set<uint64_t> hashes) {
    const double deadline = NowSeconds() + 60;
    for (uint64_t index = 0; !hashes.empty() && NowSeconds() < deadline; ++index) {
      ASSIGN_OR_RETURN(const std::optional<GeneratedProgram> next, source.Next(index, {}));
      hashes.erase(ProgramHash(next->program));
    }
    return hashes.empty() ? absl::OkStatus() : Internal("a program never came");
  }

  const Generator generator_ = Generator::Load("dense").value();
  const Program sine_ = Sketch("x: float32[3]\ny = sin(x)\nreturn y");
  std::unique_ptr<ScratchFolder> folder_;
  Options options_;
};

TEST_F(GuidedTest, SendsOnWhatDivergesAndWhatReachesNewCode) {
  const Program cosine = Sketch("x: float32[3]\ny = cos(x)\nreturn y");
  ASSERT_OK_AND_ASSIGN(
      const auto source,
      SourceWith(absl::StrCat("cp HERE/sine $1/new; echo junk > $1/torn; echo diverged ",
                              absl::Base64Escape(SerializeProgram(cosine)),
                              "; echo ran 7; sleep 100")));
  EXPECT_OK(DrawUntilSeen(*source, {ProgramHash(sine_), ProgramHash(cosine)}));
  EXPECT_EQ(source->Statistics(), (Tally{{"diverged_on_host", 1},
                                         {"left_waiting", 0},
                                         {"new_coverage", 1},
                                         {"runs", 7},
                                         {"sent_on", 2}}));
}

TEST_F(GuidedTest, KeepsASanitizersReportAndRestarts) {
  ASSERT_OK_AND_ASSIGN(const auto source, SourceWith(R"(
      [ -e HERE/crashed ] && sleep 100
      touch HERE/crashed
      cp HERE/sine HERE/corpus/cuda_crashes/crash-1
      echo "heap-use-after-free; Test unit written to crash-1" >&2
      exit 1)"));
  EXPECT_OK(DrawUntilSeen(*source, {ProgramHash(sine_)}));
  EXPECT_EQ(source->Statistics()[kSanitizerReports], 1);
  const std::string log = absl::StrCat(options_.guided_corpus, "/cuda_crashes/",
                                       absl::Hex(ProgramHash(sine_), absl::kZeroPad16), ".log");
  EXPECT_THAT(ReadFile(log).value_or(""), ::testing::HasSubstr("heap-use-after-free"));
}

TEST_F(GuidedTest, SaysWhyTheFuzzerCannotRun) {
  EXPECT_THAT(MakeCoverageSource(generator_, options_),
              FailsWith("`./run fuzz --guided` builds it"));
  ASSERT_OK_AND_ASSIGN(const auto source, SourceWith("echo no such library >&2; exit 127"));
  EXPECT_THAT(DrawUntilSeen(*source, {0}), FailsWith("no such library"));
}

TEST_F(GuidedTest, ALaterCampaignDoesNotRepeatWhatAnEarlierOneTested) {
  std::set<uint64_t> hashes;
  for (int campaign = 0; campaign < 2; ++campaign) {
    ASSERT_OK_AND_ASSIGN(const auto source,
                         MakeReachSource(generator_, options_, "torch:eager", nullptr));
    for (int index = 0; index < 5; ++index) {
      const Program program = source->Next(index, {}).value()->program;
      hashes.insert(ProgramHash(program));
      ASSERT_OK(source->Ran(index, program, {}, 1));
    }
    EXPECT_EQ(source->Statistics()["kept"], 5);
  }
  EXPECT_EQ(hashes.size(), 10);
}

TEST_F(GuidedTest, KeepsOnlyWhatReachesANewPartOfTheCompiler) {
  ASSERT_OK_AND_ASSIGN(const auto source, MakeReachSource(generator_, options_, "target", nullptr));
  const std::vector<std::vector<std::string>> reached = {{"a"}, {"a"}, {"a", "b", "c"}, {"c"}, {}};
  for (size_t index = 0; index < reached.size(); ++index) {
    ASSERT_OK(source->Ran(index, source->Next(index, {}).value()->program, reached[index], 1));
  }
  EXPECT_EQ(source->Statistics()["kept"], 2);
  EXPECT_EQ(source->Statistics()["new_parts"], 3);
}

}  // namespace
}  // namespace lockstep
