#include "corpus/output_folder.h"

#include <array>
#include <filesystem>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "program/files.h"
#include "program/finding_io.h"
#include "program/io.h"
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
constexpr size_t kHistoryShown = 60;
constexpr int64_t kMaxResultsBytes = int64_t{1} << 30;

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

// A kill in the middle of an atomic write leaves ".NAME.PID.tmp".
void RemoveHalfWrittenFiles(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string name = it->path().filename();
    for (const char* own : kOwnNames) {
      if (absl::StartsWith(name, absl::StrCat(".", own, ".")) && absl::EndsWith(name, ".tmp")) {
        fs::remove(it->path(), error);
      }
    }
  }
  fs::remove_all(folder / "findings" / ".draft", error);
}

std::vector<HistoryPoint> ReadHistory(const std::string& folder) {
  const std::vector<std::string> earlier = ListFolder(folder + "/history");
  std::vector<HistoryPoint> points;
  for (size_t i = earlier.size() - std::min(earlier.size(), kHistoryShown); i < earlier.size();
       ++i) {
    absl::StatusOr<std::vector<Run>> runs = ReadRuns(earlier[i]);
    if (runs.ok()) points.push_back(HistoryPointOf(Summarise(*std::move(runs))));
  }
  return points;
}

// `accept` reads the hits and the common ops from the finding's own file.
absl::Status UpdateFindingFolder(const Finding& finding, const fs::path& folder) {
  if (!Exists(folder / kProgramFile)) return absl::OkStatus();
  const std::string text = FindingText(finding);
  if (ReadFile(folder / kFindingFile).value_or("") != text) {
    RETURN_IF_ERROR(WriteFileAtomically(folder / kFindingFile, text));
  }
  const std::string draft = IssueDraft(finding, ReadFile(folder / kReproducerFile).value_or(""));
  // A draft that is there may have been edited.
  return Exists(folder / "report.md") ? absl::OkStatus()
                                      : WriteFileAtomically(folder / "report.md", draft);
}

}  // namespace

bool IsOutputFolder(const std::string& folder) { return Exists(fs::path(folder) / kResults); }

absl::StatusOr<std::vector<Run>> ReadRuns(const std::string& folder) {
  if (!IsOutputFolder(folder)) {
    return Invalid(folder, Exists(folder)
                               ? " is not the --out folder of a run: it has no results.txtpb"
                               : ": no such folder");
  }
  const std::string path = fs::path(folder) / kResults;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxResultsBytes));
  return ParseRuns(text, path);
}

absl::StatusOr<OutputFolder> OutputFolder::Open(const std::string& path) {
  ASSIGN_OR_RETURN(FolderLock lock, FolderLock::Take(path, FolderLock::IfHeld::kFail));
  RemoveHalfWrittenFiles(path);
  return OutputFolder(path.substr(0, std::max<size_t>(path.find_last_not_of('/') + 1, 1)),
                      std::move(lock));
}

std::string OutputFolder::FindingFolder(const std::string& id) const {
  return absl::StrCat(path_, "/findings/", id);
}

absl::Status OutputFolder::Archive() {
  const fs::path root(path_);
  const std::vector<std::string> earlier = ListFolder(root / "history");
  int number = earlier.empty() ? 0 : std::atoi(fs::path(earlier.back()).filename().c_str());
  fs::path shelf;
  do {
    shelf = root / "history" / absl::StrFormat("%05d", ++number);
  } while (Exists(shelf));

  const bool has_findings = !ListFolder(root / "findings").empty();
  for (const char* name : kOwnNames) {
    if (!Exists(root / name)) continue;
    std::error_code error;
    fs::create_directories(shelf, error);
    if (!error) fs::rename(root / name, shelf / name, error);
    if (error)
      return Unavailable("cannot move ", name, " to ", shelf.string(), ": ", error.message());
  }
  if (has_findings) Remark(absl::StrCat("The earlier results are now in ", shelf.string(), "."));
  return absl::OkStatus();
}

absl::Status OutputFolder::Store(const StoredFinding& stored) {
  const Finding& finding = stored.finding;
  const std::string folder = FindingFolder(finding.id);
  const absl::StatusOr<Finding> there =
      ParseFinding(ReadFile(fs::path(folder) / kFindingFile).value_or(""), folder);
  // The same hit comes again when a kill fell between its folder and the record.
  const bool is_repeat = there.ok() && there->origin == finding.origin &&
                         there->target.Label() == finding.target.Label();
  if (there.ok() && !is_repeat &&
      std::tie(there->status, there->first_index, there->origin) <=
          std::tie(finding.status, finding.first_index, finding.origin)) {
    return absl::OkStatus();
  }
  return WriteFindingFolder(stored, folder, IssueDraft(finding, stored.reproducer));
}

absl::Status OutputFolder::SaveShrinking(const Program& program) {
  return WriteFileAtomically(fs::path(path_) / kShrinking, ProgramText(program));
}

void OutputFolder::ForgetShrinking() {
  std::error_code error;
  fs::remove(fs::path(path_) / kShrinking, error);
}

absl::Status OutputFolder::Checkpoint(const std::vector<Run>& runs) {
  RETURN_IF_ERROR(WriteFileAtomically(fs::path(path_) / kResults, RunsText(runs)));
  return WriteFileAtomically(path_ + "/summary.json", SummaryJson(Summarise(runs)));
}

absl::Status OutputFolder::WriteReports(const std::vector<Run>& runs) {
  RETURN_IF_ERROR(Checkpoint(runs));
  const Summary summary = Summarise(runs);
  for (const Finding& finding : summary.findings) {
    RETURN_IF_ERROR(UpdateFindingFolder(finding, FindingFolder(finding.id)));
  }
  RETURN_IF_ERROR(WriteFileAtomically(path_ + "/junit.xml", JunitXml(summary)));
  RETURN_IF_ERROR(WriteFileAtomically(path_ + "/summary.md", SummaryMarkdown(summary)));
  return WriteFileAtomically(path_ + "/index.html", IndexHtml(summary, ReadHistory(path_)));
}

}  // namespace lockstep
