#include "reference/tensor/promotion.h"

#include <algorithm>
#include <array>
#include <optional>

#include "program/status.h"
#include "reference/numeric/arithmetic.h"

namespace lockstep::reference {
namespace {

int Category(DType dtype) { return IsFloating(dtype) ? 2 : IsInteger(dtype); }

}  // namespace

absl::StatusOr<DType> PromoteTypes(DType a, DType b) {
  const auto [lower, higher] = std::minmax(a, b);
  if (lower == DType::kFloat16 && higher == DType::kBFloat16) return DType::kFloat32;
  if (lower == DType::kUInt8 && higher == DType::kInt8) {
    return Invalid("uint8 with int8 gives int16, which programs cannot hold");
  }
  return higher;
}

absl::StatusOr<DType> ResultType(const std::vector<const Value*>& operands) {
  // Tensors with dimensions, 0-d tensors, Python numbers: a later group counts only if it is of a
  // higher category.
  std::array<std::optional<DType>, 3> groups;
  for (const Value* operand : operands) {
    if (operand->is_none()) continue;
    DType dtype = operand->is_number() ? operand->number.dtype : operand->tensor.dtype;
    if (operand->is_number() && IsFloating(dtype)) dtype = DType::kFloat32;
    std::optional<DType>& group = groups[operand->is_number() ? 2 : operand->tensor.rank() == 0];
    ASSIGN_OR_RETURN(group, PromoteTypes(group.value_or(dtype), dtype));
  }
  std::optional<DType> result;
  for (const std::optional<DType>& group : groups) {
    if (group && (!result || Category(*group) > Category(*result))) result = group;
  }
  return *result;
}

bool CanCast(DType from, DType to) { return Category(from) <= Category(to); }

absl::StatusOr<Element> NumberAs(const Element& number, DType dtype) {
  const Element element = Cast(number, dtype);
  bool fits = !element.unbounded();
  if (IsFloating(dtype)) {
    fits = fits || number.magnitude() <= FormatOf(dtype).max;
  } else if (IsInteger(dtype) && dtype != DType::kInt64) {
    fits = fits && number.low() >= MinInteger(dtype) && number.high() <= MaxInteger(dtype);
  }
  if (!fits) return Invalid("the number ", number.value, " does not fit ", DTypeName(dtype));
  return element;
}

}  // namespace lockstep::reference
