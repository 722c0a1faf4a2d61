#pragma once

#include <optional>
#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep::cuda {

// PyTorch's advanced indices, from the first dimension on. None leaves a dimension whole, and a
// mask covers as many dimensions as it has.
using TensorIndices = std::vector<std::optional<Expr>>;

constexpr bool IsMaskType(DType dtype) { return dtype == DType::kBool || dtype == DType::kUInt8; }

// x[indices]. A mask ends the segment.
Expr Index(Expr x, const TensorIndices& indices);
// `x` after x[indices] = values, or += with `accumulate`.
Expr IndexPut(Expr x, const TensorIndices& indices, Expr values, bool accumulate);

}  // namespace lockstep::cuda
