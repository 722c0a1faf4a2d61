#include "corpus/output_folder.h"

#include <array>
#include <filesystem>
#include <tuple>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "program/files.h"
#include "program/finding_io.h"
#include "program/io.h"
#include "program/proto_comments.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/reports.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr char kResults[] = "results.txtpb";
constexpr char kShrinking[] = "shrinking.txtpb";
// All that a run writes. The record is first: without it, the rest is never taken for a run's.
constexpr std::array kOwnNames = {kResults,    "findings",   kShrinking,  "summary.json",
                                  "junit.xml", "summary.md", "index.html"};
// Marks the folder as a run's while it has no record.
constexpr char kStarting[] = ".lockstep-starting";
constexpr size_t kHistoryShown = 60;
constexpr int64_t kMaxResultsBytes = int64_t{1} << 30;

// A kill in the middle of an atomic write leaves ".NAME.THREAD.tmp".
void RemoveHalfWrittenFiles(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    for (const char* own : kOwnNames) {
      absl::string_view thread = name;
      if (absl::ConsumePrefix(&thread, absl::StrCat(".", own, ".")) &&
          absl::ConsumeSuffix(&thread, ".tmp") &&
          thread.find_first_not_of("0123456789") == thread.npos) {
        fs::remove(it->path(), error);
      }
    }
  }
}

absl::Status CheckHoldsNoOneElsesFiles(const fs::path& folder) {
  if (Exists(folder / kStarting)) return absl::OkStatus();
  const absl::StatusOr<std::vector<Run>> runs = ReadRuns(folder);
  if (runs.ok()) return absl::OkStatus();
  for (const char* name : kOwnNames) {
    std::error_code error;
    const fs::path path = folder / name;
    if (!fs::exists(fs::symlink_status(path, error))) continue;
    if (IsFolder(path) && fs::is_empty(path, error)) continue;
    return Invalid(folder.string(), " holds ", name,
                   ", but is not the --out folder of a run; choose another --out",
                   IsOutputFolder(folder) ? "\n" : "",
                   IsOutputFolder(folder) ? runs.status().message() : "");
  }
  return absl::OkStatus();
}

// The same hit comes again in a merge, and when a kill fell between its folder and the record.
bool IsSameHit(const Finding& a, const Finding& b) {
  return a.origin == b.origin && a.target.Label() == b.target.Label();
}

std::vector<HistoryPoint> ReadHistory(const std::string& folder) {
  const std::vector<std::string> earlier =
      ListFolder(folder + "/history").value_or(std::vector<std::string>());
  std::vector<HistoryPoint> points;
  for (size_t i = earlier.size() - std::min(earlier.size(), kHistoryShown); i < earlier.size();
       ++i) {
    absl::StatusOr<std::vector<Run>> runs = ReadRuns(earlier[i]);
    if (runs.ok()) points.push_back(HistoryPointOf(Summarise(*std::move(runs))));
  }
  return points;
}

// `accept` reads the hits from the finding's own file.
absl::Status UpdateFindingFolder(const Finding& finding, const fs::path& folder) {
  if (!Exists(folder / kProgramFile)) return absl::OkStatus();
  RETURN_IF_ERROR(RewriteKeepingComments(folder / kFindingFile, FindingText(finding)));
  const std::string draft = IssueDraft(finding, ReadFile(folder / kReproducerFile).value_or(""));
  // A draft that is there may have been edited.
  return Exists(folder / "report.md") ? absl::OkStatus()
                                      : WriteFileAtomically(folder / "report.md", draft);
}

}  // namespace

bool IsOutputFolder(const std::string& folder) { return Exists(fs::path(folder) / kResults); }

absl::StatusOr<std::vector<Run>> ReadRuns(const std::string& folder) {
  if (IsFolder(folder)) RETURN_IF_ERROR(ListFolder(folder).status());
  if (!IsOutputFolder(folder)) {
    return Invalid(folder, Exists(folder)
                               ? " is not the --out folder of a run: it has no results.txtpb"
                               : ": no such folder");
  }
  const std::string path = fs::path(folder) / kResults;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxResultsBytes));
  ASSIGN_OR_RETURN(std::vector<Run> runs, ParseRuns(text, path));
  if (runs.empty()) return Invalid(path, " records no run");
  return runs;
}

absl::StatusOr<OutputFolder> OutputFolder::Open(const std::string& path) {
  ASSIGN_OR_RETURN(FolderLock lock, FolderLock::Take(path, FolderLock::IfHeld::kFail));
  RETURN_IF_ERROR(CheckHoldsNoOneElsesFiles(path));
  RemoveHalfWrittenFiles(path);
  return OutputFolder(path.substr(0, std::max<size_t>(path.find_last_not_of('/') + 1, 1)),
                      std::move(lock));
}

