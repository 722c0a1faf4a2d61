#include "harness/subject.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "corpus/signature.h"
#include "oracles/compare.h"
#include "program/finding_io.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

// The innermost frames, at the end, say the most.
std::string TraceOf(const Observation& actual) {
  constexpr size_t kMaxBytes = 6000;
  absl::string_view trace = actual.detail;
  if (!actual.calls.empty() && actual.calls.back().failure) {
    trace = actual.calls.back().failure->trace;
  }
  if (trace.size() > kMaxBytes) trace.remove_prefix(trace.size() - kMaxBytes);
  return Printable(trace);
}

// An earlier stage's strides are not to blame for a wrong value later on.
bool GoesWrong(const Checked& earlier, DivergenceKind later) {
  return earlier.diverges(/*count_minor=*/false) ||
         (earlier.diverges() && earlier.comparison.divergences.front().kind == later);
}

}  // namespace

absl::StatusOr<Subject> Subject::Open(const TargetChoice& choice, int jobs) {
  std::vector<std::unique_ptr<Target>> workers(jobs);
  for (std::unique_ptr<Target>& worker : workers) {
    ASSIGN_OR_RETURN(worker, MakeTarget(choice));
  }
  return Open(choice, std::move(workers));
}

absl::StatusOr<Subject> Subject::Open(const TargetChoice& choice,
                                      std::vector<std::unique_ptr<Target>> workers) {
  ASSIGN_OR_RETURN(const TargetInfo info, workers.front()->Describe());
  Subject subject;
  subject.workers_ = std::move(workers);
  subject.setup_ = {.name = choice.name,
                    .version = Printable(info.version),
                    .device = Printable(info.device),
                    .details = Printable(info.details),
                    .fault = choice.fault,
                    .python = choice.python};
  std::vector<std::string>& stages = subject.stages_;
  stages = info.stages;
  if (stages.empty()) stages = {"target"};
  if (choice.last_stage.empty() || choice.last_stage == stages.back()) {
    subject.batch_size_ = info.batch_size;
    return subject;
  }

  const auto last = std::find(stages.begin(), stages.end(), choice.last_stage);
  if (last == stages.end()) {
    return Invalid(choice.name, " has no stage '", choice.last_stage, "'",
                   DidYouMean(choice.last_stage, stages),
                   "\nStages: ", absl::StrJoin(stages, ", "));
  }
  stages.erase(last + 1, stages.end());
  subject.setup_.last_stage = choice.last_stage;
  return subject;
}

absl::StatusOr<Checked> Subject::Check(const Trial& trial, Attempt attempt,
                                       const std::string& stage) {
  const bool is_last = stage.empty() || stage == stages_.back();
  Checked checked;
  ASSIGN_OR_RETURN(checked.actual, workers_[attempt.job]->Run(
                                       trial.program, {.stage = is_last ? setup_.last_stage : stage,
                                                       .clean_state = attempt.clean_state}));
  checked.comparison = Compare(trial.program, trial.expected, checked.actual);
  checked.comparison.reason = Printable(checked.comparison.reason, 300);
  for (Divergence& divergence : checked.comparison.divergences) {
    divergence.message = Printable(divergence.message, 1000);
  }
  return checked;
}

Diagnosis Subject::DiagnosisAt(const std::string& stage, const Checked& checked) const {
  const Divergence& first = checked.comparison.divergences.front();
  Diagnosis diagnosis{.divergence = first, .at_end = first};
  if (first.kind <= DivergenceKind::kError) diagnosis.trace = TraceOf(checked.actual);
  diagnosis.symptom = {.compiler = CompilerOf(setup_.name),
                       .stage = stage,
                       .kind = first.kind,
                       .in_backward = first.in_backward,
                       .error = NormaliseError(first.error, diagnosis.trace)};
  return diagnosis;
}

absl::StatusOr<Diagnosis> Subject::Attribute(const Trial& trial, const Checked& whole,
                                             Attempt attempt) {
  Diagnosis diagnosis = DiagnosisAt(stages_.back(), whole);
  const Divergence at_end = diagnosis.at_end;
  std::optional<Observation> eager;
  for (size_t i = 0; i + 1 < stages_.size(); ++i) {
    ASSIGN_OR_RETURN(Checked checked, Check(trial, attempt, stages_[i]));
    if (GoesWrong(checked, at_end.kind)) {
      diagnosis = DiagnosisAt(stages_[i], checked);
      break;
    }
    if (stages_[i] == "eager") eager = std::move(checked.actual);
  }
  diagnosis.at_end = at_end;
  diagnosis.eager = std::move(eager);
  return diagnosis;
}

absl::StatusOr<std::optional<Diagnosis>> Subject::Diagnose(const Trial& trial, Attempt attempt,
                                                           bool count_minor) {
  ASSIGN_OR_RETURN(const Checked whole, Check(trial, attempt));
  if (!whole.diverges(count_minor)) return std::nullopt;
  ASSIGN_OR_RETURN(Diagnosis diagnosis, Attribute(trial, whole, attempt));
  return diagnosis;
}

absl::StatusOr<std::optional<Diagnosis>> Subject::Reproduce(const Trial& trial,
                                                            const Symptom& symptom,
                                                            Attempt attempt) {
  ASSIGN_OR_RETURN(const Checked checked, Check(trial, attempt, symptom.stage));
  if (!checked.diverges()) return std::nullopt;
  Diagnosis diagnosis = DiagnosisAt(symptom.stage, checked);
  if (diagnosis.symptom != symptom) return std::nullopt;
  const auto stage = std::find(stages_.begin(), stages_.end(), symptom.stage);
  if (stage != stages_.begin()) {
    ASSIGN_OR_RETURN(const Checked before, Check(trial, attempt, stage[-1]));
    if (GoesWrong(before, symptom.kind)) return std::nullopt;
  }
  return diagnosis;
}

absl::StatusOr<std::vector<Subject>> OpenSubjects(const std::vector<TargetChoice>& choices,
                                                  int jobs) {
  std::vector<Subject> subjects;
  for (const TargetChoice& choice : choices) {
    ASSIGN_OR_RETURN(Subject subject, Subject::Open(choice, jobs));
    for (const Subject& other : subjects) {
      if (other.setup().Label() == subject.setup().Label()) {
        return Invalid(other.setup().python, " and ", choice.python, " both have PyTorch ",
                       subject.setup().version, "; give one --python for each version");
      }
    }
    subjects.push_back(std::move(subject));
  }
  return subjects;
}

}  // namespace lockstep
