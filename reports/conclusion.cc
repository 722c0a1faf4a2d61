#include "reports/conclusion.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

int64_t FlakyHits(const Summary& work) {
  int64_t hits = 0;
  for (const Run& run : work.runs) {
    for (const Finding& finding : run.findings) {
      if (finding.status == FindingStatus::kFlaky) hits += finding.hits;
    }
  }
  return hits;
}

// `work` is what one command did on one target, over all its shards, of which `run` is the first.
void AddProblems(const Summary& work, const Run& run, std::vector<Problem>& problems) {
  const auto add = [&](ExitCode status, const auto&... parts) {
    problems.push_back({status, absl::StrCat(parts..., "."), &run});
  };
  const std::string target = run.target.Label();
  const ExitCode too_little = run.command == "fuzz" ? kBroken : kInconclusive;
  if (!work.missing_shards.empty()) {
    add(kBroken, "Missing shards: ", absl::StrJoin(work.missing_shards, ", "), " of seed ",
        run.seed, " on ", target);
  }
  if (!work.finished && !work.stopped_on_request) {
    add(kBroken, "The run has not finished on ", target);
  }
  if (const int64_t reports = CountOf(work.counts, "guided", kSanitizerReports); reports > 0) {
    add(kDiverged, Plural(reports, "sanitizer report"), " on ", target,
        "; the logs are in the guided corpus");
  }
  // A target whose turn never came is not at fault, if another's did.
  if (work.Compared() + work.Screened() == 0 && !(work.stopped_on_request && work.programs == 0)) {
    add(too_little, "Nothing was compared on ", target);
  }
  const int64_t inconclusive = work.Count(Verdict::kInconclusive);
  if (run.command == "conform" && work.Compared() > 0 && inconclusive > work.Compared()) {
    add(kInconclusive, "Most of the cases that ran on ", target, " were inconclusive");
  }
  const int64_t diverged = work.Count(Verdict::kDiverged);
  if (const int64_t flaky = FlakyHits(work); 2 * flaky > diverged) {
    add(kBroken, Thousands(flaky), " of ", Plural(diverged, "divergence"), " on ", target,
        " did not show again in a fresh worker, so its warm workers cannot be trusted");
  }
  if (CountOf(work.counts, "judged", "lacking_gradients") > 0 &&
      CountOf(work.counts, "judged", "with_gradients") == 0) {
    add(too_little, "No gradients were reported on ", target,
        ", which does not state that it runs no backward pass");
  }
}

}  // namespace

std::vector<Problem> ProblemsOf(const Summary& summary) {
  std::map<std::string, std::vector<Run>> shards;
  for (const Run& run : summary.runs) shards[run.CampaignKey()].push_back(run);
  std::vector<Problem> problems;
  for (const Run& run : summary.runs) {
    auto own = shards.extract(run.CampaignKey());
    if (own.empty()) continue;
    Summary work = Summarise(std::move(own.mapped()));
    work.stopped_on_request = summary.stopped_on_request && summary.programs > 0;
    AddProblems(work, run, problems);
  }
  return problems;
}

ExitCode StatusOf(const CaseResult& result, const std::string& command) {
  switch (result.verdict) {
    case Verdict::kAgree:
    case Verdict::kUnsupported:
      return kNothingNew;
    case Verdict::kDiverged:
      if (result.upstream) return kNothingNew;
      return command == "replay" || !result.expected_to_fail ? kDiverged : kNothingNew;
    case Verdict::kInvalid:
      return kBadInput;
    case Verdict::kInconclusive:
      // A suite may hold a program for an error, whose values no target can be held to.
      return command == "conform" ? kNothingNew : kInconclusive;
    case Verdict::kTooLarge:
      break;
  }
  return kInconclusive;
}

ExitCode StatusOf(const Summary& summary) {
  std::set<ExitCode> earned;
  if (summary.Count(FindingStatus::kNew) > 0) earned.insert(kDiverged);
  for (const Problem& problem : ProblemsOf(summary)) earned.insert(problem.status);
  for (const Run& run : summary.runs) {
    for (const CaseResult& result : run.cases) earned.insert(StatusOf(result, run.command));
  }
  for (const ExitCode status : {kBadInput, kDiverged, kBroken, kInconclusive}) {
    if (earned.contains(status)) return status;
  }
  return summary.runs.empty() ? kBroken : kNothingNew;
}

}  // namespace lockstep
