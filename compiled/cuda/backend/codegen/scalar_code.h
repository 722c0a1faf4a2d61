#pragma once

#include <string>

#include "compiled/cuda/backend/graph/function.h"

// CUDA C++ for single elements. Operands are names of variables. Half types and bool are held as
// plain unsigned integers, so that moving one keeps its bits.
namespace lockstep::cuda::prim {

const char* CudaType(DType dtype);

// The helper functions that the expressions call; goes once before all kernels.
const char* CudaPrelude();

// A unary function ignores `y`.
std::string ApplyCode(Fn fn, DType dtype, const std::string& x, const std::string& y);
std::string ConvertCode(DType from, DType to, const std::string& x);

}  // namespace lockstep::cuda::prim
