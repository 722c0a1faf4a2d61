#include "harness/triage/investigator.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "compiled/traits.h"
#include "corpus/signature.h"
#include "corpus/triage.h"
#include "harness/triage/describe.h"
#include "program/process.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// A bug that any op shows would otherwise give a finding for each op.
constexpr size_t kMaxFindingsOfOneSymptom = 24;

// It cannot be shrunk, so its ops say little, and its symptom alone names it.
std::string FlakyId(const Symptom& symptom) { return "flaky-" + FindingId({symptom}); }

}  // namespace

absl::StatusOr<Triaged> Investigator::Investigate(Hit hit) {
  const absl::Cleanup idle = [this] { options_.on_activity(""); };
  absl::StatusOr<Triaged> triaged = InvestigateFully(hit);
  if (!absl::IsCancelled(triaged.status()) || Interrupted()) return triaged;
  return Conclude(hit, {.failing = hit.failing, .stopped_early = true, .unconfirmed = true});
}

absl::StatusOr<Triaged> Investigator::InvestigateFully(Hit& hit) {
  ASSIGN_OR_RETURN(std::optional<Triaged> familiar, FindFamiliar(hit));
  if (familiar) return *std::move(familiar);

  const bool was_flaky = hit.ids.contains(FlakyId(hit.failing.diagnosis.symptom));
  const bool shrinks_first = options_.shrinks && !was_flaky;
  if (shrinks_first) {
    absl::Status saved;
    ASSIGN_OR_RETURN(const std::optional<Reduced> reduced,
                     ReduceThenConfirm(subject_, baseline_, hit.failing, Shrinking(hit, saved)));
    RETURN_IF_ERROR(saved);
    if (reduced) return Conclude(hit, *reduced);
  }
  return ConfirmThenShrink(hit, shrinks_first);
}

absl::StatusOr<Triaged> Investigator::ConfirmThenShrink(Hit& hit, bool went_astray) {
  Failing& failing = hit.failing;
  options_.on_activity(absl::StrCat("confirming program ", hit.index));
  ASSIGN_OR_RETURN(
      std::optional<Diagnosis> alone,
      Diagnose(subject_, failing.trial, {hit.job, /*clean_state=*/true}, options_.count_minor));
  if (!alone) {
    StoredFinding flaky =
        ForStoring(Describe(subject_, failing, hit.origin, hit.index), subject_, failing);
    flaky.finding.status = FindingStatus::kFlaky;
    flaky.finding.group = flaky.finding.id = FlakyId(failing.diagnosis.symptom);
    return Triaged{.stored = std::move(flaky)};
  }
  const bool same_symptom = alone->symptom == failing.diagnosis.symptom;
  failing.diagnosis = *std::move(alone);
  if (!same_symptom) {
    ASSIGN_OR_RETURN(std::optional<Triaged> familiar, FindFamiliar(hit));
    if (familiar) return *std::move(familiar);
  }
  if (!options_.shrinks) return Conclude(hit, {failing});
  absl::Status saved;
  ReduceOptions reduce = Shrinking(hit, saved);
  reduce.skip_quick_pass = went_astray && same_symptom;
  ASSIGN_OR_RETURN(const Reduced reduced, Reduce(subject_, baseline_, failing, reduce));
  RETURN_IF_ERROR(saved);
  return Conclude(hit, reduced);
}

absl::StatusOr<std::optional<Triaged>> Investigator::FindFamiliar(const Hit& hit) {
  if (hit.failing.diagnosis.is_upstream) {
    const Finding finding = Describe(subject_, hit.failing, hit.origin, hit.index);
    return Triaged{.stored = ForStoring(finding, subject_, hit.failing)};
  }
  ASSIGN_OR_RETURN(const StoredFinding* entry, known_.Match(hit.failing, {hit.job}));
  if (entry != nullptr) return Triaged{.stored = known_.AsFinding(*entry, FindingStatus::kKnown)};
  if (!options_.groups) return std::nullopt;
  ASSIGN_OR_RETURN(const Finding* earlier, FindEarlier(hit));
  if (earlier == nullptr) return std::nullopt;
  return Triaged{earlier};
}

