#pragma once

#include <cstdint>
#include <initializer_list>

#include "reference/op_call.h"

// What PyTorch's fused kernels demand of their arguments, and how they differ inside transforms.
namespace lockstep::reference {

// Fails unless all floating-point tensors among the arguments have `dtype`.
absl::Status CheckOneFloatDType(const OpCall& call, DType dtype);

// For a kernel that has neither a forward-mode nor a second derivative.
absl::Status CheckFirstOrderReverse(const OpCall& call);

// The dtype of a fused kernel's steps. Inside a transform, PyTorch may run it as separate ops,
// which each round.
DType StepDType(const OpCall& call, DType dtype);

// Charges for the product of `counts` multiplications.
absl::Status ChargeProduct(const OpCall& call, std::initializer_list<int64_t> counts);

}  // namespace lockstep::reference
