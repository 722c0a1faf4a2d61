#pragma once

#include <string>

#include "absl/status/status.h"
#include "program/program.h"

// The pieces of CheckProgram.
namespace lockstep {

absl::Status CheckName(const std::string& name);

// The op's arguments, results and regions against its spec; not the names it uses.
absl::Status CheckOpForm(const Program& program, const Op& op);

absl::Status CheckCalls(const Program& program);

}  // namespace lockstep
