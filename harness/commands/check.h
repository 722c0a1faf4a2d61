#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/torch/check/script_check.h"
#include "harness/campaign/options.h"
#include "reports/summary.h"

namespace lockstep {

// What --target, --python, --preload and --device ask for. Without --target there is one choice
// for each Python, whose name is empty: the file's own compiler.
absl::StatusOr<std::vector<TargetChoice>> ChooseFileTargets(const Options& options);

// Judges each file as it stands, and prints its verdict. The results join `runs`, which are in
// --out already if there are any.
absl::StatusOr<Summary> JudgeFiles(const std::vector<ScriptRequest>& requests,
                                   const Options& options, std::vector<Run> runs);

}  // namespace lockstep
