#pragma once

#include <optional>
#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

// Both modes append ordinary primitives to the trace, so they nest with each other and with vmap.
namespace lockstep::cuda {

// A tangent or cotangent for `value`, of its type.
struct Seed {
  Expr value;
  Expr derivative;
};

// A copy of `value` to differentiate with respect to: other uses of `value` do not count.
Expr NewLeaf(Expr value);

// The gradient of each leaf; none for a leaf that no seed depends on. See kForwardPass for `pass`.
std::vector<std::optional<Expr>> Gradients(Trace& trace, int pass, const std::vector<Expr>& leaves,
                                           const std::vector<Seed>& cotangents);

// The tangent of each output; none for an output that depends on no seed.
std::vector<std::optional<Expr>> Tangents(Trace& trace, const std::vector<Seed>& tangents,
                                          const std::vector<Expr>& outputs);

}  // namespace lockstep::cuda