std::string OutputFolder::FindingFolder(const std::string& id) const {
  return absl::StrCat(path_, "/findings/", id);
}

absl::Status OutputFolder::Archive() {
  const fs::path root(path_);
  ASSIGN_OR_RETURN(const std::vector<std::string> earlier, ListFolder(root / "history"));
  int number = earlier.empty() ? 0 : std::atoi(fs::path(earlier.back()).filename().c_str());
  fs::path shelf;
  do {
    shelf = root / "history" / absl::StrFormat("%05d", ++number);
  } while (Exists(shelf));

  RETURN_IF_ERROR(WriteFileAtomically(root / kStarting, ""));
  for (const char* name : kOwnNames) {
    if (!Exists(root / name)) continue;
    std::error_code error;
    fs::create_directories(shelf, error);
    if (!error) fs::rename(root / name, shelf / name, error);
    if (error)
      return Unavailable("cannot move ", name, " to ", shelf.string(), ": ", error.message());
  }
  if (Exists(shelf)) Remark(absl::StrCat("The earlier results are now in ", shelf.string(), "."));
  return absl::OkStatus();
}

absl::Status OutputFolder::Store(const StoredFinding& stored) {
  const Finding& finding = stored.finding;
  const std::string folder = FindingFolder(finding.id);
  const absl::StatusOr<Finding> there =
      ParseFinding(ReadFile(fs::path(folder) / kFindingFile).value_or(""), folder);
  if (there.ok() && !IsSameHit(*there, finding) &&
      std::tie(there->status, there->first_index, there->origin) <=
          std::tie(finding.status, finding.first_index, finding.origin)) {
    return absl::OkStatus();
  }
  return WriteFindingFolder(stored, folder, IssueDraft(finding, stored.reproducer));
}

absl::Status OutputFolder::Adopt(const std::string& id, FolderContents contents) {
  const std::string folder = FindingFolder(id);
  if (!Exists(folder)) return WriteFolderContents(contents, folder);
  ASSIGN_OR_RETURN(const FolderContents old, ReadFolderContents(folder));
  ASSIGN_OR_RETURN(const Finding finding, ParseFinding(contents[kFindingFile], id));
  ASSIGN_OR_RETURN(const StoredFinding there, ReadFindingFolder(folder));
  if (IsSameHit(there.finding, finding) && there.finding.listing == finding.listing)
    return absl::OkStatus();
  RETURN_IF_ERROR(WriteFolderContents(old, UnusedPath(folder + "/replaced")));
  for (const auto& [name, text] : contents) {
    RETURN_IF_ERROR(WriteFileAtomically(fs::path(folder) / name, text));
  }
  return absl::OkStatus();
}

absl::Status OutputFolder::SaveShrinking(const Program& program) {
  return WriteFileAtomically(fs::path(path_) / kShrinking, ProgramText(program));
}

void OutputFolder::ForgetShrinking() {
  std::error_code error;
  fs::remove(fs::path(path_) / kShrinking, error);
}

absl::Status OutputFolder::Checkpoint(const std::vector<Run>& runs) {
  return Checkpoint(Summarise(runs));
}

absl::Status OutputFolder::Checkpoint(const Summary& summary) {
  RETURN_IF_ERROR(WriteFileAtomically(fs::path(path_) / kResults, RunsText(summary.runs)));
  std::error_code error;
  fs::remove(fs::path(path_) / kStarting, error);
  return WriteFileAtomically(path_ + "/summary.json", SummaryJson(summary));
}

absl::Status OutputFolder::WriteReports(const std::vector<Run>& runs) {
  return WriteReports(Summarise(runs));
}

absl::Status OutputFolder::WriteReports(const Summary& summary) {
  RETURN_IF_ERROR(Checkpoint(summary));
  for (const Finding& finding : summary.findings) {
    RETURN_IF_ERROR(UpdateFindingFolder(finding, FindingFolder(finding.id)));
  }
  RETURN_IF_ERROR(WriteFileAtomically(path_ + "/junit.xml", JunitXml(summary)));
  RETURN_IF_ERROR(WriteFileAtomically(path_ + "/summary.md", SummaryMarkdown(summary)));
  return WriteFileAtomically(path_ + "/index.html", IndexHtml(summary, ReadHistory(path_)));
}

}  // namespace lockstep
