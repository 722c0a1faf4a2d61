#include "corpus/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "corpus/triage.h"
#include "program/embedded_file.h"
#include "program/files.h"
#include "program/finding_io.h"
#include "program/io.h"
#include "program/status.h"

namespace lockstep {

std::vector<EmbeddedFile> EntryFiles();

namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::map<std::string, StoredFinding>> BuiltInEntries() {
  std::map<std::string, StoredFinding> by_folder;
  for (const EmbeddedFile& file : EntryFiles()) {
    const fs::path path(file.path);
    StoredFinding& entry = by_folder[path.parent_path()];
    if (path.filename() == kFindingFile) {
      ASSIGN_OR_RETURN(entry.finding, ParseFinding(file.text, file.path));
    } else if (path.filename() == kProgramFile) {
      ASSIGN_OR_RETURN(entry.program, ParseProgram(file.text, file.path));
    } else {
      entry.reproducer = file.text;
    }
  }
  std::map<std::string, StoredFinding> by_id;
  for (auto& [folder, entry] : by_folder) by_id[entry.finding.id] = entry;
  return by_id;
}

absl::Status WriteFiles(const StoredFinding& stored, const std::string& folder,
                        const std::string& report) {
  RETURN_IF_ERROR(WriteProgram(stored.program, absl::StrCat(folder, "/", kProgramFile)));
  RETURN_IF_ERROR(
      WriteFileAtomically(absl::StrCat(folder, "/", kReproducerFile), stored.reproducer));
  if (!report.empty()) RETURN_IF_ERROR(WriteFileAtomically(folder + "/report.md", report));
  return WriteFileAtomically(absl::StrCat(folder, "/", kFindingFile), FindingText(stored.finding));
}

}  // namespace

bool IsFindingFolder(const std::string& folder) {
  std::error_code error;
  return fs::exists(fs::path(folder) / kFindingFile, error);
}

absl::StatusOr<StoredFinding> ReadFindingFolder(const std::string& folder) {
  StoredFinding stored;
  const std::string path = fs::path(folder) / kFindingFile;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(stored.finding, ParseFinding(text, path));
  ASSIGN_OR_RETURN(stored.program, ReadProgram(fs::path(folder) / kProgramFile));
  ASSIGN_OR_RETURN(stored.reproducer,
                   ReadFile(fs::path(folder) / kReproducerFile, int64_t{1} << 30));
  return stored;
}

absl::Status WriteFindingFolder(const StoredFinding& stored, const std::string& folder,
                                const std::string& report) {
  std::error_code error;
  if (fs::exists(folder, error)) return WriteFiles(stored, folder, report);

  // The writer holds the lock of the folder above, so one name for the draft is enough.
  const fs::path draft = fs::path(folder).parent_path() / ".draft";
  fs::remove_all(draft, error);
  absl::Status status = WriteFiles(stored, draft, report);
  if (status.ok()) {
    fs::rename(draft, folder, error);
    if (error) status = Unavailable("cannot create ", folder, ": ", error.message());
  }
  fs::remove_all(draft, error);
  return status;
}

absl::StatusOr<std::vector<StoredFinding>> ReadEntries(const std::string& folder) {
  std::map<std::string, StoredFinding> by_id;
  if (folder.empty()) {
    ASSIGN_OR_RETURN(by_id, BuiltInEntries());
  }
  for (const std::string& path : ListFolder(folder.empty() ? kDefaultCorpus : folder)) {
    if (!IsFindingFolder(path)) continue;
    ASSIGN_OR_RETURN(const StoredFinding entry, ReadFindingFolder(path));
    by_id[entry.finding.id] = entry;
  }
  std::vector<StoredFinding> entries;
  for (auto& [id, entry] : by_id) entries.push_back(std::move(entry));
  return entries;
}

absl::Status Accept(StoredFinding stored, const std::string& note, const std::string& link,
                    const std::string& corpus) {
  ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Take(corpus, FolderLock::IfHeld::kWait));
  const std::string folder = fs::path(corpus) / stored.finding.id;
  const std::string version = ReleaseOf(stored.finding.target.version);
  if (IsFindingFolder(folder)) {
    ASSIGN_OR_RETURN(StoredFinding entry, ReadFindingFolder(folder));
    // New on a version that the entry names: the entry's own program has stopped showing the bug.
    if (stored.finding.status == FindingStatus::kNew && entry.finding.versions.contains(version)) {
      stored.finding.note = entry.finding.note;
      stored.finding.link = entry.finding.link;
      stored.finding.versions = entry.finding.versions;
    } else {
      stored = std::move(entry);
    }
  }
  Finding& finding = stored.finding;
  finding.status = FindingStatus::kKnown;
  finding.group = finding.id;
  finding.versions.insert(version);
  if (!note.empty()) finding.note = note;
  if (!link.empty()) finding.link = link;
  // An entry is shared between machines, and these name paths of this one.
  finding.target.python.clear();
  finding.target.details.clear();
  finding.trace.clear();
  return WriteFindingFolder(stored, folder);
}

absl::StatusOr<FolderLock> FolderLock::Take(const std::string& folder, IfHeld if_held) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error == std::errc::not_a_directory || error == std::errc::file_exists) {
    return Invalid(folder, " is not a folder");
  }
  if (error) return Unavailable("cannot create ", folder, ": ", error.message());
  FolderLock lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.fd_ < 0) {
    return Unavailable("cannot open ", folder, ": ", std::generic_category().message(errno));
  }
  // Any other failure is a network file system without locks, where we go on without one.
  if (flock(lock.fd_, LOCK_EX | (if_held == IfHeld::kFail ? LOCK_NB : 0)) != 0 &&
      errno == EWOULDBLOCK) {
    return Invalid("another run is using ", folder, "; wait for it, or choose another --out");
  }
  return lock;
}

FolderLock::FolderLock(FolderLock&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

FolderLock::~FolderLock() {
  if (fd_ >= 0) close(fd_);
}

std::vector<std::string> ListFolder(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    if (!absl::StartsWith(it->path().filename().string(), ".")) paths.push_back(it->path());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace lockstep
