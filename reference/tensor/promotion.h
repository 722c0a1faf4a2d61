#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "reference/tensor/value.h"

namespace lockstep::reference {

// Fails for uint8 with int8, which gives int16.
absl::StatusOr<DType> PromoteTypes(DType a, DType b);

// PyTorch's result_type of tensors and Python numbers; None is skipped.
absl::StatusOr<DType> ResultType(const std::vector<const Value*>& operands);

// The dtype of a float function's result.
constexpr DType FloatResult(DType dtype) { return IsFloating(dtype) ? dtype : DType::kFloat32; }
// The dtype of a sum or a product.
constexpr DType AccumulatedResult(DType dtype) { return IsFloating(dtype) ? dtype : DType::kInt64; }

// Whether an op that works in place may store such a result.
bool CanCast(DType from, DType to);

// A Python number as an element to store; fails where PyTorch reports an overflow.
absl::StatusOr<Element> NumberAs(const Element& number, DType dtype);

}  // namespace lockstep::reference
