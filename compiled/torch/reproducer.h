#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiled/torch/stage.h"
#include "program/comparison.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

struct ReproducerOptions {
  Stage stage;
  std::string device = "cpu";
  // PyTorch eager gets the program right, so the script compares the stage with it. Otherwise, and
  // always for eager itself, it compares with the expected values, which it then holds.
  bool eager_agrees = false;
  bool stands_in = false;  // For a target that Python cannot run.
};

// The text of repro.py: the program's source and a check of what `divergence` names. It needs only
// the stage's own packages and files, prints what differs, and exits 1 while the bug shows, else 0.
absl::StatusOr<std::string> Reproducer(const Program& program, const Observation& expected,
                                       const Divergence& divergence,
                                       const ReproducerOptions& options);

}  // namespace lockstep
