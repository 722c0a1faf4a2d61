#pragma once

#include <functional>
#include <vector>

#include "reference/op_call.h"

namespace lockstep::reference {

// Whether a Python int that does not fit the dtype wraps around. Where PyTorch's kernels differ on
// this, it is refused.
enum class Overflow : uint8_t { kRefuse, kWrap };

// The operands, converted to `dtype` and broadcast together.
absl::StatusOr<std::vector<Array>> BroadcastOperands(const OpCall& call,
                                                     const std::vector<const Value*>& operands,
                                                     DType dtype,
                                                     Overflow overflow = Overflow::kRefuse);

// A SCALAR parameter such as `alpha`, which takes no part in promotion, in the dtype of the op.
absl::StatusOr<Element> Coefficient(const Element& number, DType dtype);

// For an op whose derivative formulas work on an operand before it is promoted, as in `x * x` for
// `atan2`: widens the gradients by so many roundings in the narrowest operand's dtype. `scale` is a
// number that the formulas multiply operands by.
absl::StatusOr<Array> WithUnpromotedDerivative(const OpCall& call, Array result,
                                               const std::function<double(int64_t)>& roundings,
                                               double scale = 1);

Array Map(Array array, DType result_dtype, const std::function<Element(const Element&)>& function);
// The arrays have one shape.
Array Map(const Array& a, const Array& b, DType result_dtype,
          const std::function<Element(const Element&, const Element&)>& function);

}  // namespace lockstep::reference
