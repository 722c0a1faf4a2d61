#include "corpus/recorder.h"

#include <algorithm>

#include "program/process.h"
#include "program/status.h"

namespace lockstep {
namespace {

constexpr double kCheckpointSeconds = 1;

}  // namespace

// The CPU time does not start at zero: a process inherits that of the script that it replaced.
Recorder::Clock Recorder::Clock::Start() { return {NowSeconds(), CpuSeconds()}; }

Finding* Recorder::Find(const std::string& id) {
  const auto found = std::find_if(run_.findings.begin(), run_.findings.end(),
                                  [&](const Finding& finding) { return finding.id == id; });
  return found == run_.findings.end() ? nullptr : &*found;
}

int Recorder::CountNew() const {
  return static_cast<int>(
      std::count_if(run_.findings.begin(), run_.findings.end(),
                    [](const Finding& finding) { return finding.status == FindingStatus::kNew; }));
}

std::vector<const Finding*> Recorder::NewFindings() const {
  std::vector<const Finding*> findings;
  std::set<std::string> ids;
  for (const Run& run : runs_) {
    if (run.target.version != run_.target.version) continue;
    for (const Finding& finding : run.findings) {
      if (finding.status == FindingStatus::kNew && ids.insert(finding.id).second) {
        findings.push_back(&finding);
      }
    }
  }
  return findings;
}

absl::Status Recorder::AddFinding(const StoredFinding& stored) {
  if (folder_ != nullptr) RETURN_IF_ERROR(folder_->Store(stored));
  run_.findings.push_back(stored.finding);
  has_unsaved_finding_ = true;
  return absl::OkStatus();
}

absl::Status Recorder::AddHit(const StoredFinding& stored) {
  if (Finding* finding = Find(stored.finding.id)) {
    ++finding->hits;
    return absl::OkStatus();
  }
  StoredFinding first = stored;
  first.finding.hits = 1;
  return AddFinding(first);
}

void Recorder::Regroup(const std::string& id, const std::string& leader) {
  for (Run& run : runs_) {
    for (Finding& finding : run.findings) {
      if (finding.group == id) finding.group = leader;
    }
  }
}

absl::Status Recorder::AddProgram(const Counts& counts) {
  ++run_.programs;
  AddCounts(run_.counts, counts);
  if (folder_ == nullptr) return absl::OkStatus();
  if (has_unsaved_finding_ && run_.command == "fuzz") return WriteReports();
  if (NowSeconds() - clock_.wall < kCheckpointSeconds) return absl::OkStatus();
  UpdateTimes();
  return folder_->Checkpoint(runs_);
}

absl::Status Recorder::WriteReports() {
  UpdateTimes();
  has_unsaved_finding_ = false;
  return folder_ == nullptr ? absl::OkStatus() : folder_->WriteReports(runs_);
}

void Recorder::UpdateTimes() {
  // A reading of running workers can be a little low, when one ends while they are read.
  const Clock now = {NowSeconds(), std::max(clock_.cpu, CpuSeconds())};
  run_.wall_seconds += now.wall - clock_.wall;
  run_.cpu_seconds += now.cpu - clock_.cpu;
  clock_ = now;
}

}  // namespace lockstep
