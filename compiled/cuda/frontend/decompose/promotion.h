#pragma once

#include <vector>

#include "compiled/cuda/frontend/specialise/value.h"

namespace lockstep::cuda {

inline constexpr DType kDefaultFloat = DType::kFloat32;

// For functions that give floats whatever they take.
constexpr DType AsFloating(DType dtype) { return IsFloating(dtype) ? dtype : kDefaultFloat; }

// torch.result_type of tensors and numbers. Anything else takes no part.
DType ResultType(Trace& trace, const std::vector<const Value*>& operands);

}  // namespace lockstep::cuda
