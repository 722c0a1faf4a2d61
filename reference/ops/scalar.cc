#include "reference/numeric/division.h"
#include "reference/numeric/functions.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

using Function = Element (*)(const Element&, const Element&);
using Test = Truth (*)(const Element&, const Element&);

absl::Status ReturnNumber(OpCall& call, const Element& number) {
  if (number.unbounded()) return Invalid("the number has no bound");
  return call.ReturnValue(Value::Number(number));
}

absl::Status Size(OpCall& call) {
  if (call.self().rank() == 0) return Invalid("a 0-d tensor has no sizes");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), call.self().rank()));
  return ReturnNumber(call, Integer(call.self().sizes()[dim]));
}

absl::Status CheckLayoutIsFixed(const OpCall& call) {
  const Tensor& tensor = call.self();
  if (tensor.trust != LayoutTrust::kFixed || tensor.batched != 0 || tensor.layout.count() == 0) {
    return Invalid("it needs a layout that an input or a copy fixes");
  }
  return absl::OkStatus();
}

absl::Status Stride(OpCall& call) {
  RETURN_IF_ERROR(CheckLayoutIsFixed(call));
  const Layout& layout = call.self().layout;
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), layout.rank()));
  if (layout.rank() == 0 || layout.sizes[dim] == 1) return Invalid("the stride addresses nothing");
  return ReturnNumber(call, Integer(layout.strides[dim]));
}

absl::Status StorageOffset(OpCall& call) {
  RETURN_IF_ERROR(CheckLayoutIsFixed(call));
  return ReturnNumber(call, Integer(call.self().layout.offset));
}

absl::Status IsContiguous(OpCall& call) {
  RETURN_IF_ERROR(CheckLayoutIsFixed(call));
  return ReturnNumber(call, Integer(call.self().layout.IsContiguous(), DType::kBool));
}

absl::Status Item(OpCall& call) {
  if (call.self().layout.count() != 1) return Invalid("the tensor must have one element");
  if (call.Batched() != 0) return Invalid("the number would vary over a batch");
  Element element = Load(call.self()).front();
  element.tie = 0;
  if (element.dtype == DType::kBool) return ReturnNumber(call, element);
  return ReturnNumber(call,
                      Cast(element, IsFloating(element.dtype) ? DType::kFloat64 : DType::kInt64));
}

// As Python promotes them: a bool counts as an int.
std::pair<Element, Element> Operands(const OpCall& call, bool to_float = false) {
  const Element& a = call.args().front().number;
  const Element& b = call.args().back().number;
  const DType dtype =
      to_float || IsFloating(a.dtype) || IsFloating(b.dtype) ? DType::kFloat64 : DType::kInt64;
  return {Cast(a, dtype), Cast(b, dtype)};
}

template <Function kFunction>
absl::Status Arithmetic(OpCall& call) {
  const auto [a, b] = Operands(call);
  // Python's ints do not wrap around.
  const auto [real_a, real_b] = Operands(call, /*to_float=*/true);
  if (!IsFloating(a.dtype) && kFunction(real_a, real_b).magnitude() >= 0x1p63) {
    return Invalid("the int does not fit 64 bits");
  }
  return ReturnNumber(call, kFunction(a, b));
}

template <Function kFunction, bool kToFloat = false>
absl::Status Division(OpCall& call) {
  const auto [a, b] = Operands(call, kToFloat);
  if (b.may_be_zero()) return Invalid("a number may be divided by zero");
  RETURN_IF_ERROR(CheckDivisible(a, b));
  return ReturnNumber(call, kFunction(a, b));
}

template <Test kTest>
absl::Status Comparison(OpCall& call) {
  const auto [a, b] = Operands(call);
  return ReturnNumber(call, Boolean(kTest(a, b)));
}

template <Function kFunction>
absl::Status Choice(OpCall& call) {
  const Element& a = call.Number("a");
  const Element& b = call.Number("b");
  // Python returns one operand with its own type, where a compiler promotes.
  if (a.dtype != b.dtype || a.dtype == DType::kBool || a.is_nan() || b.is_nan()) {
    return Invalid("the operands must be two ints, or two floats other than NaN");
  }
  return ReturnNumber(call, kFunction(a, b));
}

Element Plus(const Element& a, const Element& b) { return a + b; }
Element Minus(const Element& a, const Element& b) { return a - b; }
Element Times(const Element& a, const Element& b) { return a * b; }
Element Negative(const Element& a, const Element&) { return -a; }
Element Over(const Element& a, const Element& b) { return a / b; }
Element FloorOver(const Element& a, const Element& b) {
  return WholeQuotient(a, b, Rounding::kFloor);
}
Element Modulo(const Element& a, const Element& b) { return Remainder(a, b, Rounding::kFloor); }

constexpr OpEntry kOps[] = {
    {"size", Size},
    {"numel", [](OpCall& call) { return ReturnNumber(call, Integer(call.self().layout.count())); }},
    {"stride", Stride},
    {"storage_offset", StorageOffset},
    {"is_contiguous", IsContiguous},
    {"item", Item},
    {"py_add", Arithmetic<Plus>},
    {"py_sub", Arithmetic<Minus>},
    {"py_mul", Arithmetic<Times>},
    {"py_neg", Arithmetic<Negative>},
    {"py_truediv", Division<Over, true>},
    {"py_floordiv", Division<FloorOver>},
    {"py_mod", Division<Modulo>},
    {"py_eq", Comparison<Equal>},
    {"py_ne", Comparison<Unequal>},
    {"py_lt", Comparison<Less>},
    {"py_le", Comparison<LessEqual>},
    {"py_gt", Comparison<Greater>},
    {"py_ge", Comparison<GreaterEqual>},
    {"py_min", Choice<Minimum>},
    {"py_max", Choice<Maximum>},
};

}  // namespace

OpTable ScalarOps() { return kOps; }

}  // namespace lockstep::reference
