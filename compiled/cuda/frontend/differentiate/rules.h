#pragma once

#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep::cuda {

// A primitive to differentiate.
struct Primal {
  prim::Node node;
  std::vector<Expr> x;  // The operands.
  Expr y;               // The result.
};

// Both maps are linear in their last argument, and each is the transpose of the other.
struct DerivativeRule {
  // What a tangent of operand `wrt` adds to the tangent of the result.
  Expr (*forward)(const Primal& p, int wrt, Expr tangent);
  // What a cotangent of the result adds to the cotangent of operand `wrt`.
  Expr (*reverse)(const Primal& p, int wrt, Expr cotangent);
};

DerivativeRule RuleFor(const prim::Node& node);

// Zeros, for functions that are constant between their jumps. PyTorch gives those a gradient too.
Expr ZeroPartial(const PartialArgs& p);
Partial PartialOf(Fn fn);

}  // namespace lockstep::cuda
