#pragma once

#include <string>

#include "compiled/torch/torch_target.h"

namespace lockstep::testing {

// The pinned PyTorch that `./run test` installs.
inline constexpr char kPython[] = ".deps/torch/bin/python";

// One worker for all tests of a mode, since starting it takes seconds.
Target& SharedTorchTarget(const std::string& mode);

}  // namespace lockstep::testing
