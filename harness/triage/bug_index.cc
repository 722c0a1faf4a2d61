#include "harness/triage/bug_index.h"

#include <algorithm>

#include "corpus/signature.h"
#include "corpus/triage.h"
#include "harness/triage/cause.h"
#include "program/status.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

const Symptom& SymptomOf(const Bug& bug) { return bug.stored.finding.signature.symptom; }

Role BestRole(const Core& core) {
  Role best = Role::kRegion;
  for (const std::string& part : core) best = std::min(best, RoleOf(part));
  return best;
}

bool FailsLike(const Bug& bug, const Diagnosis& hit) {
  const bool is_narrow = bug.stored.finding.culprit_is_narrow;
  if (is_narrow && IsFault(SymptomOf(bug), bug.stored.finding.message)) {
    return IsFault(hit.symptom, hit.divergence.message) &&
           hit.symptom.stage == SymptomOf(bug).stage;
  }
  if (MannerOf(hit) != bug.manner) return false;
  if (is_narrow || Raises(hit.symptom)) return true;
  // An op's wrong value spoils gradients too, but its wrong gradient spoils no value.
  return SymptomOf(bug).in_backward == hit.symptom.in_backward ||
         (hit.symptom.in_backward && BestRole(bug.core) <= Role::kPlain);
}

}  // namespace

BugIndex::BugIndex(const std::vector<StoredFinding>& entries, Subject& subject, Baseline& baseline,
                   bool count_minor)
    : subject_(subject),
      baseline_(baseline),
      evaluate_([&baseline](const Program& program) { return baseline.Expect(program); }),
      count_minor_(count_minor),
      last_listed_(subject.jobs()) {
  for (const StoredFinding& entry : entries) {
    if (IsInPipeline(entry.finding, subject.info().family, subject.stages())) Insert(entry, true);
  }
}

const Bug& BugIndex::Add(StoredFinding stored) { return Insert(std::move(stored), false); }

const Bug& BugIndex::Insert(StoredFinding stored, bool is_entry) {
  Bug& bug = bugs_.emplace_back(Bug{std::move(stored), is_entry});
  const Finding& finding = bug.stored.finding;
  bug.manner = MannerOf(SymptomOf(bug), finding.message);
  bug.core = finding.key.empty() ? CoreOf(bug.stored.program, Raises(SymptomOf(bug)), evaluate_)
                                 : finding.core;
  return bug;
}

absl::StatusOr<Explanation> BugIndex::Explain(Failing hit, Attempt attempt) {
  std::vector<const Bug*> untried;
  for (const Bug& bug : bugs_) untried.push_back(&bug);
  std::ranges::stable_sort(untried, {}, [&](const Bug* bug) {
    return std::tuple(bug->stored.program != hit.trial.program, BestRole(bug->core),
                      -std::ssize(bug->core));
  });
  Explanation all{.rest = std::move(hit)};
  // What is left may fail in another way, and so nominate bugs that the hit did not.
  while (all.rest) {
    const auto next = std::ranges::find_if(
        untried, [&](const Bug* bug) { return FailsLike(*bug, all.rest->diagnosis); });
    if (next == untried.end()) break;
    ASSIGN_OR_RETURN(Explanation step, ExplainBy(**next, *std::move(all.rest), attempt));
    untried.erase(next);
    all.bugs.insert(all.bugs.end(), step.bugs.begin(), step.bugs.end());
    all.rest = std::move(step.rest);
  }
  return all;
}

absl::StatusOr<Explanation> BugIndex::ExplainBy(const Bug& bug, Failing hit, Attempt attempt,
                                                bool is_there) {
  if (!is_there && !FailsLike(bug, hit.diagnosis)) return Explanation{.rest = std::move(hit)};
  if (bug.stored.program == hit.trial.program) return Explanation{{&bug}};
  ASSIGN_OR_RETURN(std::optional<Trial> left, TakeOut(bug, hit, attempt, is_there));
  if (!left) return Explanation{.rest = std::move(hit)};
  if (CountOps(left->program) == 0) return Explanation{{&bug}};

  const absl::StatusOr<Checked> checked = subject_.Check(*left, attempt);
  if (!absl::IsInvalidArgument(checked.status())) RETURN_IF_ERROR(checked.status());
  if (!checked.ok() || !WasCompared(checked->comparison.verdict)) {
    return Explanation{.rest = std::move(hit)};
  }
  if (!checked->diverges(count_minor_ || IsMinor(hit.diagnosis.symptom.kind))) {
    return Explanation{{&bug}};
  }
  ASSIGN_OR_RETURN(Diagnosis diagnosis, Attribute(subject_, *left, *checked, attempt));
  // Its own edit may have led triage to a fault of PyTorch's, which says nothing of the target.
  if (diagnosis.is_upstream) return Explanation{.rest = std::move(hit)};
  Explanation explanation;
  if (MannerOf(diagnosis) != MannerOf(hit.diagnosis)) explanation.bugs = {&bug};
  explanation.rest = {*std::move(left), std::move(diagnosis)};
  return explanation;
}

