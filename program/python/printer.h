#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "program/program.h"

namespace lockstep {

// A checked program as a PyTorch script, in the form that `lockstep import` reads. It defines `f`,
// a function or (with parameters or buffers) a module; `calls()`, which yields the arguments of
// each call and first loads that call's state into `f`; and `OPTIONS`, for torch.compile.
// InvalidArgument if the program has an opaque op or a config entry that is not allowed.
absl::StatusOr<std::string> PythonSource(const Program& program);

}  // namespace lockstep
