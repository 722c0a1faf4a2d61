#include "harness/triage/blame.h"

#include <algorithm>

#include "corpus/signature.h"
#include "program/finding_io.h"
#include "program/status.h"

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

std::string MannerOf(const Diagnosis& diagnosis) {
  return MannerOf(diagnosis.symptom, diagnosis.divergence.message);
}

Diagnosis DiagnosisAt(const Subject& subject, const std::string& stage, const Checked& checked) {
  const Divergence& first = checked.comparison.divergences.front();
  Diagnosis diagnosis{
      .divergence = first, .at_end = first, .is_upstream = subject.IsUpstream(stage)};
  diagnosis.trace = TraceOf(checked.actual);
  diagnosis.symptom = {.compiler = subject.info().family,
                       .stage = stage,
                       .kind = first.kind,
                       .in_backward = first.in_backward,
                       .error = NormaliseError(first.error, diagnosis.trace)};
  return diagnosis;
}

Diagnosis BlameWholeTarget(const Subject& subject, const Checked& whole) {
  return DiagnosisAt(subject, subject.stages().back(), whole);
}

absl::StatusOr<Diagnosis> Attribute(Subject& subject, const Trial& trial, const Checked& whole,
                                    Attempt attempt) {
  Diagnosis diagnosis = BlameWholeTarget(subject, whole);
  const Divergence at_end = diagnosis.at_end;
  std::optional<Observation> eager;
  for (size_t i = 0; i + 1 < subject.stages().size(); ++i) {
    ASSIGN_OR_RETURN(Checked checked, subject.Check(trial, attempt, subject.stages()[i]));
    if (GoesWrong(checked, at_end.kind)) {
      diagnosis = DiagnosisAt(subject, subject.stages()[i], checked);
      break;
    }
    if (i == 0 && subject.info().has_eager_stage) eager = std::move(checked.actual);
  }
  diagnosis.at_end = at_end;
  diagnosis.eager = std::move(eager);
  return diagnosis;
}

absl::StatusOr<std::optional<Diagnosis>> Diagnose(Subject& subject, const Trial& trial,
                                                  Attempt attempt, bool count_minor) {
  ASSIGN_OR_RETURN(const Checked whole, subject.Check(trial, attempt));
  if (!whole.diverges(count_minor)) return std::nullopt;
  ASSIGN_OR_RETURN(Diagnosis diagnosis, Attribute(subject, trial, whole, attempt));
  return diagnosis;
}

absl::StatusOr<std::optional<Diagnosis>> Reproduce(Subject& subject, const Trial& trial,
                                                   const Symptom& symptom, Attempt attempt) {
  ASSIGN_OR_RETURN(const Checked checked, subject.Check(trial, attempt, symptom.stage));
  if (!checked.diverges()) return std::nullopt;
  Diagnosis diagnosis = DiagnosisAt(subject, symptom.stage, checked);
  if (diagnosis.symptom != symptom) return std::nullopt;
  const auto stage = std::find(subject.stages().begin(), subject.stages().end(), symptom.stage);
  if (stage != subject.stages().begin()) {
    ASSIGN_OR_RETURN(const Checked before, subject.Check(trial, attempt, stage[-1]));
    if (GoesWrong(before, symptom.kind)) return std::nullopt;
  }
  return diagnosis;
}

}  // namespace lockstep