absl::StatusOr<std::optional<Trial>> BugIndex::TakeOut(const Bug& bug, const Failing& hit,
                                                       Attempt attempt, bool is_there) {
  const Finding& finding = bug.stored.finding;
  const Parts present = PartsOf(hit.trial.program);
  bool acted = false;
  if (finding.culprit_is_narrow) {
    ASSIGN_OR_RETURN(acted, Acted(finding.culprit, hit, attempt.job));
  }
  if (!acted && !Holds(present, bug.core)) return std::nullopt;
  ASSIGN_OR_RETURN(const State state, Recheck(bug, attempt.job));
  if (state == State::kLive && finding.culprit_is_narrow) {
    if (!acted) return std::nullopt;
    Trial trial = hit.trial;
    trial.switched_off.insert(finding.culprit);
    return trial;
  }
  if (state > State::kMoved || !Holds(present, bug.core)) return std::nullopt;
  // Taking out an op cures its other bugs too. An error's text tells those apart; a silent bug must
  // also show with nothing but its core.
  if (!is_there && !Raises(SymptomOf(bug))) {
    ASSIGN_OR_RETURN(const bool shows, ShowsAlone(bug, hit, attempt));
    if (!shows) return std::nullopt;
  }
  std::vector<std::string> parts(bug.core.begin(), bug.core.end());
  std::ranges::stable_sort(parts, {}, RoleOf);
  for (const std::string& part : parts) {
    if (!present.contains(part)) continue;
    std::optional<Program> left = Without(hit.trial.program, part, evaluate_);
    if (!left) continue;
    ASSIGN_OR_RETURN(Trial trial, baseline_.Prepare(*std::move(left)));
    trial.switched_off = hit.trial.switched_off;
    return trial;
  }
  return std::nullopt;
}

absl::StatusOr<bool> BugIndex::Acted(const std::string& culprit, const Failing& hit, int job) {
  const std::string& stage = hit.diagnosis.symptom.stage;
  Listing& last = last_listed_[job];
  if (last.stage != stage || last.program != hit.trial.program ||
      last.switched_off != hit.trial.switched_off) {
    ASSIGN_OR_RETURN(std::vector<Switch> acted, subject_.Switches(hit.trial, job, stage));
    last = {hit.trial.program, hit.trial.switched_off, stage, std::move(acted)};
  }
  return std::ranges::count(last.acted, culprit, &Switch::name) > 0;
}

absl::StatusOr<bool> BugIndex::ShowsAlone(const Bug& bug, const Failing& hit, Attempt attempt) {
  if (bug.core.empty()) return false;  // Nothing could be taken out afterwards.
  if (IsOnly(hit.trial.program, bug.core, /*raises=*/false, evaluate_)) return true;
  std::optional<Program> alone = CutDownTo(hit.trial.program, bug.core, evaluate_);
  if (!alone) return false;
  ASSIGN_OR_RETURN(Trial trial, baseline_.Prepare(*std::move(alone)));
  trial.switched_off = hit.trial.switched_off;
  const std::string& stage = hit.diagnosis.symptom.stage;
  ASSIGN_OR_RETURN(const Checked checked, subject_.Check(trial, attempt, stage));
  return checked.diverges() && FailsLike(bug, DiagnosisAt(subject_, stage, checked));
}

absl::StatusOr<const Bug*> BugIndex::WithCoreOf(const Program& program, const Diagnosis& diagnosis,
                                                int job) {
  for (const Bug& bug : bugs_) {
    if (bug.stored.finding.culprit_is_narrow || !FailsLike(bug, diagnosis) ||
        !IsOnly(program, bug.core, Raises(diagnosis.symptom), evaluate_)) {
      continue;
    }
    ASSIGN_OR_RETURN(const bool applies, Applies(bug, job));
    if (applies) return &bug;
  }
  return nullptr;
}

