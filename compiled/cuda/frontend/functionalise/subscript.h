#pragma once

#include "compiled/cuda/frontend/decompose/indexing.h"
#include "compiled/cuda/frontend/specialise/value.h"

namespace lockstep::cuda {

// x[indices] in PyTorch's two steps: a view for the ints, slices and Nones, then the tensors.
struct Subscript {
  View view;
  TensorIndices tensors;  // Empty if the view is all there is to it.
};

Subscript ApplySubscript(Memory& memory, const View& x, const Value& indices);

}  // namespace lockstep::cuda
