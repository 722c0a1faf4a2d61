#pragma once

#include <optional>
#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep::cuda {

class Batching;

// One call of a custom op. The transforms ask it for its rules and never look into the body.
struct CustomCall {
  // None stands for a gradient or tangent that is absent.
  using Derivatives = std::vector<std::optional<Expr>>;

  virtual ~CustomCall() = default;

  // One cotangent an output; gives one gradient an input.
  virtual Derivatives Backward(const Derivatives& cotangents) const = 0;
  // One tangent an input; gives one tangent an output.
  virtual Derivatives Forward(const Derivatives& tangents) const = 0;
  // The outputs for the whole batch, with the batch in front.
  virtual std::vector<Expr> Batch(Batching& batching) const = 0;

  std::vector<Expr> inputs;
  std::vector<Expr> outputs;  // Consecutive nodes.
};

}  // namespace lockstep::cuda
