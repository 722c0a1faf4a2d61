#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/registry.h"
#include "compiled/target.h"
#include "program/finding.h"

namespace lockstep {

// A program with what a right target must show for it.
struct Trial {
  Program program;
  Observation expected;
  bool against_eager = false;          // `expected` is PyTorch eager's, not the reference's.
  std::set<std::string> switched_off;  // Parts of the compiler that it runs without.
};

// Why a program is inconclusive on a target that does not call itself forward-only.
inline constexpr char kNoGradients[] = "the target reported no gradients";

// One run of a trial.
struct Checked {
  Comparison comparison;
  Observation actual;

  bool diverges(bool count_minor = true) const {
    return comparison.verdict == Verdict::kDiverged &&
           (count_minor || !comparison.has_only_minor_divergences());
  }
};

// How to run a trial.
struct Attempt {
  int job = 0;  // Runs with different jobs may go on at the same time.
  bool clean_state = false;
  bool graph_only = false;  // As in RunOptions, if the run goes to the target's last stage.
  bool list_reached = false;
};

// A target under test, with a worker for each job.
class Subject {
 public:
  // Starts the first worker, to learn the target's version and stages.
  static absl::StatusOr<Subject> Open(TargetChoice choice, int jobs);
  static absl::StatusOr<Subject> Open(const TargetChoice& choice,
                                      std::vector<std::unique_ptr<Target>> workers);

  const Setup& setup() const { return setup_; }
  // As the target describes itself, less the stages after --stage.
  const TargetInfo& info() const { return info_; }
  const std::vector<std::string>& stages() const { return info_.stages; }
  // Whether the stage only leads up to the compiler under test.
  bool IsUpstream(const std::string& stage) const;
  int jobs() const { return static_cast<int>(workers_.size()); }
  int batch_size() const { return info_.batch_size; }

  void DrawNoSettings() { info_.drawn_settings.clear(); }

  // Says which programs the job will check next, at most batch_size() of them.
  void Anticipate(const std::vector<Program>& programs, int job) {
    workers_[job]->Anticipate(programs);
  }

  // Up to `stage`; by default the last of stages().
  absl::StatusOr<Checked> Check(const Trial& trial, Attempt attempt, const std::string& stage = "");

  // The second half of Check.
  Comparison Judge(const Trial& trial, const Observation& actual) const;

  absl::StatusOr<std::vector<Switch>> Switches(const Trial& trial, int job,
                                               const std::string& stage) {
    return workers_[job]->Switches(trial.program,
                                   {.stage = stage, .switched_off = trial.switched_off});
  }

  // The target may run the program for that.
  absl::StatusOr<std::string> Reproducer(const Reproduction& bug, int job) {
    return ReproducerFor(*workers_[job], bug);
  }

  // Null if the target has none, or if --stage stops before the compiler that they are for.
  std::unique_ptr<Examples> OpenExamples() {
    return setup_.last_stage.empty() ? workers_.front()->OpenExamples() : nullptr;
  }

  // Ends the workers, whose CPU time then counts as this process's.
  void Close() { workers_.clear(); }

 private:
  // Other bounds than the trial's, where eager has a second opinion on a run of a later stage.
  absl::StatusOr<std::optional<Observation>> Reconsider(const Trial& trial, const Checked& checked,
                                                        Target& target) const;

  Setup setup_;
  TargetInfo info_;
  std::vector<std::unique_ptr<Target>> workers_;
};

// Opens each target. Fails if two of them would make one column of a report.
absl::StatusOr<std::vector<Subject>> OpenSubjects(const std::vector<TargetChoice>& choices,
                                                  int jobs);

}  // namespace lockstep
