#pragma once

#include <memory>
#include <string>

#include "compiled/target.h"

namespace lockstep {

// Inductor's examples for its patterns and OpInfo's samples, from the PyTorch of this Python. Its
// process starts on first use.
std::unique_ptr<Examples> OpenTorchExamples(const std::string& python);

}  // namespace lockstep
