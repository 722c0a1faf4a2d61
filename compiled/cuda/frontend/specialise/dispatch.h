#pragma once

#include <string>
#include <vector>

#include "compiled/cuda/frontend/decompose/decomposition.h"
#include "compiled/cuda/frontend/functionalise/memory.h"
#include "compiled/cuda/frontend/specialise/value.h"

namespace lockstep::cuda {

// Traces an op that has no regions. Arguments left off the end take their defaults.
Values ApplyOp(Memory& memory, const std::string& op, Values arguments);
bool CanApply(const OpSpec& spec);

// An op that needs more than the elements of its tensors: a view, a write, or a Python number.
struct Handler {
  const char* op;
  Values (*apply)(const OpArgs& args);
};

using Handlers = std::vector<Handler>;

Handlers ViewHandlers();
Handlers WriteHandlers();
Handlers ScalarHandlers();
Handlers JaggedHandlers();

// The first argument.
View InputView(const OpArgs& args);

}  // namespace lockstep::cuda
