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

}  // namespace

absl::Status Investigator::Investigate(Failing hit, int64_t index, int job) {
  const absl::Cleanup idle = [this] { progress_.SetActivity(""); };
  ASSIGN_OR_RETURN(bool familiar, CountIfFamiliar(hit, job));
  if (familiar) return absl::OkStatus();

  progress_.SetActivity(absl::StrCat("confirming program ", index));
  const std::set<std::string> ops = AnalyseFeatures(hit.trial.program).ops;
  ASSIGN_OR_RETURN(std::optional<Diagnosis> alone,
                   subject_.Diagnose(hit.trial, {job, /*clean_state=*/true}, options_.strict));
  if (!alone) {
    // It cannot be shrunk, so its ops say little, and its symptom alone names it.
    StoredFinding flaky = ForStoring(Describe(subject_, hit, Origin(index), index), subject_, hit);
    flaky.finding.status = FindingStatus::kFlaky;
    flaky.finding.group = flaky.finding.id = "flaky-" + FindingId({hit.diagnosis.symptom});
    return recorder_.AddHit(flaky, ops);
  }
  const bool same_symptom = alone->symptom == hit.diagnosis.symptom;
  hit.diagnosis = *std::move(alone);
  if (!same_symptom) {
    ASSIGN_OR_RETURN(familiar, CountIfFamiliar(hit, job));
    if (familiar) return absl::OkStatus();
  }
  if (!options_.no_shrink) {
    ASSIGN_OR_RETURN(hit, Shrunk(hit, job));
  }
  RETURN_IF_ERROR(Record(hit, ops, index, job));
  recorder_.folder()->ForgetShrinking();
  return absl::OkStatus();
}

absl::StatusOr<bool> Investigator::CountIfFamiliar(const Failing& hit, int job) {
  const std::set<std::string> ops = AnalyseFeatures(hit.trial.program).ops;
  ASSIGN_OR_RETURN(const StoredFinding* entry, known_.Match(hit, {job}));
  if (entry != nullptr) {
    RETURN_IF_ERROR(recorder_.AddHit(known_.AsFinding(*entry, FindingStatus::kKnown), ops));
    return true;
  }
  if (options_.no_grouping) return false;
  ASSIGN_OR_RETURN(Finding * earlier, FindEarlier(hit, job));
  if (earlier != nullptr) CountHit(*earlier, ops);
  return earlier != nullptr;
}

absl::StatusOr<Finding*> Investigator::FindEarlier(const Failing& hit, int job) {
  std::vector<Finding*> alike;
  for (Finding& finding : recorder_.run().findings) {
    if (finding.status == FindingStatus::kNew &&
        finding.signature.symptom == hit.diagnosis.symptom) {
      alike.push_back(&finding);
    }
  }
  if (alike.empty()) return nullptr;
  if (IsSpecific(hit.diagnosis.symptom)) return alike.front();
  for (Finding* finding : alike) {
    ASSIGN_OR_RETURN(const bool explains,
                     ReducesTo(subject_, baseline_, hit, finding->signature, {job}));
    if (explains) return finding;
  }
  return alike.size() < kMaxFindingsOfOneSymptom ? nullptr : alike.front();
}

absl::StatusOr<Failing> Investigator::Shrunk(const Failing& confirmed, int job) {
  const double deadline = std::min(NowSeconds() + options_.shrink_seconds, last_moment_);
  const Symptom& symptom = confirmed.diagnosis.symptom;
  absl::Status saved;
  ReduceOptions reduce{.first_job = job};
  reduce.should_stop = [&] { return Interrupted() || !saved.ok() || NowSeconds() > deadline; };
  reduce.on_progress = [&](const Program& best) {
    progress_.SetActivity(absl::StrCat("shrinking a finding: ", Plural(CountOps(best), "op")));
    saved.Update(recorder_.folder()->SaveShrinking(best));
    // With the ops and features of a bug that we have, only shapes and data are left to shrink.
    const Signature signature = SignatureOf(best, symptom);
    return recorder_.Find(FindingId(signature)) != nullptr ||
           known_.Match(signature, job).value_or(nullptr) != nullptr;
  };
  if (reduce.on_progress(confirmed.trial.program)) return confirmed;
  ASSIGN_OR_RETURN(Reduced reduced, Reduce(subject_, baseline_, confirmed, reduce));
  RETURN_IF_ERROR(saved);
  if (reduced.stopped_early && NowSeconds() > deadline) {
    Remark("The time for shrinking ran out; `lockstep shrink` can go on with the next finding.");
  }
  return std::move(reduced.failing);
}

absl::Status Investigator::Record(const Failing& shrunk, const std::set<std::string>& ops,
                                  int64_t index, int job) {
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
  if (IsSpecific(finding.signature.symptom) && !options_.no_grouping) {
    finding.group = "symptom-" + FindingId({finding.signature.symptom});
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
