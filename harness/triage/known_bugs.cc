#include "harness/triage/known_bugs.h"

#include "corpus/signature.h"
#include "corpus/triage.h"
#include "program/status.h"

namespace lockstep {

absl::StatusOr<bool> ReducesTo(Subject& subject, Baseline& baseline, const Failing& failing,
                               const Signature& signature, Attempt attempt, Likeness needed) {
  if (signature.symptom != failing.diagnosis.symptom) return false;
  std::optional<Program> projected = Project(
      failing.trial.program, signature,
      [&](const Program& program) { return baseline.Expect(program); }, needed);
  if (!projected) return false;
  if (*projected == failing.trial.program) return true;
  ASSIGN_OR_RETURN(const Trial trial, baseline.Prepare(*std::move(projected)));
  ASSIGN_OR_RETURN(const auto diagnosis, Reproduce(subject, trial, signature.symptom, attempt));
  return diagnosis.has_value();
}

KnownBugs::KnownBugs(const std::vector<StoredFinding>& entries, Subject& subject,
                     Baseline& baseline)
    : subject_(subject), baseline_(baseline) {
  for (const StoredFinding& entry : entries) {
    if (IsInPipeline(entry.finding, subject.info().family, subject.stages())) {
      entries_.push_back(&entry);
    }
  }
}

absl::StatusOr<const StoredFinding*> KnownBugs::Match(const Failing& failing, Attempt attempt) {
  const Signature hit = SignatureOf(failing.trial.program, failing.diagnosis.symptom);
  const StoredFinding* itself = Find(FindingId(hit));
  if (itself != nullptr && itself->program == failing.trial.program &&
      NamesVersion(itself->finding, subject_.setup())) {
    return itself;
  }
  ASSIGN_OR_RETURN(const StoredFinding* same, Match(hit, attempt.job));
  if (same != nullptr) return same;
  const bool is_specific = IsSpecific(hit.symptom);
  for (const StoredFinding* entry : entries_) {
    const Signature& signature = entry->finding.signature;
    const bool may_explain =
        is_specific
            ? HasSymptomAndOpsOf(hit, entry->finding) ||
                  (RaisesTheErrorOf(hit, failing.diagnosis.divergence.message, entry->finding) &&
                   HasSymptomAndOpsOf({signature.symptom, hit.ops}, entry->finding))
            : CoversCore(hit, signature);
    if (!may_explain) continue;
    ASSIGN_OR_RETURN(bool explains, IsLive(*entry, attempt.job));
    if (explains && !is_specific) {
      ASSIGN_OR_RETURN(explains, ReducesTo(subject_, baseline_, failing, signature, attempt));
    }
    if (explains) return entry;
  }
  return nullptr;
}

absl::StatusOr<const StoredFinding*> KnownBugs::Match(const Signature& signature, int job) {
  for (const StoredFinding* entry : entries_) {
    if (LikenessOf(entry->finding.signature, signature) != Likeness::kClose) continue;
    ASSIGN_OR_RETURN(const bool is_live, IsLive(*entry, job));
    if (is_live) return entry;
  }
  return nullptr;
}

const StoredFinding* KnownBugs::Find(const std::string& id) const {
  for (const StoredFinding* entry : entries_) {
    if (entry->finding.id == id) return entry;
  }
  return nullptr;
}

std::vector<const StoredFinding*> KnownBugs::FixCandidates() const {
  const Setup& target = subject_.setup();
  std::vector<const StoredFinding*> candidates;
  for (const StoredFinding* entry : entries_) {
    const Finding& finding = entry->finding;
    if (MayBeFixedIn(finding, target) && finding.target.device == target.device &&
        !(subject_.info().is_frozen && NamesVersion(finding, target))) {
      candidates.push_back(entry);
    }
  }
  return candidates;
}

absl::StatusOr<Verdict> KnownBugs::Recheck(const StoredFinding& entry, int job) {
  const std::lock_guard lock(mutex_);
  if (const auto seen = verdicts_.find(entry.finding.id); seen != verdicts_.end()) {
    return seen->second;
  }
  const absl::StatusOr<Trial> trial = baseline_.Prepare(entry.program);
  RETURN_IF_ERROR(AtOrigin(trial.status(), "corpus entry " + entry.finding.id));
  const Symptom& symptom = entry.finding.signature.symptom;
  Verdict verdict = Verdict::kAgree;
  // A warm worker is quicker, but may hide the bug.
  for (const bool clean_state : {false, true}) {
    ASSIGN_OR_RETURN(const Checked checked,
                     subject_.Check(*trial, {job, clean_state}, symptom.stage));
    verdict = checked.comparison.CountedVerdict(IsMinor(symptom.kind));
    if (verdict == Verdict::kDiverged) break;
    // However loose its bounds, the program showed the bug within them, and no longer does.
    if (verdict == Verdict::kInconclusive && !checked.comparison.lacks_gradients) {
      verdict = Verdict::kAgree;
    }
  }
  return verdicts_[entry.finding.id] = verdict;
}

absl::StatusOr<bool> KnownBugs::IsLive(const StoredFinding& entry, int job) {
  if (!NamesVersion(entry.finding, subject_.setup())) return false;
  ASSIGN_OR_RETURN(const Verdict verdict, Recheck(entry, job));
  return verdict == Verdict::kDiverged;
}

StoredFinding KnownBugs::AsFinding(const StoredFinding& entry, FindingStatus status) const {
  StoredFinding stored = entry;
  stored.finding.status = status;
  stored.finding.group = entry.finding.id;
  stored.finding.hits = 0;
  stored.finding.target = subject_.setup();
  return stored;
}

}  // namespace lockstep
