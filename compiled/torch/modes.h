#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// One way to run a program in PyTorch.
struct Pipeline {
  std::string name;
  // Statements that turn `f` into `compiled`. $SHAPES stands for export's dynamic shapes.
  std::vector<std::string> build;
  std::vector<std::string> imports;
  std::vector<std::string> helpers;  // From script_helpers.py.
  std::string backward_context;      // An expression for `with`, or empty.
  bool uses_dynamo = false;          // So it takes OPTIONS, and may silently run eagerly.
  bool needs_module = false;
  // Exports promise values and mutation; not gradients, strides or aliasing.
  bool exports = false;
  bool forks = false;
};

struct Stage {
  std::string name;
  const Pipeline* pipeline;
};

// The stages of a mode, in order. InvalidArgument, with a suggestion, for an unknown mode.
absl::StatusOr<std::vector<Stage>> StagesOf(const std::string& mode);

const std::vector<Pipeline>& Pipelines();

}  // namespace lockstep
