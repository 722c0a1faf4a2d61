#include "harness/triage/investigator.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "corpus/signature.h"
#include "harness/triage/cause.h"
#include "harness/triage/describe.h"
#include "program/process.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

constexpr char kCutShort[] =
    "Triage was cut short, so this may be flaky or known. Replay it to see.";

// It cannot be shrunk, so its ops say little, and its symptom alone names it.
std::string FlakyId(const Symptom& symptom) { return "flaky-" + FindingId({symptom}); }

// False if it is there already.
bool AddOnce(Triaged triaged, std::vector<Triaged>& found) {
  const auto id = [](const Triaged& other) { return other.stored.finding.id; };
  if (std::ranges::count(found, id(triaged), id) > 0) return false;
  found.push_back(std::move(triaged));
  return true;
}

// The ops of `faulty` that the program does not have.
std::set<std::string> Lacking(std::set<std::string> faulty, const Program& program) {
  for (const auto& [part, count] : PartsOf(program)) faulty.erase(part);
  return faulty;
}

}  // namespace

absl::StatusOr<std::vector<Triaged>> Investigator::Investigate(const Hit& hit) {
  const absl::Cleanup idle = [this] { options_.on_activity(""); };
  const auto as_it_stands = [&] {
    return ForStoring(Describe(subject_, hit.failing, hit.origin, hit.index), subject_, hit.failing,
                      hit.job);
  };
  if (hit.failing.diagnosis.is_upstream) return std::vector<Triaged>{{as_it_stands()}};
  std::vector<Triaged> found;
  const absl::Status status = TakeApart(hit, found);
  if (!absl::IsCancelled(status) || (found.empty() && Interrupted())) RETURN_IF_ERROR(status);
  if (found.empty()) {
    found.push_back({as_it_stands(), /*is_fresh=*/true});
    found[0].stored.finding.note = kCutShort;
  }
  return found;
}

