#pragma once

#include <functional>

#include "absl/status/status.h"
#include "harness/judge/baseline.h"
#include "harness/triage/blame.h"

// The experiments that say what a failing program's bug depends on. They fill in a finding.
namespace lockstep {

// Whether the trial is right, up to the symptom's stage, with this switch off.
absl::StatusOr<bool> Cures(Subject& subject, Trial trial, const Symptom& symptom,
                           const std::string& name, Attempt attempt);

// Switches off, one at a time, what acted on the program, until one cures it. Then runs that
// one's workaround. `should_stop` ends the search with no culprit.
absl::Status FindCulprit(Subject& subject, const Failing& failing, int job,
                         const std::function<bool()>& should_stop, Finding& finding);

// The core of a shrunk program. A plain op or a view is in it only if most others in its place
// agree. Nor is the lowering of a plain op the culprit otherwise: it only fed the faulty step.
absl::Status FindCore(Subject& subject, Baseline& baseline, const Failing& smallest, int job,
                      const std::function<bool()>& should_stop, Finding& finding);

}  // namespace lockstep
