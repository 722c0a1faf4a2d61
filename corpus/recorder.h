#pragma once

#include <vector>

#include "absl/status/status.h"
#include "corpus/output_folder.h"
#include "program/finding.h"

namespace lockstep {

// Keeps one run of a command up to date, in memory and in the output folder.
class Recorder {
 public:
  // `folder` may be null. The time since the last recorder, or since Clock::Start, is this
  // run's: `clock` carries that from one to the next.
  struct Clock {
    static Clock Start();

    double wall = 0;
    double cpu = 0;
  };
  Recorder(std::vector<Run>& runs, size_t index, OutputFolder* folder, Clock& clock)
      : runs_(runs), run_(runs[index]), folder_(folder), clock_(clock) {}

  Run& run() { return run_; }
  OutputFolder* folder() { return folder_; }

  // Null if the run has none.
  Finding* Find(const std::string& id);
  int CountNew() const;

  // The new findings of this run, and of the command's other runs on this version.
  std::vector<const Finding*> NewFindings() const;

  // Stores the finding if its ID is new to the run, and counts a hit.
  absl::Status AddHit(const StoredFinding& stored);
  absl::Status AddFinding(const StoredFinding& stored);

  // Makes a finding, and those taken for it, variants of `leader`.
  void Regroup(const std::string& id, const std::string& leader);

  // Counts a program as done. Saves now and then, and at once after a new finding.
  absl::Status AddProgram(const Counts& counts);

  absl::Status WriteReports();

 private:
  void UpdateTimes();

  std::vector<Run>& runs_;
  Run& run_;
  OutputFolder* folder_;
  Clock& clock_;
  bool has_unsaved_finding_ = false;
};

}  // namespace lockstep
