#pragma once

#include <functional>
#include <vector>

#include "reference/autograd/tape.h"
#include "reference/op_call.h"

namespace lockstep::reference {

struct Reduction {
  std::vector<Elements> lanes;  // One for each element of the result.
  Shape sizes;                  // Of the result.
  int64_t lane_length = 1;

  Array Apply(DType dtype, const std::function<Element(const Elements&)>& reduce) const;
};

// Over the parameters `dim` (an int, a list, or None for all) and `keepdim`, where the op has them.
absl::StatusOr<Reduction> PlanReduction(const OpCall& call, const Array& input);

// Accumulated and divided in OpMath(dtype).
Element Mean(const Elements& terms, DType dtype);
// Without a derivative: the factors in any order, each step rounding to `dtype`.
Element ProductValue(ElementSpan factors, DType dtype);
// Each step may round to the dtype.
Element LogSumExp(const Elements& terms, DType dtype);
// Of floats. The derivatives are PyTorch's, on the rounded results.
Elements Softmax(const Elements& lane);
Elements LogSoftmax(const Elements& lane);

// Gives the result of a reduction the derivative `pull`: (lane, result, cotangent) → gradients.
using LanePull = std::function<Elements(const Elements& lane, const Element& y, const Element& g)>;
Element WithLanePull(const Element& result, const Elements& lane, LanePull pull);

}  // namespace lockstep::reference
