#pragma once

#include <optional>

#include "reference/op_call.h"

namespace lockstep::reference {

absl::StatusOr<Value> MakeJagged(Machine& machine, const Tensor& values, const Tensor& offsets,
                                 const std::optional<Tensor>& lengths);

// Runs an op that has a jagged argument, by running dense ops on the values or on each row.
absl::Status RunOnJagged(OpCall& call);

}  // namespace lockstep::reference
