#include <unistd.h>

#include <deque>
#include <filesystem>
#include <mutex>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiled/external/child_process.h"
#include "harness/campaign/guided/program_folder.h"
#include "harness/campaign/guided/sources.h"
#include "harness/fuzzers/messages.h"
#include "program/files.h"
#include "program/io.h"
#include "program/process.h"
#include "program/random.h"
#include "program/status.h"
#include "reference/evaluate.h"
#include "reports/console.h"

namespace lockstep {
namespace {

// A common bug diverges far more often than the whole pipeline can follow.
constexpr size_t kMostWaitingDivergences = 8;
constexpr int kMostRestarts = 20;

absl::StatusOr<std::string> FindFuzzer() {
  const std::filesystem::path folder = std::filesystem::path(OwnPath()).parent_path();
  const char* chosen = std::getenv("LOCKSTEP_FUZZER");
  const std::string path =
      chosen != nullptr ? chosen : (folder.parent_path() / "build-guided/compiler_fuzzer").string();
  if (access(path.c_str(), X_OK) == 0) return path;
  return Unavailable(
      "--guided on cuda needs the instrumented fuzzer, and ", path,
      " is not one. `./run fuzz --guided` builds it in a checkout; LOCKSTEP_FUZZER names another.");
}

class CoverageSource : public ProgramSource {
 public:
  CoverageSource(Generator generator, const Options& options, std::string fuzzer,
                 ProgramFolder corpus, ProgramFolder crashes)
      : generator_(std::move(generator)),
        options_(options),
        fuzzer_(std::move(fuzzer)),
        corpus_(std::move(corpus)),
        crashes_(std::move(crashes)) {
    // Earlier campaigns have sent these on.
    corpus_.TakeNew();
    crashes_.TakeNew();
    for (int number = 0; number < std::max(options.jobs / 2, 1); ++number) {
      threads_.emplace_back([this, number] { KeepFuzzing(number); });
    }
  }
  ~CoverageSource() override { Stop(); }

  absl::StatusOr<std::optional<GeneratedProgram>> Next(uint64_t index,
                                                       const std::function<bool()>&) override {
    while (true) {
      ASSIGN_OR_RETURN(std::optional<Program> program, TakeWaiting());
      if (!program) return generator_.Generate(options_.seed, index);
      absl::StatusOr<Observation> expected = Evaluate(*program, &InterruptFlag());
      if (expected.ok()) return GeneratedProgram{*std::move(program), *std::move(expected)};
    }
  }

  Tally Statistics() override {
    Stop();
    statistics_["left_waiting"] = static_cast<int64_t>(covering_.size() + diverging_.size());
    return statistics_;
  }

 private:
  void Stop() {
    stopping_ = true;
    for (std::thread& thread : std::exchange(threads_, {})) thread.join();
  }

  absl::StatusOr<std::optional<Program>> TakeWaiting() {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(failure_);
    std::deque<Program>& queue = diverging_.empty() ? covering_ : diverging_;
    if (queue.empty()) return std::nullopt;
    Program program = std::move(queue.front());
    queue.pop_front();
    ++statistics_["sent_on"];
    return program;
  }

  Launch LaunchFor(uint64_t stream) const {
    const uint64_t seed =
        Random::Stream(options_.seed + (uint64_t{1} << 32) * options_.shard, stream).Next();
    const std::string& profile = generator_.profile_name();
    const bool is_file = std::filesystem::is_regular_file(profile);
    return {
        .argv = {fuzzer_, corpus_.path(),
                 "--profile=" + (is_file ? std::filesystem::absolute(profile).string() : profile),
                 "--inject=" + options_.inject, options_.strict ? "--strict=1" : "--strict=",
                 absl::StrCat("-seed=", seed % INT32_MAX + 1), "-verbosity=0",
                 "-artifact_prefix=" + crashes_.path() + "/"}};
  }

  void KeepFuzzing(int number) {
    Supervision supervision = SupervisionOf(options_);
    supervision.cancel = &stopping_;
    for (int restarts = 0; restarts <= kMostRestarts && !stopping_; ++restarts) {
      auto child =
          ChildProcess::Start(LaunchFor(number * (kMostRestarts + 1) + restarts), supervision);
      absl::Status status = child.status();
      if (child.ok()) status = Follow(**child);
      const std::lock_guard lock(mutex_);
      failure_.Update(status);
      if (!status.ok()) return;
    }
    if (!stopping_)
      Remark("The instrumented fuzzer keeps failing; the campaign goes on without it.");
  }

  absl::Status Follow(ChildProcess& child) {
    ChildProcess::Answer answer;
    while ((answer = child.Exchange("")).kind == ChildProcess::Answer::Kind::kLine && !stopping_) {
      Receive(answer.text);
    }
    return stopping_ ? absl::OkStatus() : NoteCrash(answer.text, child.ErrorTail());
  }

  void Receive(absl::string_view line) {
    const std::lock_guard lock(mutex_);
    std::string bytes;
    int64_t runs = 0;
    if (absl::ConsumePrefix(&line, kDivergedMessage) && absl::Base64Unescape(line, &bytes)) {
      ++statistics_["diverged_on_host"];
      absl::StatusOr<Program> program = DeserializeProgram(bytes);
      if (program.ok() && diverging_.size() < kMostWaitingDivergences)
        diverging_.push_back(*std::move(program));
    } else if (absl::ConsumePrefix(&line, kRanMessage) && absl::SimpleAtoi(line, &runs)) {
      statistics_["runs"] += runs;
      for (Program& program : corpus_.TakeNew()) {
        ++statistics_["new_coverage"];
        covering_.push_back(std::move(program));
      }
    }
  }

  // Without sanitizers the program may well pass, so the report is kept and fails the campaign.
  absl::Status NoteCrash(const std::string& how, const std::string& report) {
    const std::lock_guard lock(mutex_);
    if (report.find("Test unit written to") == std::string::npos) {
      return Unavailable(fuzzer_, " ", how, ": ", report);
    }
    ++statistics_[kSanitizerReports];
    for (Program& program : crashes_.TakeNew()) {
      const std::string stem =
          absl::StrCat(crashes_.path(), "/", absl::Hex(ProgramHash(program), absl::kZeroPad16));
      RETURN_IF_ERROR(WriteProgram(program, stem + ".txtpb"));
      RETURN_IF_ERROR(WriteFileAtomically(stem + ".log", report));
      Remark(
          absl::StrCat("The passes failed under the sanitizers: see ", stem, ".log and .txtpb."));
      diverging_.push_back(std::move(program));
    }
    return absl::OkStatus();
  }

  const Generator generator_;
  const Options options_;
  const std::string fuzzer_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;

  std::mutex mutex_;  // Guards the rest.
  ProgramFolder corpus_;
  ProgramFolder crashes_;
  std::deque<Program> diverging_;
  std::deque<Program> covering_;
  Tally statistics_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ProgramSource>> MakeCoverageSource(const Generator& generator,
                                                                  const Options& options) {
  ASSIGN_OR_RETURN(std::string fuzzer, FindFuzzer());
  ASSIGN_OR_RETURN(ProgramFolder corpus, ProgramFolder::Open(options, "cuda"));
  ASSIGN_OR_RETURN(ProgramFolder crashes, ProgramFolder::Open(options, "cuda_crashes"));
  return std::make_unique<CoverageSource>(generator, options, std::move(fuzzer), std::move(corpus),
                                          std::move(crashes));
}

}  // namespace lockstep
