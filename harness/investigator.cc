#include "harness/investigator.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "corpus/signature.h"
#include "corpus/triage.h"
#include "harness/describe.h"
#include "harness/process.h"
#include "program/features.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// A bug that any op shows would otherwise give a finding for each op.
constexpr size_t kMaxFindingsOfOneSymptom = 24;

// It cannot be shrunk, so its ops say little, and its symptom alone names it.
std::string FlakyId(const Symptom& symptom) { return "flaky-" + FindingId({symptom}); }

}  // namespace

absl::Status Investigator::Investigate(Failing hit, int64_t index, int job) {
  const absl::Cleanup idle = [this] { progress_.SetActivity(""); };
  ASSIGN_OR_RETURN(const bool familiar, CountIfFamiliar(hit, job));
  if (familiar) return absl::OkStatus();

  const Original original{index, AnalyseFeatures(hit.trial.program).ops, job};
  std::optional<Reduced> reduced;
  const bool was_flaky = recorder_.Find(FlakyId(hit.diagnosis.symptom)) != nullptr;
  const bool shrinks_first = !options_.no_shrink && !was_flaky;
  if (shrinks_first) {
    absl::Status saved;
    ASSIGN_OR_RETURN(reduced, ReduceThenConfirm(subject_, baseline_, hit,
                                                Shrinking(hit.diagnosis.symptom, job, saved)));
    RETURN_IF_ERROR(saved);
  }
  RETURN_IF_ERROR(reduced ? Record(*reduced, original)
                          : ConfirmThenShrink(hit, original, shrinks_first));
  recorder_.folder()->ForgetShrinking();
  return absl::OkStatus();
}

absl::Status Investigator::ConfirmThenShrink(Failing& hit, const Original& original,
                                             bool went_astray) {
  const int job = original.job;
  progress_.SetActivity(absl::StrCat("confirming program ", original.index));
  ASSIGN_OR_RETURN(std::optional<Diagnosis> alone,
                   subject_.Diagnose(hit.trial, {job, /*clean_state=*/true}, options_.strict));
  if (!alone) {
    StoredFinding flaky =
        ForStoring(Describe(subject_, hit, Origin(original.index), original.index), subject_, hit);
    flaky.finding.status = FindingStatus::kFlaky;
    flaky.finding.group = flaky.finding.id = FlakyId(hit.diagnosis.symptom);
    return recorder_.AddHit(flaky, original.ops);
  }
  const bool same_symptom = alone->symptom == hit.diagnosis.symptom;
  hit.diagnosis = *std::move(alone);
  if (!same_symptom) {
    ASSIGN_OR_RETURN(const bool familiar, CountIfFamiliar(hit, job));
    if (familiar) return absl::OkStatus();
  }
  if (options_.no_shrink) return Record({hit}, original);
  absl::Status saved;
  ReduceOptions reduce = Shrinking(hit.diagnosis.symptom, job, saved);
  reduce.skip_quick_pass = went_astray && same_symptom;
  ASSIGN_OR_RETURN(const Reduced reduced, Reduce(subject_, baseline_, hit, reduce));
  RETURN_IF_ERROR(saved);
  return Record(reduced, original);
}

absl::StatusOr<bool> Investigator::CountIfFamiliar(const Failing& hit, int job) {
  const std::set<std::string> ops = AnalyseFeatures(hit.trial.program).ops;
  ASSIGN_OR_RETURN(const StoredFinding* entry, known_.Match(hit, {job}));
  if (entry != nullptr) {
    RETURN_IF_ERROR(recorder_.AddHit(known_.AsFinding(*entry, FindingStatus::kKnown), ops));
    return true;
  }
  if (options_.no_grouping) return false;
  ASSIGN_OR_RETURN(const Finding* earlier, FindEarlier(hit, job));
  if (earlier != nullptr) recorder_.AddHitOf(*earlier, ops);
  return earlier != nullptr;
}

absl::StatusOr<const Finding*> Investigator::FindEarlier(const Failing& hit, int job) {
  const Symptom& symptom = hit.diagnosis.symptom;
  const Signature signature = SignatureOf(hit.trial.program, symptom);
  if (const Finding* twin = FindTwin(signature)) return twin;
  const std::string& message = hit.diagnosis.divergence.message;
  std::vector<const Finding*> alike;
  for (const Finding* finding : recorder_.NewFindings()) {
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
    ASSIGN_OR_RETURN(const bool explains, ReducesTo(subject_, baseline_, hit, finding->signature,
                                                    {job}, Likeness::kLoose));
    if (explains) return finding;
  }
  return alike.size() < kMaxFindingsOfOneSymptom ? nullptr : alike.front();
}

