#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "program/comparison.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

struct ReproducerOptions {
  // One of TorchModes(); "eager" for a finding on a target other than PyTorch.
  std::string mode = "eager";
  std::string device = "cpu";
  // PyTorch eager gets the program right, so the script compares `mode` with it. Otherwise, and
  // always in mode "eager", it compares with the expected values, which it then holds.
  bool eager_agrees = false;
};

// The text of repro.py: the program's source and a check of what `divergence` names. It needs only
// torch, prints what differs, and exits 1 while the bug shows, else 0.
absl::StatusOr<std::string> Reproducer(const Program& program, const Observation& expected,
                                       const Divergence& divergence,
                                       const ReproducerOptions& options);

}  // namespace lockstep
