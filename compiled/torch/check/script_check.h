#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/external/scratch_folder.h"
#include "compiled/registry.h"
#include "program/finding.h"

// Runs a user's Python file as it stands, under python/lockstep/check/. It is not a worker: it has
// the user's terminal, environment, threads and memory.
namespace lockstep {

// Whether the target can stand in for a script's own `torch.compile`.
bool TakesScripts(const std::string& target);
// Whether it can be given a file's `f` and `calls`, with no transcription.
bool TakesCaseFiles(const std::string& target);

struct ScriptRequest {
  std::string path;
  std::vector<std::string> arguments;
  TargetChoice target;   // With an empty name or device, the file's own.
  bool is_case = false;  // Calls `entry` with what `calls` gives, in place of running the file.
  std::string entry = "f";
  std::string calls = "calls";
  std::optional<int64_t> max_calls;
  bool strict = false;
  bool transcribes = false;
};

// As Finding in python/lockstep/check/results.py.
struct ScriptFinding {
  Symptom symptom;  // Its error is not normalised.
  std::string function;
  int call = 1;
  std::string message;
  std::string module;
  std::string op;
  std::string source;
  std::string culprit;
  std::string culprit_source;
  std::string workaround;
  std::string trace;
  std::string program;  // The file of its transcription, if there is one.
  std::vector<std::string> notes;
};

// Of all the script's processes.
struct ScriptOutcome {
  Setup setup;
  int64_t calls = 0;
  int64_t compared_calls = 0;
  int64_t backward_passes = 0;
  ElementCounts values;
  ElementCounts gradients;
  std::vector<ScriptFinding> findings;
  std::vector<std::string> doubts;
  std::vector<std::string> notes;
  std::string failure;  // How the script failed for reasons of its own.
  bool interrupted = false;
  std::shared_ptr<ScratchFolder> folder;  // Holds the transcriptions.
};

// Unavailable: the interpreter, its PyTorch or the machine does not work.
absl::StatusOr<ScriptOutcome> RunScript(const ScriptRequest& request);

}  // namespace lockstep
