#include "reference/ops/pointwise.h"

#include <algorithm>
#include <utility>

#include "reference/tensor/promotion.h"

namespace lockstep::reference {

absl::StatusOr<std::vector<Array>> BroadcastOperands(const OpCall& call,
                                                     const std::vector<const Value*>& operands,
                                                     DType dtype, Overflow overflow) {
  Shape sizes;
  for (const Value* operand : operands) {
    if (operand->is_tensor()) {
      ASSIGN_OR_RETURN(sizes, BroadcastShapes(sizes, operand->tensor.sizes()));
    } else if (IsInteger(dtype) && overflow == Overflow::kRefuse) {
      RETURN_IF_ERROR(NumberAs(operand->number, dtype).status());
    }
  }
  std::vector<Array> arrays;
  for (const Value* operand : operands) {
    ASSIGN_OR_RETURN(Array converted, Convert(call.Read(*operand), dtype));
    ASSIGN_OR_RETURN(arrays.emplace_back(), Broadcast(std::move(converted), sizes));
  }
  return arrays;
}

absl::StatusOr<Element> Coefficient(const Element& number, DType dtype) {
  const bool is_foreign_bool = number.dtype == DType::kBool && dtype != DType::kBool;
  if (is_foreign_bool || (IsFloating(number.dtype) && !IsFloating(dtype))) {
    return Invalid("a ", DTypeName(number.dtype), " coefficient does not suit ", DTypeName(dtype));
  }
  return NumberAs(number, dtype);
}

absl::StatusOr<Array> WithUnpromotedDerivative(const OpCall& call, Array result,
                                               const std::function<double(int64_t)>& roundings,
                                               double scale) {
  if (TapeOf(result.elements) == nullptr) return result;
  std::vector<double> errors(result.count());
  for (const Tensor* operand : call.tensors()) {
    if (operand->dtype == result.dtype) continue;
    const FloatFormat& format = FormatOf(FloatResult(operand->dtype));
    const double largest = IsInteger(operand->dtype) ? MaxInteger(operand->dtype) : format.max;
    ASSIGN_OR_RETURN(const Array own,
                     Broadcast({operand->dtype, operand->sizes(), Load(*operand)}, result.sizes));
    for (int64_t i = 0; i < result.count(); ++i) {
      const double size = own.elements[i].magnitude();
      const double most = std::max({size, std::abs(scale), size == 0 ? 0 : 1 / size});
      const double underflow = size == 0 ? 0 : format.underflow * most * most;
      const bool overflows = !((IsInteger(operand->dtype) ? size * std::max(size, std::abs(scale))
                                                          : most * most) <= largest);
      errors[i] += overflows ? kInfinity : roundings(i) * format.roundoff + underflow;
    }
  }
  for (int64_t i = 0; i < result.count(); ++i) {
    if (errors[i] == 0) continue;
    Element& y = result.elements[i];
    const Element slope = Widened(Exact(1, y.dtype), errors[i]);
    y = WithWeights(y, {&y, 1}, {&slope, 1});
  }
  return result;
}

Array Map(Array array, DType result_dtype, const std::function<Element(const Element&)>& function) {
  for (Element& element : array.elements) element = function(element);
  array.dtype = result_dtype;
  return array;
}

Array Map(const Array& a, const Array& b, DType result_dtype,
          const std::function<Element(const Element&, const Element&)>& function) {
  Array result{result_dtype, a.sizes};
  result.elements.reserve(a.count());
  for (int64_t i = 0; i < a.count(); ++i) {
    result.elements.push_back(function(a.elements[i], b.elements[i]));
  }
  return result;
}

}  // namespace lockstep::reference
