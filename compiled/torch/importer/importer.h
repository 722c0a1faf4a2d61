#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program.h"

// `lockstep import`: turns a Python file's function or module, and its example calls, into a
// program. docs/importing.md says what is kept.
namespace lockstep {

struct ImportRequest {
  std::string file;
  std::string python = "python3";
  std::string entry = "f";      // A function or an nn.Module.
  std::string calls = "calls";  // A function that returns the argument tuples of successive calls.
};

struct ImportedProgram {
  Program program;            // Has passed CheckProgram.
  std::string mode;           // The file's MODE, as in `torch:MODE`; "inductor" if it has none.
  std::string torch_version;  // Of the PyTorch that ran the file.
  std::vector<std::string> notes;  // For the user, one line each: opaque ops, what was left out.
};

// The op specs, as catalogue.py reads them.
std::string CatalogueJson();

class ChildProcess;

// Keeps one Python process for files that name the same interpreter, since PyTorch is slow to load.
// What one file registers or sets in PyTorch stays for the next.
class Importer {
 public:
  Importer();
  ~Importer();

  // As ImportProgram.
  absl::StatusOr<ImportedProgram> Import(const ImportRequest& request);

 private:
  std::string python_;
  std::unique_ptr<ChildProcess> process_;
};

// Runs the file, and checks that the program's Python source behaves as the file does.
// InvalidArgument, starting with "FILE:LINE: " where there is a line: the file cannot be kept.
// Unavailable: the interpreter or its PyTorch does not work.
absl::StatusOr<ImportedProgram> ImportProgram(const ImportRequest& request);

}  // namespace lockstep
