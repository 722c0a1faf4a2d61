#pragma once

#include "reference/machine.h"

namespace lockstep::reference {

// What `addmm` adds to the product: alpha * (a @ b) + addend. A kernel may start its accumulator
// from the addend, or round the product first.
struct Addend {
  Array values;  // Broadcast to the product's shape.
  Element alpha;
};

// `matmul`, with its rules for vectors and batches.
absl::StatusOr<Array> MatMul(Machine& machine, Array a, Array b, const Addend* addend = nullptr);

}  // namespace lockstep::reference
