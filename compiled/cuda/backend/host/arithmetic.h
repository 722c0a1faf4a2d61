#pragma once

#include "compiled/cuda/backend/graph/function.h"
#include "compiled/cuda/backend/graph/host_tensor.h"

namespace lockstep::cuda::prim {

// One element of a pointwise op on operands of `dtype`. A unary function ignores `y`.
Bits Apply(Fn fn, DType dtype, Bits x, Bits y);

}  // namespace lockstep::cuda::prim
