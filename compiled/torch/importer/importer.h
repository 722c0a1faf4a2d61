#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program.h"

// `lockstep import`: turns a Python file's function or module, and its example calls, into a
// program. docs/importing.md says what is kept.
namespace lockstep {

struct ImportRequest {
  std::string file;
  std::string python;           // The interpreter; empty for the default of the PyTorch targets.
  std::string entry = "f";      // A function or an nn.Module.
  std::string calls = "calls";  // A function that returns the argument tuples of successive calls.
};

struct ImportedProgram {
  Program program;            // Has passed CheckProgram.
  std::string mode;           // The file's MODE, as in `torch:MODE`; "inductor" if it has none.
  std::string torch_version;  // Of the PyTorch that ran the file.
  std::vector<std::string> notes;  // For the user, one line each: opaque ops, what was left out.
};

// Runs the file, and checks that the program's Python source behaves as the file does.
// InvalidArgument, starting with "FILE:LINE: " where there is a line: the file cannot be kept.
// Unavailable: the interpreter or its PyTorch does not work.
absl::StatusOr<ImportedProgram> ImportProgram(const ImportRequest& request);

}  // namespace lockstep
