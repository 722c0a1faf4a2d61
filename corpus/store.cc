#include "corpus/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <utility>

#include "corpus/triage.h"
#include "program/embedded_file.h"
#include "program/files.h"
#include "program/finding_io.h"
#include "program/io.h"
#include "program/proto_comments.h"
#include "program/status.h"
#include "reports/console.h"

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
  if (stored.finding.has_program()) {
    RETURN_IF_ERROR(WriteProgram(stored.program, absl::StrCat(folder, "/", kProgramFile)));
  }
  if (stored.finding.has_program() || !stored.reproducer.empty()) {
    RETURN_IF_ERROR(
        WriteFileAtomically(absl::StrCat(folder, "/", kReproducerFile), stored.reproducer));
  }
  if (!report.empty()) RETURN_IF_ERROR(WriteFileAtomically(folder + "/report.md", report));
  return WriteFileAtomically(absl::StrCat(folder, "/", kFindingFile), FindingText(stored.finding));
}

absl::Status CreateWhole(const std::string& folder,
                         const std::function<absl::Status(const std::string&)>& fill) {
  // The writer holds the lock of the folder above, so one name for the draft is enough.
  const fs::path draft = fs::path(folder).parent_path() / ".lockstep-draft";
  std::error_code error;
  fs::remove_all(draft, error);
  absl::Status status = fill(draft);
  if (status.ok()) {
    fs::rename(draft, folder, error);
    if (error) status = Unavailable("cannot create ", folder, ": ", error.message());
  }
  fs::remove_all(draft, error);
  return status;
}

// Whether accepting `found` needs no entry but this one.
bool StandsFor(const StoredFinding& entry, const StoredFinding& found) {
  const Finding& finding = found.finding;
  if (finding.status != FindingStatus::kNew && entry.finding.id == finding.id &&
      NamesVersion(entry.finding, finding.target)) {
    return true;
  }
  // New on a version that the entry names: the entry's own program has stopped showing the bug.
  return entry.finding.target.device == finding.target.device &&
         (!NamesVersion(entry.finding, finding.target) || entry.program == found.program);
}

void MakeKnown(Finding& finding, const std::string& version, const std::string& note,
               const std::string& link) {
  finding.status = FindingStatus::kKnown;
  finding.group = finding.id;
  finding.hit_indices.clear();
  finding.versions.insert(ReleaseOf(version));
  if (!note.empty()) finding.note = note;
  if (!link.empty()) finding.link = link;
  // An entry is shared between machines, and these name paths of this one.
  finding.target.python.clear();
  finding.target.details.clear();
  finding.trace.clear();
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
  if (!stored.finding.has_program()) return stored;
  ASSIGN_OR_RETURN(stored.program, ReadProgram(fs::path(folder) / kProgramFile));
  ASSIGN_OR_RETURN(stored.reproducer,
                   ReadFile(fs::path(folder) / kReproducerFile, int64_t{1} << 30));
  return stored;
}

absl::Status WriteFindingFolder(const StoredFinding& stored, const std::string& folder,
                                const std::string& report) {
  const auto fill = [&](const std::string& path) { return WriteFiles(stored, path, report); };
  return Exists(folder) ? fill(folder) : CreateWhole(folder, fill);
}

absl::StatusOr<FolderContents> ReadFolderContents(const std::string& folder) {
  FolderContents contents;
  std::error_code error;
  for (fs::recursive_directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error)) {
    if (std::error_code unused; !it->is_regular_file(unused)) continue;
    ASSIGN_OR_RETURN(contents[it->path().lexically_relative(folder)],
                     ReadFile(it->path(), int64_t{1} << 30));
  }
  if (error) return Invalid("cannot read the folder ", folder, ": ", error.message());
  return contents;
}

absl::Status WriteFolderContents(const FolderContents& contents, const std::string& folder) {
  return CreateWhole(folder, [&](const std::string& draft) {
    for (const auto& [name, text] : contents) {
      RETURN_IF_ERROR(WriteFileAtomically(fs::path(draft) / name, text));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<StoredFinding>> ReadEntries(const std::string& folder) {
  std::map<std::string, StoredFinding> by_id;
  if (folder.empty()) {
    ASSIGN_OR_RETURN(by_id, BuiltInEntries());
  }
  std::vector<std::string> paths;
  if (!folder.empty() || IsFolder(fs::path(kDefaultCorpus).parent_path())) {
    ASSIGN_OR_RETURN(paths, ListFolder(folder.empty() ? kDefaultCorpus : folder));
  }
  for (const std::string& path : paths) {
    if (!IsFolder(path)) continue;
    RETURN_IF_ERROR(ListFolder(path).status());
    if (!IsFindingFolder(path)) continue;
    ASSIGN_OR_RETURN(const StoredFinding entry, ReadFindingFolder(path));
    by_id[entry.finding.id] = entry;
  }
  std::vector<StoredFinding> entries;
  for (auto& [id, entry] : by_id) entries.push_back(std::move(entry));
  return entries;
}

absl::StatusOr<std::string> Accept(StoredFinding stored, const std::string& note,
                                   const std::string& link, const std::string& corpus) {
  if (!stored.finding.has_program()) {
    return Invalid(stored.finding.id, " has no program, by which an entry could be recognised");
  }
  ASSIGN_OR_RETURN(const FolderLock lock, FolderLock::Take(corpus, FolderLock::IfHeld::kWait));
  // An entry of the default corpus takes the place of a built-in one with its ID.
  std::map<std::string, StoredFinding> built_in;
  if (corpus == kDefaultCorpus) {
    ASSIGN_OR_RETURN(built_in, BuiltInEntries());
  }
  const std::string version = stored.finding.target.version;
  for (int number = 1;; ++number) {
    const std::string id = stored.finding.id + (number == 1 ? "" : absl::StrCat("-", number));
    const std::string folder = fs::path(corpus) / id;
    if (IsFindingFolder(folder)) {
      ASSIGN_OR_RETURN(StoredFinding entry, ReadFindingFolder(folder));
      if (!StandsFor(entry, stored)) continue;
      MakeKnown(entry.finding, version, note, link);
      RETURN_IF_ERROR(
          RewriteKeepingComments(fs::path(folder) / kFindingFile, FindingText(entry.finding)));
      return id;
    }
    if (Exists(folder)) continue;
    if (const auto entry = built_in.find(id); entry != built_in.end()) {
      if (!StandsFor(entry->second, stored)) continue;
      stored = entry->second;
    }
    stored.finding.id = id;
    MakeKnown(stored.finding, version, note, link);
    RETURN_IF_ERROR(WriteFindingFolder(stored, folder));
    return id;
  }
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
  if (flock(lock.fd_, LOCK_EX | (if_held == IfHeld::kFail ? LOCK_NB : 0)) != 0) {
    if (errno == EWOULDBLOCK) {
      return Invalid("another run is using ", folder, "; wait for it, or choose another --out");
    }
    Remark(absl::StrCat("Warning: cannot lock ", folder, ": ",
                        std::generic_category().message(errno),
                        ". Nothing keeps another run from writing there at the same time."));
  }
  return lock;
}

FolderLock::FolderLock(FolderLock&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

FolderLock::~FolderLock() {
  if (fd_ >= 0) close(fd_);
}

}  // namespace lockstep
