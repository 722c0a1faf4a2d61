#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiled/torch/stage.h"
#include "program/python/printer.h"

// Respells a script as a person would write it, where nothing is lost by that.
namespace lockstep {

// The one call of a script.
struct PlainCall {
  std::vector<std::string> definitions;  // Statements.
  std::vector<std::string> arguments;

  // An expression of `args[i]`, with the arguments' own names.
  std::string Respelt(const std::string& expression) const;
};

// Takes `calls()` out of the script, if it yields once and the stage does not need it.
std::optional<PlainCall> TakeOnlyCall(PythonScript& script, const Stage& stage);

// Moves OPTIONS into the stage's call of torch.compile, if nothing else reads them.
void InlineOptions(PythonScript& script, Stage& stage);

}  // namespace lockstep
