#pragma once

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

// The entries in `folder`, by ID; a folder that does not exist has none. With an empty name: those
// in kDefaultCorpus and those built into the binary.
absl::StatusOr<std::vector<StoredFinding>> ReadEntries(const std::string& folder);

// Makes the finding a known entry for its target's version, or adds that version to the entry that
// exists. An empty note or link keeps the entry's own.
absl::Status Accept(StoredFinding stored, const std::string& note, const std::string& link,
                    const std::string& corpus);

// Holds an advisory lock on a folder, which the system drops when the process dies.
class FolderLock {
 public:
  enum class IfHeld : uint8_t { kWait, kFail };

  // Creates the folder if it is missing.
  static absl::StatusOr<FolderLock> Take(const std::string& folder, IfHeld if_held);

  FolderLock(FolderLock&& other) noexcept;
  ~FolderLock();

 private:
  explicit FolderLock(int fd) : fd_(fd) {}

  int fd_;
};

// The paths of what is in a folder, sorted, without hidden names.
std::vector<std::string> ListFolder(const std::string& folder);

}  // namespace lockstep
