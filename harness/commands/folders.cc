// The commands that work on output folders.
#include "corpus/merge.h"

#include <algorithm>
#include <map>
#include <set>

#include "corpus/output_folder.h"
#include "corpus/store.h"
#include "harness/commands/commands.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/reports.h"
#include "reports/terminal.h"

namespace lockstep::commands {
namespace {

// The program and reproducer of `finding`, from a folder that has that very hit if any does.
absl::StatusOr<StoredFinding> Fetch(const Finding& finding, const std::set<std::string>& folders) {
  absl::StatusOr<StoredFinding> best = Invalid("none of the folders has findings/", finding.id);
  for (const std::string& folder : folders) {
    const std::string path = absl::StrCat(folder, "/findings/", finding.id);
    if (!IsFindingFolder(path)) continue;
    ASSIGN_OR_RETURN(best, ReadFindingFolder(path));
    if (best->finding.origin == finding.origin && best->finding.listing == finding.listing) break;
  }
  if (best.ok()) best->finding = finding;
  return best;
}

// Whether the folder has runs, and none that the merged ones lack.
bool HoldsOnlyPartsOf(const std::string& folder, const std::vector<Run>& merged) {
  const absl::StatusOr<std::vector<Run>> there = ReadRuns(folder);
  return there.ok() && std::all_of(there->begin(), there->end(), [&](const Run& old) {
           return std::any_of(merged.begin(), merged.end(), [&](const Run& run) {
             return run.Key() == old.Key() && run.started == old.started &&
                    run.programs >= old.programs;
           });
         });
}

Result Conclude(const Summary& summary, const std::string& out) {
  Print((summary.rows.empty() ? "" : MatrixText(summary)) + SummaryText(summary, out));
  return summary.Count(FindingStatus::kNew) > 0 ? kDiverged : kNothingNew;
}

}  // namespace

Result Merge(const Options& options) {
  const std::set<std::string> folders(options.paths.begin(), options.paths.end());
  std::vector<Run> all;
  for (const std::string& folder : folders) {
    ASSIGN_OR_RETURN(const std::vector<Run> runs, ReadRuns(folder));
    all.insert(all.end(), runs.begin(), runs.end());
  }
  ASSIGN_OR_RETURN(std::vector<Run> merged, MergeRuns(std::move(all)));
  if (!options.no_grouping) GroupVariants(merged);
  const Summary summary = Summarise(merged);
  // All is read before anything is written, since --out may be one of the folders.
  std::vector<StoredFinding> findings;
  for (const Finding& finding : summary.findings) {
    ASSIGN_OR_RETURN(findings.emplace_back(), Fetch(finding, folders));
  }

  ASSIGN_OR_RETURN(OutputFolder out, OutputFolder::Open(options.out));
  if (!HoldsOnlyPartsOf(out.path(), merged)) RETURN_IF_ERROR(out.Archive());
  for (const StoredFinding& stored : findings) RETURN_IF_ERROR(out.Store(stored));
  RETURN_IF_ERROR(out.WriteReports(merged));
  return Conclude(summary, out.path());
}

Result Report(const Options& options) {
  const std::string& path = options.paths.front();
  ASSIGN_OR_RETURN(const std::vector<Run> runs, ReadRuns(path));
  // A run that is still going keeps its own reports.
  absl::StatusOr<OutputFolder> folder = OutputFolder::Open(path);
  if (folder.ok()) RETURN_IF_ERROR(folder->WriteReports(runs));
  return Conclude(Summarise(runs), folder.ok() ? folder->path() : path);
}

Result Accept(const Options& options) {
  const std::string corpus = options.corpus.empty() ? kDefaultCorpus : options.corpus;
  std::vector<StoredFinding> findings;
  for (const std::string& path : options.paths) {
    if (IsFindingFolder(path)) {
      ASSIGN_OR_RETURN(findings.emplace_back(), ReadFindingFolder(path));
      if (findings.back().finding.status != FindingStatus::kFlaky) continue;
      return Invalid(path, " is flaky: it fails no run, and as an entry it would match nothing");
    }
    if (!IsOutputFolder(path)) {
      return Invalid(path, " is neither a finding's folder, such as lockstep-out/findings/ID, ",
                     "nor the --out folder of a run");
    }
    ASSIGN_OR_RETURN(std::vector<Run> runs, ReadRuns(path));
    for (const Finding& finding : Summarise(std::move(runs)).findings) {
      if (finding.status != FindingStatus::kNew) continue;
      ASSIGN_OR_RETURN(findings.emplace_back(), Fetch(finding, {path}));
    }
  }
  for (const StoredFinding& stored : findings) {
    RETURN_IF_ERROR(lockstep::Accept(stored, options.note, options.link, corpus));
    Print(absl::StrCat("Accepted ", corpus, "/", stored.finding.id, " as known on ",
                       stored.finding.target.name, " ", stored.finding.target.version, ".\n"));
  }
  if (findings.empty()) Print("There is no new finding to accept.\n");
  return kNothingNew;
}

}  // namespace lockstep::commands
