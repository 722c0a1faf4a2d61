#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/torch/stage.h"
#include "program/python/printer.h"
#include "program/python/syntax.h"

// The source that runs a program through a stage. The worker's script and the reproducer are
// both made of these pieces.
namespace lockstep {

// The program, with the imports and helpers that the stage needs.
absl::StatusOr<PythonScript> StageScript(const Program& program, const Stage& stage,
                                         const std::string& device);

// Appends a function of script_helpers.py.
void AddHelper(const std::string& name, PythonScript& script);

// The statements that define `compiled`.
void PrintBuild(const Program& program, const Stage& stage, python::Code& code);

// The backward pass from `outputs`; `pattern` is an expression for the call's cotangent pattern.
void PrintBackward(const Stage& stage, const std::string& pattern, python::Code& code);
// The first `length` entries of the call's pattern, as a list.
std::string CotangentList(const Call& call, size_t length = std::string::npos);

// An expression for a tensor in the call's storage `index`, given one for each input. Empty if no
// input lives there.
std::string TensorInStorage(const Call& call, size_t index, const std::vector<std::string>& inputs);

// What the worker's program_runner.py runs.
absl::StatusOr<std::string> WorkerScript(const Program& program, const Stage& stage,
                                         const std::string& device);

}  // namespace lockstep