// On `cuda` the symptom is enough, and it gives shards the same findings as one run.
bool Investigator::GroupsByLikeness() const {
  return !options_.no_grouping && subject_.setup().name != "cuda";
}

const Finding* Investigator::FindTwin(const Signature& signature) const {
  for (const Finding* finding : recorder_.NewFindings()) {
    if (GroupsByLikeness() ? LikenessOf(finding->signature, signature) != Likeness::kNone
                           : finding->signature == signature) {
      return finding;
    }
  }
  return nullptr;
}

const Finding* Investigator::FindCause(const Program& smallest, const Symptom& symptom) const {
  if (const Finding* twin = FindTwin(SignatureOf(smallest, symptom))) return twin;
  if (!GroupsByLikeness()) return nullptr;
  for (const Finding* finding : recorder_.NewFindings()) {
    const absl::StatusOr<StoredFinding> stored =
        ReadFindingFolder(recorder_.folder()->FindingFolder(finding->id));
    if (stored.ok() &&
        MayFollowFrom(smallest, symptom, stored->program, finding->signature.symptom)) {
      return finding;
    }
  }
  return nullptr;
}

ReduceOptions Investigator::Shrinking(const Symptom& symptom, int job, absl::Status& saved) {
  const double deadline = std::min(NowSeconds() + options_.shrink_seconds, last_moment_);
  ReduceOptions reduce{.first_job = job};
  reduce.should_stop = [deadline, &saved] {
    return Interrupted() || !saved.ok() || NowSeconds() > deadline;
  };
  reduce.on_progress = [this, symptom, job, &saved](const Program& best) {
    progress_.SetActivity(absl::StrCat("shrinking a finding: ", Plural(CountOps(best), "op")));
    saved.Update(recorder_.folder()->SaveShrinking(best));
    // Once it looks like a bug that we have, only shapes and data are left to shrink.
    const Signature signature = SignatureOf(best, symptom);
    return FindTwin(signature) != nullptr ||
           known_.Match(signature, job).value_or(nullptr) != nullptr;
  };
  reduce.on_smallest = [this, symptom](const Program& smallest) {
    return FindCause(smallest, symptom) != nullptr;
  };
  return reduce;
}

absl::Status Investigator::Record(const Reduced& reduced, const Original& original) {
  const auto& [index, ops, job] = original;
  const Failing& shrunk = reduced.failing;
  const Program& program = shrunk.trial.program;
  const Symptom& symptom = shrunk.diagnosis.symptom;
  const bool is_smallest = !options_.no_shrink && !reduced.stopped_early;
  const Finding* twin =
      is_smallest ? FindCause(program, symptom) : FindTwin(SignatureOf(program, symptom));
  if (twin != nullptr) {
    if (IsSpecific(symptom)) other_symptoms_.emplace_back(twin->id, symptom);
    recorder_.AddHitOf(*twin, ops);
    return absl::OkStatus();
  }
  StoredFinding stored =
      ForStoring(Describe(subject_, shrunk, Origin(index), index), subject_, shrunk);
  Finding& finding = stored.finding;
  if (recorder_.Find(finding.id) != nullptr) return recorder_.AddHit(stored, ops);
  const absl::StatusOr<const StoredFinding*> entry = known_.Match(finding.signature, job);
  if (entry.value_or(nullptr) != nullptr) {
    return recorder_.AddHit(known_.AsFinding(**entry, FindingStatus::kKnown), ops);
  }
  const StoredFinding* elsewhere = known_.Find(finding.id);
  if (elsewhere != nullptr && !NamesVersion(elsewhere->finding, subject_.setup())) {
    finding.note = absl::StrCat("Known on ", absl::StrJoin(elsewhere->finding.versions, ", "),
                                ", but not yet on this version.");
  }
  if (IsSpecific(symptom) && !options_.no_grouping) {
    finding.group = "symptom-" + FindingId({symptom});
  }
  if (reduced.stopped_early && !Interrupted()) {
    Remark("Shrinking ended early; `lockstep shrink` can go on with the next finding.");
  }
  AddFloat64Baseline(subject_, baseline_, job, stored);
  RETURN_IF_ERROR(recorder_.AddHit(stored, ops));
  Print(absl::StrCat("NEW ", recorder_.folder()->FindingFolder(finding.id), "\n",
                     FindingDetails(finding), "\n"));
  return absl::OkStatus();
}

std::string Investigator::Origin(int64_t index) const {
  const Run& run = recorder_.run();
  return absl::StrCat(options_.guided ? "guided program " : "program ", index, " of seed ",
                      run.seed, ", profile ", run.profile);
}

}  // namespace lockstep
