#pragma once

#include "compiled/cuda/backend/graph/graph.h"

namespace lockstep::cuda::prim {

// Leaves fewer cases for the later passes. Afterwards:
//   - the only views are reshapes and strided reads;
//   - every write is a strided write whose layout has a NestingOrder;
//   - reductions, scans and sorts run along dimension 1 of a matrix;
//   - matrix products are of floats, with one batch dimension;
//   - no operand is empty.
absl::StatusOr<Graph> Lower(const Graph& graph);

}  // namespace lockstep::cuda::prim
