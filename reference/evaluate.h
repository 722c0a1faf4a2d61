#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

// Runs every call of a program that passed CheckProgram, and gives what a right target must show.
// Deterministic, and safe to call from several threads.
//
// InvalidArgument: the program is invalid or past a limit. The message names the call, the op and
// the cause, and starts with "LINE: " if the op has a line. Unimplemented: it has an opaque op.
absl::StatusOr<Observation> Evaluate(const Program& program);

bool ReferenceImplements(absl::string_view op_name);

}  // namespace lockstep
