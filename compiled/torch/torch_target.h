#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/external/supervision.h"
#include "compiled/target.h"

namespace lockstep {

struct TorchOptions {
  std::string mode = "eager";  // One of TorchModes().
  std::string python = "python3";
  std::string device = "cpu";  // Or "gpu".
  // Runs without `clean_state` may use settings that compile faster. For fuzzing only.
  bool screen = false;
  Supervision supervision;
};

// What may follow "torch:".
std::vector<std::string> TorchModes();

// The user's PyTorch in a supervised worker, which starts on first use. An unknown mode or device
// is InvalidArgument, and so is running a program that PythonSource refuses. The first stage of
// every mode is "eager", so one worker also gives PyTorch eager's result.
absl::StatusOr<std::unique_ptr<Target>> MakeTorchTarget(const TorchOptions& options);

}  // namespace lockstep
