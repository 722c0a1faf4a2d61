#include "compiled/cuda/frontend/decompose/promotion.h"

#include <algorithm>
#include <array>
#include <optional>

namespace lockstep::cuda {
namespace {

int Category(DType dtype) { return IsFloating(dtype) ? 2 : IsInteger(dtype) ? 1 : 0; }

// The enumerators rise with width, but for two pairs of which neither holds the other.
DType Join(Trace& trace, DType a, DType b) {
  if (a != b && IsHalf(a) && IsHalf(b)) return DType::kFloat32;
  if (std::min(a, b) == DType::kUInt8 && std::max(a, b) == DType::kInt8) {
    trace.Reject(Invalid("uint8 and int8 promote to int16, which programs do not have"));
  }
  return std::max(a, b);
}

DType NumberType(const Value& number) {
  if (number.is(Arg::Kind::kFloat)) return kDefaultFloat;
  return number.is(Arg::Kind::kInt) ? DType::kInt64 : DType::kBool;
}

}  // namespace

// Tensors with dimensions come before those without, and those before numbers. A later group
// counts only if it is of a higher category.
DType ResultType(Trace& trace, const std::vector<const Value*>& operands) {
  std::array<std::optional<DType>, 3> groups;
  for (const Value* operand : operands) {
    if (!operand->tensor && !operand->is_number()) continue;
    const DType dtype = operand->tensor ? operand->tensor->dtype() : NumberType(*operand);
    std::optional<DType>& group = groups[!operand->tensor ? 2 : operand->tensor->rank() == 0];
    group = Join(trace, group.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& group : groups) {
    if (group && (!result || Category(*group) > Category(*result))) result = group;
  }
  return result.value_or(kDefaultFloat);
}

}  // namespace lockstep::cuda