absl::StatusOr<const Bug*> BugIndex::WithKey(const std::string& key, int job) {
  for (const Bug& bug : bugs_) {
    if (bug.stored.finding.key != key) continue;
    ASSIGN_OR_RETURN(const bool applies, Applies(bug, job));
    if (applies) return &bug;
  }
  return nullptr;
}

std::set<std::string> BugIndex::FaultyPlainOps(const Diagnosis& diagnosis) const {
  std::set<std::string> ops;
  for (const Bug& bug : bugs_) {
    if (bug.manner != MannerOf(diagnosis)) continue;
    for (const std::string& part : bug.stored.finding.core) {
      if (RoleOf(part) == Role::kPlain) ops.insert(part);
    }
  }
  return ops;
}

const Bug* BugIndex::Find(const std::string& id) const {
  const auto found = std::find_if(bugs_.rbegin(), bugs_.rend(),
                                  [&](const Bug& bug) { return bug.stored.finding.id == id; });
  return found == bugs_.rend() ? nullptr : &*found;
}

std::vector<const Bug*> BugIndex::FixCandidates() const {
  const Setup& target = subject_.setup();
  std::vector<const Bug*> candidates;
  for (const Bug& bug : bugs_) {
    const Finding& finding = bug.stored.finding;
    if (bug.is_entry && MayBeFixedIn(finding, target) && finding.target.device == target.device &&
        !(subject_.info().is_frozen && NamesVersion(finding, target))) {
      candidates.push_back(&bug);
    }
  }
  return candidates;
}

absl::StatusOr<BugIndex::State> BugIndex::Recheck(const Bug& entry, int job) {
  if (!entry.is_entry) return State::kLive;
  const std::lock_guard lock(mutex_);
  if (const auto seen = states_.find(&entry); seen != states_.end()) return seen->second;
  const absl::StatusOr<Trial> trial = baseline_.Prepare(entry.stored.program);
  RETURN_IF_ERROR(AtOrigin(trial.status(), "corpus entry " + entry.stored.finding.id));
  const Symptom& symptom = SymptomOf(entry);
  State state = State::kChanged;
  // A warm worker is quicker, but may hide the bug.
  for (const bool clean_state : {false, true}) {
    ASSIGN_OR_RETURN(const Checked checked,
                     subject_.Check(*trial, {job, clean_state}, symptom.stage));
    const Verdict verdict = checked.comparison.CountedVerdict(IsMinor(symptom.kind));
    if (verdict == Verdict::kDiverged &&
        MannerOf(DiagnosisAt(subject_, symptom.stage, checked)) == entry.manner) {
      state = State::kLive;
      if (const Finding& finding = entry.stored.finding; finding.culprit_is_narrow) {
        ASSIGN_OR_RETURN(const bool cures,
                         Cures(subject_, *trial, symptom, finding.culprit, {job, clean_state}));
        if (!cures) state = State::kMoved;
      }
      break;
    }
    // However loose its bounds, the program showed the bug within them, and no longer does.
    const bool agrees = verdict == Verdict::kAgree ||
                        (verdict == Verdict::kInconclusive && !checked.comparison.lacks_gradients);
    state = agrees ? State::kFixed : State::kChanged;
  }
  return states_[&entry] = state;
}

absl::StatusOr<bool> BugIndex::IsFixed(const Bug& entry, int job) {
  ASSIGN_OR_RETURN(const State state, Recheck(entry, job));
  return state == State::kFixed;
}

absl::StatusOr<bool> BugIndex::Applies(const Bug& bug, int job) {
  ASSIGN_OR_RETURN(const State state, Recheck(bug, job));
  return state <= State::kMoved;
}

StoredFinding BugIndex::AsFinding(const Bug& bug, FindingStatus status_of_entry) const {
  StoredFinding stored = bug.stored;
  stored.finding.hits = 0;
  stored.finding.hit_indices.clear();
  if (!bug.is_entry) return stored;
  stored.finding.status = status_of_entry;
  stored.finding.group = stored.finding.id;
  stored.finding.target = subject_.setup();
  return stored;
}

}  // namespace lockstep
