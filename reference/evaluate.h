#pragma once

#include <atomic>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

// Runs every call of a program that passed CheckProgram, and gives what a right target must show.
// Deterministic, and safe to call from several threads.
//
// InvalidArgument: the program is invalid. ResourceExhausted: it is past a limit (see budget.h).
// Both name the call, the op and the cause, and start with "LINE: " if the op has a line.
// Unimplemented: it has an opaque op. Cancelled: `cancel` was set.
absl::StatusOr<Observation> Evaluate(const Program& program,
                                     const std::atomic<bool>* cancel = nullptr);

bool ReferenceImplements(absl::string_view op_name);

}  // namespace lockstep
