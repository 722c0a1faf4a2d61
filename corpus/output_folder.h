#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "corpus/store.h"
#include "program/finding.h"
#include "reports/summary.h"

namespace lockstep {

// The runs that an output folder holds.
absl::StatusOr<std::vector<Run>> ReadRuns(const std::string& folder);
bool IsOutputFolder(const std::string& folder);

// `--out DIR`, locked against other runs. results.txtpb is its record, and names a finding only
// once that finding's folder is there; the reports are made from it.
class OutputFolder {
 public:
  // Refuses a folder that is no run's, and has files under the names that a run writes.
  static absl::StatusOr<OutputFolder> Open(const std::string& path);

  const std::string& path() const { return path_; }
  std::string FindingFolder(const std::string& id) const;

  // Moves whatever an earlier run left to a new folder under history/.
  absl::Status Archive();

  // Writes the finding's folder, unless that holds an earlier hit with the same ID.
  absl::Status Store(const StoredFinding& stored);

  // Takes over the folder of a finding from another output folder. A folder that holds another hit
  // with its ID moves inside it.
  absl::Status Adopt(const std::string& id, FolderContents contents);

  // Keeps the best program of the shrink in progress, so that it survives a kill.
  absl::Status SaveShrinking(const Program& program);
  void ForgetShrinking();

  // Writes results.txtpb and summary.json.
  absl::Status Checkpoint(const std::vector<Run>& runs);
  // Writes those and every other report.
  absl::Status WriteReports(const std::vector<Run>& runs);
  absl::Status WriteReports(const Summary& summary);

 private:
  OutputFolder(std::string path, FolderLock lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  absl::Status Checkpoint(const Summary& summary);

  std::string path_;
  FolderLock lock_;
};

}  // namespace lockstep
