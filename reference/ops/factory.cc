#include <algorithm>

#include "program/limits.h"
#include "reference/numeric/functions.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

// The dtype that a Python number gives a tensor.
DType NaturalDType(const Element& number) {
  return IsFloating(number.dtype) ? DType::kFloat32 : number.dtype;
}

absl::Status Full(OpCall& call, const Shape& sizes, const Element& number, DType otherwise) {
  ASSIGN_OR_RETURN(const Element element, NumberAs(number, call.DTypeOr(otherwise)));
  return call.Return(Filled(sizes, element));
}

template <int kValue>
absl::Status FullOf(OpCall& call) {
  return Full(call, call.Ints("size"), Integer(kValue), DType::kFloat32);
}

absl::Status Like(OpCall& call, const Element& number) {
  return Full(call, call.self().sizes(), number, call.self().dtype);
}

absl::Status Arange(OpCall& call) {
  const Element bounds[] = {call.Number("start"), call.Number("end"), call.Number("step")};
  const auto& [start, end, step] = bounds;
  bool all_ints = true;
  for (const Element& bound : bounds) {
    if (bound.dtype == DType::kBool || !(bound.magnitude() < 0x1p52))
      return Invalid("a bound is out of range");
    all_ints = all_ints && bound.dtype == DType::kInt64;
  }
  const DType dtype = call.DTypeOr(all_ints ? DType::kInt64 : DType::kFloat32);
  if (dtype == DType::kBool || (!IsFloating(dtype) && !all_ints))
    return Invalid("the bounds do not suit the dtype");
  const double steps = (end.value - start.value) / step.value;
  if (step.is(0) || !(steps >= 0 && steps < 0x1p62))
    return Invalid("the step does not lead to the end");
  RETURN_IF_ERROR(CheckSizes({static_cast<int64_t>(std::ceil(steps))}));
  const auto wide = [](const Element& x) { return Cast(x, DType::kFloat64); };
  const bool all_exact = start.exact() && end.exact() && step.exact();
  if (!all_exact && !Ceil((wide(end) - wide(start)) / wide(step)).exact()) {
    return Invalid("rounding could change the length");
  }
  const auto count = static_cast<int64_t>(std::ceil(steps));
  RETURN_IF_ERROR(NumberAs(start, dtype).status());
  RETURN_IF_ERROR(NumberAs(end, dtype).status());
  const DType compute = IsFloating(dtype) ? OpMath(dtype) : DType::kInt64;
  // Vector code rounds the first element of each vector, and steps on from there.
  const Element first = Cast(Cast(start, dtype), compute);
  const Element stride = Cast(step, compute);
  const Element last = first + stride * Cast(Integer(count), compute);
  const bool is_exact = Cast(last, dtype).exact() && Cast(last - stride, dtype).exact() &&
                        Cast(first + stride, dtype).exact();
  const double slack =
      is_exact || !IsFloating(dtype)
          ? 0
          : FormatOf(dtype).roundoff * std::max(first.magnitude(), last.magnitude());
  return call.Return(Tabulate(dtype, {count}, [&](const Shape& index) {
    return Widened(Cast(first + stride * Cast(Integer(index[0]), compute), dtype), slack);
  }));
}

absl::Status Eye(OpCall& call) {
  const DType dtype = call.DTypeOr(DType::kFloat32);
  return call.Return(Tabulate(dtype, {call.Int("n"), call.Int("m")}, [&](const Shape& index) {
    return Constant(index[0] == index[1], dtype);
  }));
}

absl::Status Flatten(const Value& data, const Shape& sizes, size_t dim, Elements& numbers) {
  if (dim == sizes.size() && data.is_number()) {
    numbers.push_back(data.number);
    return absl::OkStatus();
  }
  if (dim == sizes.size() || !data.is_list() || data.items.size() != sizes[dim]) {
    return Invalid("`data` must be a number, or nested lists of equal lengths");
  }
  for (const Value& item : data.items) RETURN_IF_ERROR(Flatten(item, sizes, dim + 1, numbers));
  return absl::OkStatus();
}

absl::Status Literal(OpCall& call) {
  Array array;
  for (const Value* level = &call.Arg("data"); level != nullptr && level->is_list();) {
    array.sizes.push_back(level->items.size());
    level = level->items.empty() ? nullptr : &level->items.front();
  }
  RETURN_IF_ERROR(Flatten(call.Arg("data"), array.sizes, 0, array.elements));
  DType natural = array.elements.empty() ? DType::kFloat32 : DType::kBool;
  for (const Element& number : array.elements) natural = std::max(natural, NaturalDType(number));
  array.dtype = call.DTypeOr(natural);
  for (Element& element : array.elements) {
    ASSIGN_OR_RETURN(element, NumberAs(element, array.dtype));
  }
  return call.Return(std::move(array));
}

constexpr OpEntry kOps[] = {
    {"zeros", FullOf<0>, kConstant, kFactory},
    {"ones", FullOf<1>, kConstant, kFactory},
    {"full",
     [](OpCall& call) {
       const Element& number = call.Number("fill_value");
       return Full(call, call.Ints("size"), number, NaturalDType(number));
     },
     kConstant, kFactory},
    {"scalar_tensor",
     [](OpCall& call) { return Full(call, {}, call.Number("s"), DType::kFloat32); }, kConstant,
     kFactory},
    {"arange", Arange, kConstant, kFactory},
    {"eye", Eye, kConstant, kFactory},
    {"tensor", Literal, kConstant, kFactory},
    {"zeros_like", [](OpCall& call) { return Like(call, Integer(0)); }, kConstant, kPreserved},
    {"ones_like", [](OpCall& call) { return Like(call, Integer(1)); }, kConstant, kPreserved},
    {"full_like", [](OpCall& call) { return Like(call, call.Number("fill_value")); }, kConstant,
     kPreserved},
};

}  // namespace

OpTable FactoryOps() { return kOps; }

}  // namespace lockstep::reference
