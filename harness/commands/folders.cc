// The commands that work on output folders.
#include "corpus/merge.h"

#include <algorithm>
#include <map>
#include <set>

#include "corpus/output_folder.h"
#include "corpus/store.h"
#include "harness/commands/commands.h"
#include "program/files.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/reports.h"
#include "reports/terminal.h"

namespace lockstep::commands {
namespace {

// The folder of `finding`, in an output folder that has that very hit if any does. Empty if none.
absl::StatusOr<std::string> Locate(const Finding& finding, const std::set<std::string>& folders) {
  std::string best;
  for (const std::string& folder : folders) {
    const std::string path = absl::StrCat(folder, "/findings/", finding.id);
    if (!IsFindingFolder(path)) continue;
    best = path;
    ASSIGN_OR_RETURN(const StoredFinding there, ReadFindingFolder(path));
    if (there.finding.origin == finding.origin && there.finding.listing == finding.listing) break;
  }
  return best;
}

// By ID. Findings that are taken for one bug may be two, so each keeps its folder.
absl::StatusOr<std::map<std::string, FolderContents>> ReadFindingFolders(
    const Summary& summary, const std::set<std::string>& folders) {
  std::map<std::string, FolderContents> by_id;
  for (const Finding& finding : summary.findings) {
    ASSIGN_OR_RETURN(const std::string path, Locate(finding, folders));
    if (path.empty()) return Invalid("none of the folders has findings/", finding.id);
    ASSIGN_OR_RETURN(by_id[finding.id], ReadFolderContents(path));
  }
  for (const std::string& folder : folders) {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths, ListFolder(folder + "/findings"));
    for (const std::string& path : paths) {
      const std::string id = path.substr(path.rfind('/') + 1);
      if (by_id.contains(id) || !IsFolder(path)) continue;
      ASSIGN_OR_RETURN(FolderContents contents, ReadFolderContents(path));
      if (contents.contains(kFindingFile)) by_id[id] = std::move(contents);
    }
  }
  return by_id;
}

// summary.md is the one report that people add to.
absl::Status WriteReportsAgain(OutputFolder& folder, const Summary& summary) {
  const std::string path = folder.path() + "/summary.md";
  if (const absl::StatusOr<std::string> old = ReadFile(path);
      old.ok() && *old != SummaryMarkdown(summary)) {
    const std::string copy = UnusedPath(path + ".orig");
    RETURN_IF_ERROR(WriteFileAtomically(copy, *old));
    Remark(absl::StrCat("The summary.md that was there is now ", copy, "."));
  }
  return folder.WriteReports(summary);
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
  return StatusOf(summary);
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
  ASSIGN_OR_RETURN(auto findings, ReadFindingFolders(summary, folders));

  ASSIGN_OR_RETURN(OutputFolder out, OutputFolder::Open(options.out));
  if (!HoldsOnlyPartsOf(out.path(), merged)) RETURN_IF_ERROR(out.Archive());
  for (auto& [id, contents] : findings) RETURN_IF_ERROR(out.Adopt(id, std::move(contents)));
  RETURN_IF_ERROR(out.WriteReports(summary));
  return Conclude(summary, out.path());
}

Result Report(const Options& options) {
  const std::string& path = options.paths.front();
  ASSIGN_OR_RETURN(const std::vector<Run> runs, ReadRuns(path));
  const Summary summary = Summarise(runs);
  // The folder may be read-only, or belong to a run that is still going.
  absl::StatusOr<OutputFolder> folder = OutputFolder::Open(path);
  const absl::Status written = folder.ok() ? WriteReportsAgain(*folder, summary) : folder.status();
  if (!written.ok()) {
    Remark(absl::StrCat("Warning: the reports were not written again: ", written.message()));
  }
  return Conclude(summary, folder.ok() ? folder->path() : path);
}

Result Accept(const Options& options) {
  const std::string corpus = options.corpus.empty() ? kDefaultCorpus : options.corpus;
  std::vector<StoredFinding> findings;
  for (const std::string& path : options.paths) {
    if (IsFindingFolder(path)) {
      ASSIGN_OR_RETURN(findings.emplace_back(), ReadFindingFolder(path));
      const FindingStatus status = findings.back().finding.status;
      if (status != FindingStatus::kFlaky && status != FindingStatus::kUpstream) continue;
      return Invalid(path, " is ", StatusName(status),
                     ": it fails no run, and as an entry it would match nothing");
    }
    if (!IsOutputFolder(path)) {
      return Invalid(path, " is neither a finding's folder, such as lockstep-out/findings/ID, ",
                     "nor the --out folder of a run");
    }
    ASSIGN_OR_RETURN(std::vector<Run> runs, ReadRuns(path));
    for (const Finding& finding : Summarise(std::move(runs)).findings) {
      if (finding.status != FindingStatus::kNew) continue;
      ASSIGN_OR_RETURN(findings.emplace_back(),
                       ReadFindingFolder(absl::StrCat(path, "/findings/", finding.id)));
      findings.back().finding = finding;
    }
  }
  for (const StoredFinding& stored : findings) {
    ASSIGN_OR_RETURN(const std::string id,
                     lockstep::Accept(stored, options.note, options.link, corpus));
    Print(absl::StrCat("Accepted ", corpus, "/", id, " as known on ", stored.finding.target.name,
                       " ", stored.finding.target.version, ".\n"));
  }
  if (findings.empty()) Print("There is no new finding to accept.\n");
  return kNothingNew;
}

}  // namespace lockstep::commands
