#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/external/supervision.h"
#include "compiled/target.h"
#include "harness/options.h"

// From the command line to targets in supervised workers.
namespace lockstep {

struct TargetChoice {
  std::string name;    // "cuda", "torch:MODE" or "exec:COMMAND".
  std::string python;  // As given to --python; empty for the default.
  std::string device;
  std::string fault;
  std::string last_stage;
  bool screen = false;  // See TorchOptions::screen.
  Supervision supervision;
};

// One for each --target, and for a PyTorch target one for each --python. Starts nothing.
absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const Options& options);

absl::StatusOr<std::unique_ptr<Target>> MakeTarget(const TargetChoice& choice);

Supervision SupervisionOf(const Options& options);

// LOCKSTEP_PYTHON; else the first to have torch of the Python installed beside this binary,
// python3, and the one that `./run` sets up; else python3.
const std::string& DefaultPython();

// The first --python, or the default.
std::string PythonOf(const Options& options);

}  // namespace lockstep
