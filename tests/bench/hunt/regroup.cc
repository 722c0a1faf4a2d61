// Runs the rule of triage over stored findings, the smallest first, on the real PyTorch.
//
//     build/tests/regroup PYTHON OUT FOLDER...
//
// Each finding that still fails is written to OUT, with what its experiments showed. Its `group`
// names the finding that stands for its bug. A line for each gives the culprit and its CPU cost.

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_format.h"
#include "corpus/shrink/complexity.h"
#include "corpus/signature.h"
#include "corpus/triage.h"
#include "harness/triage/bug_index.h"
#include "harness/triage/cause.h"
#include "harness/triage/describe.h"
#include "program/process.h"
#include "program/status.h"

namespace lockstep {
namespace {

// The finding as this version shows it, with its labels.
absl::StatusOr<StoredFinding> Examine(const StoredFinding& old, const Failing& failing,
                                      Subject& subject, Baseline& baseline, double& seconds) {
  Finding finding = Describe(subject, failing, old.finding.origin, old.finding.first_index);
  finding.group = finding.id = old.finding.id;
  finding.status = FindingStatus::kKnown;
  finding.note = old.finding.note;
  finding.link = old.finding.link;
  finding.hits = old.finding.hits;
  finding.versions = old.finding.versions;
  finding.versions.insert(ReleaseOf(finding.target.version));
  finding.target = {finding.target.name, finding.target.version, finding.target.device};
  finding.trace.clear();
  const double start = CpuSeconds();
  RETURN_IF_ERROR(FindCulprit(subject, failing, 0, [] { return false; }, finding));
  seconds = CpuSeconds() - start;
  RETURN_IF_ERROR(FindCore(subject, baseline, failing, 0, [] { return false; }, finding));
  finding.key = KeyOf(finding, /*was_shrunk=*/true);
  for (const Finding::Result& result : old.finding.results) {
    if (result.source == "All in float64") finding.results.push_back(result);
  }
  return ForStoring(std::move(finding), subject, failing, 0);
}

absl::Status RegroupOn(const TargetChoice& choice, const std::vector<StoredFinding>& findings,
                       const std::string& out, std::vector<StoredFinding>& leaders) {
  ASSIGN_OR_RETURN(Subject subject, Subject::Open(choice, 1));
  Baseline baseline(choice);
  BugIndex index({}, subject, baseline, /*count_minor=*/false);
  for (const StoredFinding& leader : leaders) {
    if (IsInPipeline(leader.finding, subject.info().family, subject.stages())) index.Add(leader);
  }
  for (const StoredFinding& old : findings) {
    if (old.finding.target.name != choice.name) continue;
    ASSIGN_OR_RETURN(const Trial trial, baseline.Prepare(old.program));
    ASSIGN_OR_RETURN(const std::optional<Diagnosis> diagnosis, Diagnose(subject, trial, {}, false));
    if (!diagnosis) {
      absl::PrintF("%s\tdoes not fail\n", old.finding.id);
      continue;
    }
    const Failing failing{trial, *diagnosis};
    double seconds = 0;
    ASSIGN_OR_RETURN(StoredFinding stored, Examine(old, failing, subject, baseline, seconds));
    Finding& finding = stored.finding;
    ASSIGN_OR_RETURN(const Bug* bug, index.WithKey(finding.key, 0));
    if (bug == nullptr) {
      ASSIGN_OR_RETURN(const Explanation known, index.Explain(failing, {}));
      if (!known.rest) bug = known.bugs.front();
    }
    if (bug != nullptr) {
      finding.group = bug->stored.finding.id;
    } else {
      leaders.push_back(index.Add(stored).stored);
    }
    absl::PrintF("%s\t%s\t%s\t%s\t%.1f s\n", finding.id, finding.group, finding.key,
                 finding.culprit, seconds);
    std::fflush(stdout);
    RETURN_IF_ERROR(WriteFindingFolder(stored, out + "/" + finding.id));
  }
  return absl::OkStatus();
}

absl::Status Regroup(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) return Invalid("usage: regroup PYTHON OUT FOLDER...");
  std::vector<StoredFinding> findings;
  for (size_t i = 2; i < arguments.size(); ++i) {
    ASSIGN_OR_RETURN(const std::vector<StoredFinding> more, ReadEntries(arguments[i]));
    findings.insert(findings.end(), more.begin(), more.end());
  }
  std::ranges::stable_sort(findings, {}, [](const StoredFinding& stored) {
    return shrink::ComplexityOf(stored.program);
  });
  std::vector<StoredFinding> leaders;
  for (const char* name : {"torch:eager", "torch:aot_eager", "torch:inductor", "torch:export"}) {
    ASSIGN_OR_RETURN(auto choices, ChooseTargets({.names = name, .pythons = {arguments[0]}}));
    choices[0].screen = true;
    RETURN_IF_ERROR(RegroupOn(choices[0], findings, arguments[1], leaders));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::Status status = lockstep::Regroup({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
