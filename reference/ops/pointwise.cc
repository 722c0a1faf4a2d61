#include "reference/ops/pointwise.h"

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
