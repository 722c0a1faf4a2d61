#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/finding.h"
#include "program/program.h"

// Findings on disk. One is a folder, of the same form in an output folder and in the corpus.
namespace lockstep {

inline constexpr char kDefaultCorpus[] = "corpus/entries";
inline constexpr char kFindingFile[] = "finding.txtpb";
inline constexpr char kProgramFile[] = "program.txtpb";
inline constexpr char kReproducerFile[] = "repro.py";

struct StoredFinding {
  Finding finding;
  Program program;
  std::string reproducer;
};

bool IsFindingFolder(const std::string& folder);
absl::StatusOr<StoredFinding> ReadFindingFolder(const std::string& folder);

// The folder appears whole or not at all. An empty `report` leaves report.md out.
absl::Status WriteFindingFolder(const StoredFinding& stored, const std::string& folder,
                                const std::string& report = "");

// A folder's files, as people may have edited and added to them, by their paths inside it.
using FolderContents = std::map<std::string, std::string>;
absl::StatusOr<FolderContents> ReadFolderContents(const std::string& folder);
// The folder must not exist. It appears whole or not at all.
absl::Status WriteFolderContents(const FolderContents& contents, const std::string& folder);

// The entries in `folder`, by ID; a folder that does not exist has none. With an empty name: those
// in kDefaultCorpus and those built into the binary.
absl::StatusOr<std::vector<StoredFinding>> ReadEntries(const std::string& folder);

// Makes the finding a known entry for its target's version, and gives the entry's ID. An entry that
// stands for it already only gains that version, and a note or link that is not empty. Where the ID
// is taken by another device's entry, or by one that no longer shows the bug, it becomes "ID-2".
absl::StatusOr<std::string> Accept(StoredFinding stored, const std::string& note,
                                   const std::string& link, const std::string& corpus);

// Holds an advisory lock on a folder, which the system drops when the process dies.
class FolderLock {
 public:
  enum class IfHeld : uint8_t { kWait, kFail };

  // Creates the folder if it is missing. Warns, and goes on, where the file system has no locks.
  static absl::StatusOr<FolderLock> Take(const std::string& folder, IfHeld if_held);

  FolderLock(FolderLock&& other) noexcept;
  ~FolderLock();

 private:
  explicit FolderLock(int fd) : fd_(fd) {}

  int fd_;
};

}  // namespace lockstep