absl::Status Investigator::TakeApart(const Hit& hit, std::vector<Triaged>& found) {
  std::optional<Failing> left = hit.failing;
  while (left && std::ranges::count(found, true, &Triaged::is_fresh) != hit.most_new.value_or(-1)) {
    ASSIGN_OR_RETURN(Explanation known, index_.Explain(*std::move(left), {hit.job}));
    for (const Bug* bug : known.bugs) AddOnce(CountOn(*bug), found);
    if (!known.rest) break;

    ASSIGN_OR_RETURN(Isolated isolated, Isolate(hit, *known.rest));
    if (!isolated.triaged && found.empty()) isolated = Flaky(hit, hit.failing);
    // What is left of a hit is triage's own program, which need not be reported if it is flaky.
    if (!isolated.triaged ||
        (!found.empty() && isolated.triaged->stored.finding.status == FindingStatus::kFlaky)) {
      break;
    }
    if (!AddOnce(*std::move(isolated.triaged), found)) break;
    if (isolated.bug == nullptr || !options_.shrinks || Interrupted()) break;

    const Trial before = known.rest->trial;
    // The shrinker may have swapped the op at fault for a plain one that has a bug of its own.
    const bool went_astray =
        std::ranges::any_of(Lacking(isolated.bug->stored.finding.core, before.program),
                            [](const std::string& part) { return RoleOf(part) == Role::kPlain; });
    ASSIGN_OR_RETURN(Explanation after, index_.ExplainBy(*isolated.bug, *std::move(known.rest),
                                                         {hit.job}, /*is_there=*/true));
    left = std::move(after.rest);
    if (left && !went_astray && left->trial.program == before.program &&
        left->trial.switched_off == before.switched_off) {
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Investigator::Isolated> Investigator::Isolate(const Hit& hit, Failing failing) {
  if (!options_.shrinks || flaky_ids_.contains(FlakyId(failing.diagnosis.symptom))) {
    options_.on_activity(absl::StrCat("confirming program ", hit.index));
    ASSIGN_OR_RETURN(std::optional<Diagnosis> alone,
                     Diagnose(subject_, failing.trial, {hit.job, true}, options_.count_minor));
    if (!alone) return Flaky(hit, failing);
    failing.diagnosis = *std::move(alone);
    if (!options_.shrinks) return Conclude(hit, {failing});
  }

  absl::Status status;
  const Bug* familiar = nullptr;
  ReduceOptions reduce{.first_job = hit.job};
  reduce.should_stop = [&, is_late = TimeLimit()] {
    return familiar != nullptr || !status.ok() || is_late();
  };
  const Core avoided = Lacking(index_.FaultyPlainOps(failing.diagnosis), failing.trial.program);
  reduce.allows = [&](const Program& candidate) { return Lacking(avoided, candidate) == avoided; };
  reduce.on_progress = [&](const Failing& best) {
    const Program& program = best.trial.program;
    options_.on_activity(absl::StrCat("shrinking a finding: ", Plural(CountOps(program), "op")));
    status.Update(options_.on_smaller(program));
    const absl::StatusOr<const Bug*> bug = index_.WithCoreOf(program, best.diagnosis, hit.job);
    familiar = bug.value_or(nullptr);
    if (!absl::IsCancelled(bug.status())) status.Update(bug.status());
  };
  reduce.needs_no_confirming = [&](const Failing& smallest) {
    if (familiar != nullptr) return true;
    reduce.on_progress(smallest);
    if (familiar != nullptr) return true;
    const absl::StatusOr<Explanation> known = ExplainAnew(smallest, hit.job);
    if (!absl::IsCancelled(known.status())) status.Update(known.status());
    if (known.ok() && !known->bugs.empty()) familiar = known->bugs.front();
    return familiar != nullptr;
  };
  ASSIGN_OR_RETURN(const std::optional<Reduced> reduced,
                   Reduce(subject_, baseline_, failing, reduce));
  RETURN_IF_ERROR(status);
  if (familiar != nullptr) return Isolated{CountOn(*familiar), familiar};
  return reduced ? Conclude(hit, *reduced) : Flaky(hit, failing);
}

// Shrinking looks back one stage only, so its result may go wrong in a still earlier one.
absl::StatusOr<Explanation> Investigator::ExplainAnew(Failing smallest, int job) {
  const std::vector<std::string>& stages = subject_.stages();
  if (std::ranges::find(stages, smallest.diagnosis.symptom.stage) - stages.begin() > 1) {
    ASSIGN_OR_RETURN(const std::optional<Diagnosis> diagnosis,
                     Diagnose(subject_, smallest.trial, {job}, options_.count_minor));
    if (diagnosis) smallest.diagnosis = *diagnosis;
  }
  return index_.Explain(std::move(smallest), {job});
}

absl::StatusOr<Investigator::Isolated> Investigator::Conclude(const Hit& hit,
                                                              const Reduced& reduced) {
  const Failing& smallest = reduced.failing;
  const Trial& trial = smallest.trial;
  Finding finding = Describe(subject_, smallest, hit.origin, hit.index);
  finding.shrink_ended_early = reduced.stopped_early;
  if (!trial.switched_off.empty() && !reduced.unconfirmed) {
    ASSIGN_OR_RETURN(
        const Checked as_given,
        subject_.Check({trial.program, trial.expected, trial.against_eager}, {hit.job}));
    if (!as_given.diverges()) return Isolated{};
  }
  options_.on_activity("looking for a finding's culprit");
  absl::Status status = FindCulprit(subject_, smallest, hit.job, TimeLimit(), finding);
  status.Update(FindCore(subject_, baseline_, smallest, hit.job, TimeLimit(), finding));
  if (!absl::IsCancelled(status)) RETURN_IF_ERROR(status);
  if (reduced.unconfirmed) finding.note = kCutShort;
  finding.key = KeyOf(finding, options_.shrinks);

  const Bug* same = index_.WithKey(finding.key, hit.job).value_or(nullptr);
  if (same != nullptr) return Isolated{CountOn(*same), same};
  if (const Bug* namesake = index_.Find(finding.id);
      namesake != nullptr &&
      !(namesake->is_entry && index_.IsFixed(*namesake, hit.job).value_or(false))) {
    finding.group = finding.id = FindingId(finding.signature, finding.key);
  }
  Triaged triaged{ForStoring(std::move(finding), subject_, smallest, hit.job), /*is_fresh=*/true};
  AddFloat64Baseline(subject_, baseline_, hit.job, triaged.stored);
  if (!options_.groups) return Isolated{std::move(triaged)};
  const Bug& bug = index_.Add(triaged.stored);
  triaged.variants = VariantsOf(bug, hit.job).value_or(std::vector<std::string>{});
  return Isolated{std::move(triaged), &bug};
}

// An earlier shrink may have ended early, or on a program that needs more than this one.
absl::StatusOr<std::vector<std::string>> Investigator::VariantsOf(const Bug& bug, int job) {
  std::vector<std::string> ids;
  for (const Bug& earlier : index_.bugs()) {
    if (earlier.is_entry || &earlier == &bug || earlier.manner != bug.manner) continue;
    const Finding& finding = earlier.stored.finding;
    if (finding.culprit_is_narrow) continue;
    ASSIGN_OR_RETURN(Trial trial, baseline_.Prepare(earlier.stored.program));
    Failing failing{std::move(trial), {finding.signature.symptom, {.message = finding.message}}};
    ASSIGN_OR_RETURN(const Explanation known, index_.ExplainBy(bug, std::move(failing), {job}));
    if (!known.rest) ids.push_back(finding.id);
  }
  return ids;
}

Investigator::Isolated Investigator::Flaky(const Hit& hit, const Failing& failing) {
  StoredFinding flaky =
      ForStoring(Describe(subject_, failing, hit.origin, hit.index), subject_, failing, hit.job);
  flaky.finding.status = FindingStatus::kFlaky;
  flaky.finding.group = flaky.finding.id = FlakyId(failing.diagnosis.symptom);
  flaky_ids_.insert(flaky.finding.id);
  return {Triaged{std::move(flaky)}};
}

Triaged Investigator::CountOn(const Bug& bug) const {
  return {index_.AsFinding(bug, FindingStatus::kKnown)};
}

std::function<bool()> Investigator::TimeLimit() const {
  const double deadline = std::min(NowSeconds() + options_.shrink_seconds, options_.last_moment);
  return [deadline] { return Interrupted() || NowSeconds() > deadline; };
}

}  // namespace lockstep
