#include "harness/campaign/versions.h"

#include <algorithm>
#include <map>

#include "corpus/triage.h"
#include "harness/judge/baseline.h"
#include "harness/triage/blame.h"
#include "program/files.h"
#include "program/process.h"
#include "program/status.h"
#include "reports/reports.h"

namespace lockstep {
namespace {

// Nullopt if this version cannot say.
absl::StatusOr<std::optional<bool>> Shows(const StoredFinding& stored, Subject& subject,
                                          Baseline& baseline) {
  const Finding& finding = stored.finding;
  const Symptom& symptom = finding.signature.symptom;
  if (!IsInPipeline(finding, subject.info().family, subject.stages())) return std::nullopt;
  const absl::StatusOr<Trial> trial = baseline.Prepare(stored.program);
  if (!trial.ok()) return std::nullopt;
  ASSIGN_OR_RETURN(const Checked checked, subject.Check(*trial, {0, true}, symptom.stage));
  if (!WasCompared(checked.comparison.verdict)) return std::nullopt;
  if (!checked.diverges(IsMinor(symptom.kind))) return false;
  // Versions word one error differently, but another kind of failure may be hiding this one.
  const Symptom there = DiagnosisAt(subject, symptom.stage, checked).symptom;
  return there.kind == symptom.kind ? std::optional(true) : std::nullopt;
}

}  // namespace

absl::Status CompareVersions(const std::vector<TargetChoice>& choices, std::vector<Run>& runs,
                             OutputFolder& folder) {
  std::vector<StoredFinding> findings;
  for (const Finding& finding : Summarise(runs).findings) {
    if (finding.status != FindingStatus::kNew || !finding.has_program()) continue;
    if (std::ranges::count(choices, finding.target.name, &TargetChoice::name) < 2) continue;
    ASSIGN_OR_RETURN(findings.emplace_back(), ReadFindingFolder(folder.FindingFolder(finding.id)));
  }
  std::map<std::string, std::map<std::string, bool>> shows_on;
  for (TargetChoice choice : choices) {
    choice.supervision.cancel = nullptr;
    std::optional<Subject> subject;
    Baseline baseline(choice);
    for (const StoredFinding& stored : findings) {
      if (Interrupted()) return absl::OkStatus();
      if (stored.finding.target.name != choice.name) continue;
      if (!subject) {
        ASSIGN_OR_RETURN(subject, Subject::Open(choice, 1));
      }
      ASSIGN_OR_RETURN(const std::optional<bool> shows, Shows(stored, *subject, baseline));
      if (shows) shows_on[stored.finding.id][subject->setup().version] = *shows;
    }
  }
  for (StoredFinding& stored : findings) {
    const std::string& id = stored.finding.id;
    for (Run& run : runs) {
      for (Finding& finding : run.findings) {
        if (finding.id == id) finding.shows_on = shows_on[id];
      }
    }
    // A draft that someone has edited stays.
    const std::string path = folder.FindingFolder(id) + "/report.md";
    if (ReadFile(path).value_or("") != IssueDraft(stored.finding, stored.reproducer)) continue;
    stored.finding.shows_on = shows_on[id];
    RETURN_IF_ERROR(WriteFileAtomically(path, IssueDraft(stored.finding, stored.reproducer)));
  }
  return findings.empty() ? absl::OkStatus() : folder.WriteReports(runs);
}

}  // namespace lockstep
