#pragma once

#include "absl/status/status.h"
#include "program/program.h"

namespace lockstep {

// Everything that can be told without running: names, scopes, argument forms, region signatures,
// views inside their storages, and the limits. Shapes and dtypes are for the reference to judge.
// A message starts with "LINE: " when the op at fault has a line.
absl::Status CheckProgram(const Program& program);

}  // namespace lockstep
