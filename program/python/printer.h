#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program.h"

namespace lockstep {

// A checked program as a PyTorch script, in the form that `lockstep import` reads. It defines `f`,
// a function or (with parameters or buffers) a module; `calls()`, which yields the arguments of
// each call and first loads that call's state into `f`; and `OPTIONS`, for torch.compile.
// InvalidArgument if the program has an opaque op or a config entry that is not allowed.
absl::StatusOr<std::string> PythonSource(const Program& program);

struct PythonStyle {
  std::string device;      // As PyTorch names it; empty for the CPU.
  bool as_module = false;  // Even without parameters or buffers.
  bool with_options = true;
};

// The same source in pieces, for those who add to it.
struct PythonScript {
  std::set<std::string> imports;  // Whole lines.
  std::vector<std::string> settings;
  std::vector<std::string> blocks;  // Top-level definitions and groups of statements.
  // For each of Program::inputs, an expression for it, given a call's arguments as `args`.
  std::vector<std::string> inputs;

  std::string Text() const;
};

absl::StatusOr<PythonScript> PrintPython(const Program& program, const PythonStyle& style);

}  // namespace lockstep
