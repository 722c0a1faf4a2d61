#pragma once

#include <vector>

#include "absl/status/status.h"
#include "compiled/torch/check/script_check.h"
#include "corpus/store.h"
#include "harness/campaign/options.h"

// From what a Python file showed to findings, with a program where a transcription shows it too.
namespace lockstep {

// Each once, and without a program.
std::vector<StoredFinding> FindingsOf(const ScriptRequest& request, const ScriptOutcome& outcome,
                                      const Options& options);

// Shrinks each finding's transcription, if that fails in the same way. Otherwise the finding
// stands as it is, and says so.
void AddPrograms(const ScriptRequest& request, const ScriptOutcome& outcome, const Options& options,
                 std::vector<StoredFinding>& findings);

// For a case file that agrees with eager, which may be wrong itself. Does nothing if the file
// cannot be imported.
absl::Status HoldEagerToReference(const ScriptRequest& request, const Options& options,
                                  ScriptOutcome& outcome, std::vector<StoredFinding>& findings);

}  // namespace lockstep
