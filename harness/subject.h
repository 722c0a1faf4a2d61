#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/target.h"
#include "harness/targets.h"
#include "program/finding.h"

namespace lockstep {

// A program with what a right target must show for it.
struct Trial {
  Program program;
  Observation expected;
  bool against_eager = false;  // `expected` is PyTorch eager's, not the reference's.
};

// One run of a trial.
struct Checked {
  Comparison comparison;
  Observation actual;

  bool diverges(bool count_minor = true) const {
    return comparison.verdict == Verdict::kDiverged &&
           (count_minor || !comparison.has_only_minor_divergences());
  }
};

// Where and how a trial first goes wrong.
struct Diagnosis {
  Symptom symptom;
  Divergence divergence;  // At the symptom's stage.
  std::string trace;
  Divergence at_end;                 // On the whole target.
  std::optional<Observation> eager;  // PyTorch eager's result, where that is a stage.
};

// How to run a trial.
struct Attempt {
  int job = 0;  // Runs with different jobs may go on at the same time.
  bool clean_state = false;
};

// A target under test, with a worker for each job.
class Subject {
 public:
  // Starts the first worker, to learn the target's version and stages.
  static absl::StatusOr<Subject> Open(const TargetChoice& choice, int jobs);
  static absl::StatusOr<Subject> Open(const TargetChoice& choice,
                                      std::vector<std::unique_ptr<Target>> workers);

  const Setup& setup() const { return setup_; }
  const std::vector<std::string>& stages() const { return stages_; }
  int jobs() const { return static_cast<int>(workers_.size()); }
  int batch_size() const { return batch_size_; }

  // Says which programs the job will check next, at most batch_size() of them.
  void Anticipate(const std::vector<Program>& programs, int job) {
    workers_[job]->Anticipate(programs);
  }

  // Up to `stage`; by default the last of stages().
  absl::StatusOr<Checked> Check(const Trial& trial, Attempt attempt, const std::string& stage = "");

  // Runs the earlier stages of a trial that has diverged on the whole target.
  absl::StatusOr<Diagnosis> Attribute(const Trial& trial, const Checked& whole, Attempt attempt);

  // Check and Attribute. Nullopt if the trial does not diverge.
  absl::StatusOr<std::optional<Diagnosis>> Diagnose(const Trial& trial, Attempt attempt,
                                                    bool count_minor);

  // Runs only the symptom's stage and the one before it, so it is far cheaper than Diagnose when
  // that stage is early. Nullopt unless the trial fails in just that way.
  absl::StatusOr<std::optional<Diagnosis>> Reproduce(const Trial& trial, const Symptom& symptom,
                                                     Attempt attempt);

  // Ends the workers, whose CPU time then counts as this process's.
  void Close() { workers_.clear(); }

 private:
  Diagnosis DiagnosisAt(const std::string& stage, const Checked& checked) const;

  Setup setup_;
  std::vector<std::string> stages_;
  int batch_size_ = 1;
  std::vector<std::unique_ptr<Target>> workers_;
};

// Opens each target. Fails if two of them would make one column of a report.
absl::StatusOr<std::vector<Subject>> OpenSubjects(const std::vector<TargetChoice>& choices,
                                                  int jobs);

}  // namespace lockstep
