#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "harness/judge/subject.h"

// Which stage of a target is to blame for a divergence.
namespace lockstep {

// Where and how a trial first goes wrong.
struct Diagnosis {
  Symptom symptom;
  Divergence divergence;  // At the symptom's stage.
  std::string trace;
  Divergence at_end;                 // On the whole target.
  bool is_upstream = false;          // The compiler under test is not to blame.
  std::optional<Observation> eager;  // PyTorch eager's result, where that is a stage.
};

// A trial that diverges.
struct Failing {
  Trial trial;
  Diagnosis diagnosis;
};

std::string MannerOf(const Diagnosis& diagnosis);

// For a run up to `stage` that has diverged.
Diagnosis DiagnosisAt(const Subject& subject, const std::string& stage, const Checked& checked);

// For a trial that has diverged on the whole target: blames the last stage, and runs nothing.
Diagnosis BlameWholeTarget(const Subject& subject, const Checked& whole);

// Runs the earlier stages of a trial that has diverged on the whole target.
absl::StatusOr<Diagnosis> Attribute(Subject& subject, const Trial& trial, const Checked& whole,
                                    Attempt attempt);

// Check and Attribute. Nullopt if the trial does not diverge.
absl::StatusOr<std::optional<Diagnosis>> Diagnose(Subject& subject, const Trial& trial,
                                                  Attempt attempt, bool count_minor);

// Runs only the symptom's stage and the one before it, so it is far cheaper than Diagnose when
// that stage is early. Nullopt unless the trial fails in just that way.
absl::StatusOr<std::optional<Diagnosis>> Reproduce(Subject& subject, const Trial& trial,
                                                   const Symptom& symptom, Attempt attempt);

}  // namespace lockstep