absl::StatusOr<const Finding*> Investigator::FindEarlier(const Hit& hit) {
  const Symptom& symptom = hit.failing.diagnosis.symptom;
  const Signature signature = SignatureOf(hit.failing.trial.program, symptom);
  if (const Finding* twin = FindTwin(hit, signature)) return twin;
  const std::string& message = hit.failing.diagnosis.divergence.message;
  std::vector<const Finding*> alike;
  for (const Finding* finding : hit.new_findings) {
    if (GroupsByLikeness() && (RaisesTheErrorOf(signature, message, *finding) ||
                               AliasesLike(symptom, message, *finding))) {
      return finding;
    }
    const bool was_met = std::count(other_symptoms_.begin(), other_symptoms_.end(),
                                    std::pair(finding->id, symptom)) > 0;
    if (!was_met && finding->signature.symptom != symptom) continue;
    if (IsSpecific(symptom)) return finding;
    alike.push_back(finding);
  }
  for (const Finding* finding : alike) {
    ASSIGN_OR_RETURN(const bool explains,
                     ReducesTo(subject_, baseline_, hit.failing, finding->signature, {hit.job},
                               Likeness::kLoose));
    if (explains) return finding;
  }
  return alike.size() < kMaxFindingsOfOneSymptom ? nullptr : alike.front();
}

// Where the symptom is enough, it gives shards the same findings as one run.
bool Investigator::GroupsByLikeness() const {
  return options_.groups && !TraitsOf(subject_.info().family).has_narrow_stages;
}

const Finding* Investigator::FindTwin(const Hit& hit, const Signature& signature) const {
  for (const Finding* finding : hit.new_findings) {
    if (GroupsByLikeness() ? LikenessOf(finding->signature, signature) != Likeness::kNone
                           : finding->signature == signature) {
      return finding;
    }
  }
  return nullptr;
}

const Finding* Investigator::FindCause(const Hit& hit, const Program& smallest) const {
  const Symptom& symptom = hit.failing.diagnosis.symptom;
  if (const Finding* twin = FindTwin(hit, SignatureOf(smallest, symptom))) return twin;
  if (!GroupsByLikeness()) return nullptr;
  for (const Finding* finding : hit.new_findings) {
    const std::optional<Program> program = hit.program_of(*finding);
    if (program && MayFollowFrom(smallest, symptom, *program, finding->signature.symptom)) {
      return finding;
    }
  }
  return nullptr;
}

ReduceOptions Investigator::Shrinking(const Hit& hit, absl::Status& saved) {
  const double deadline = std::min(NowSeconds() + options_.shrink_seconds, options_.last_moment);
  ReduceOptions reduce{.first_job = hit.job};
  reduce.should_stop = [deadline, &saved] {
    return Interrupted() || !saved.ok() || NowSeconds() > deadline;
  };
  reduce.on_progress = [this, &hit, &saved](const Program& best) {
    options_.on_activity(absl::StrCat("shrinking a finding: ", Plural(CountOps(best), "op")));
    saved.Update(options_.on_smaller(best));
    // Once it looks like a bug that we have, only shapes and data are left to shrink.
    const Signature signature = SignatureOf(best, hit.failing.diagnosis.symptom);
    return FindTwin(hit, signature) != nullptr ||
           known_.Match(signature, hit.job).value_or(nullptr) != nullptr;
  };
  reduce.on_smallest = [this, &hit](const Program& smallest) {
    return FindCause(hit, smallest) != nullptr;
  };
  return reduce;
}

Triaged Investigator::Conclude(const Hit& hit, const Reduced& reduced) {
  const Failing& shrunk = reduced.failing;
  const Program& program = shrunk.trial.program;
  const Symptom& symptom = shrunk.diagnosis.symptom;
  const bool is_smallest = options_.shrinks && !reduced.stopped_early;
  const Finding* twin =
      is_smallest ? FindCause(hit, program) : FindTwin(hit, SignatureOf(program, symptom));
  if (twin != nullptr) {
    if (IsSpecific(symptom)) other_symptoms_.emplace_back(twin->id, symptom);
    return {twin};
  }
  StoredFinding stored =
      ForStoring(Describe(subject_, shrunk, hit.origin, hit.index), subject_, shrunk);
  Finding& finding = stored.finding;
  if (hit.ids.contains(finding.id)) return {.stored = std::move(stored)};
  const absl::StatusOr<const StoredFinding*> entry = known_.Match(finding.signature, hit.job);
  if (entry.value_or(nullptr) != nullptr) {
    return {.stored = known_.AsFinding(**entry, FindingStatus::kKnown)};
  }
  const StoredFinding* elsewhere = known_.Find(finding.id);
  if (elsewhere != nullptr && !NamesVersion(elsewhere->finding, subject_.setup())) {
    finding.note = absl::StrCat("Known on ", absl::StrJoin(elsewhere->finding.versions, ", "),
                                ", but not yet on this version.");
  }
  if (reduced.unconfirmed) {
    finding.note = "Triage was cut short, so this may be flaky or known. Replay it to see.";
  }
  if (IsSpecific(symptom) && options_.groups) finding.group = "symptom-" + FindingId({symptom});
  AddFloat64Baseline(subject_, baseline_, hit.job, stored);
  return {.stored = std::move(stored), .stopped_early = reduced.stopped_early};
}

}  // namespace lockstep
