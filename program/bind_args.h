#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/arg.h"

namespace lockstep {

// Matches arguments as written (by position, or by `keyword`) to the parameters of the op: the
// result has one for each, with defaults filled in and single items wrapped where a list is due.
absl::StatusOr<std::vector<Arg>> BindArgs(const std::string& op_name, std::vector<Arg> written);

}  // namespace lockstep
