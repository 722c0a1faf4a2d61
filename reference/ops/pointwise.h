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

Array Map(Array array, DType result_dtype, const std::function<Element(const Element&)>& function);
// The arrays have one shape.
Array Map(const Array& a, const Array& b, DType result_dtype,
          const std::function<Element(const Element&, const Element&)>& function);

}  // namespace lockstep::reference
