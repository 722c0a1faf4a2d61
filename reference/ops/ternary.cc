#include <algorithm>

#include "reference/numeric/arithmetic.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;
using Function = std::function<Element(const Element&, const Element&, const Element&)>;

absl::Status Choose(OpCall& call, Array mask, Array yes, Array no) {
  if (mask.dtype != DType::kBool) return Invalid("the mask must be bool");
  ASSIGN_OR_RETURN(Shape sizes, BroadcastShapes(yes.sizes, no.sizes));
  ASSIGN_OR_RETURN(sizes, BroadcastShapes(sizes, mask.sizes));
  for (Array* array : {&mask, &yes, &no}) {
    ASSIGN_OR_RETURN(*array, Broadcast(std::move(*array), sizes));
  }
  for (int64_t i = 0; i < yes.count(); ++i) {
    yes.elements[i] = Where(IsNonzero(mask.elements[i]), yes.elements[i], no.elements[i]);
  }
  return call.Return(std::move(yes));
}

absl::StatusOr<Array> StoredAs(const OpCall& call, const Value& value, DType dtype) {
  if (value.is_number()) RETURN_IF_ERROR(NumberAs(value.number, dtype).status());
  return Convert(call.Read(value), dtype);
}

absl::Status WhereOp(OpCall& call) {
  ASSIGN_OR_RETURN(const DType dtype, ResultType({&call.Arg("input"), &call.Arg("other")}));
  ASSIGN_OR_RETURN(Array yes, StoredAs(call, call.Arg("input"), dtype));
  ASSIGN_OR_RETURN(Array no, StoredAs(call, call.Arg("other"), dtype));
  return Choose(call, call.Read("condition"), std::move(yes), std::move(no));
}

absl::Status MaskedFill(OpCall& call) {
  const Array value = call.Read("value");
  if (value.rank() != 0) return Invalid("`value` must be a number or a 0-d tensor");
  ASSIGN_OR_RETURN(const Element filler, NumberAs(value.elements.front(), call.self().dtype));
  return Choose(call, call.Read("mask"), {filler.dtype, {}, {filler}}, call.Read("input"));
}

absl::StatusOr<Array> Apply(OpCall& call, DType dtype, const Function& function) {
  const Values& args = call.args();
  ASSIGN_OR_RETURN(std::vector<Array> x,
                   BroadcastOperands(call, {&args[0], &args[1], &args[2]}, dtype));
  for (int64_t i = 0; i < x[0].count(); ++i) {
    x[0].elements[i] = function(x[0].elements[i], x[1].elements[i], x[2].elements[i]);
  }
  return std::move(x[0]);
}

Element Lerp(const Element& start, const Element& end, const Element& weight) {
  const Element a = Detached(start);
  const Element b = Detached(end);
  const Element w = Detached(weight);
  // Kernels work from whichever end is nearer.
  const Element value = Hull(a + w * (b - a), b - (b - a) * (1 - w));
  const Partial partial = [](const Element& g, const Site& at) {
    if (at.operand == 2) return g * (at.b - at.a);
    return g * (at.operand == 0 ? 1 - at.c : at.c);
  };
  return WithFormula(value, partial, {start, end, weight});
}

absl::Status LerpOp(OpCall& call) {
  for (const Tensor* tensor : call.tensors()) {
    if (tensor->dtype != call.self().dtype) return Invalid("the tensors must have one dtype");
  }
  return call.Return(Apply(call, call.self().dtype, Lerp));
}

// Where the first step of `result` happens to be exact, another order of steps rounds more often.
Element OrInOrder(const Element& result, const Element& one, const Element& another) {
  if (!result.finite()) return result;
  return Widened(result, std::max({result.radius, one.radius, another.radius}) - result.radius);
}

Element Product(const Element& a, const Element& b, const Element& c) {
  return OrInOrder(a * b * c, a * c * b, b * c * a);
}

// The derivative scales the other factor first, which may overflow even under a zero cotangent.
Element ScaledProduct(const Element& a, const Element& b, const Element& scale) {
  const Partial partial = [](const Element& g, const Site& at) {
    return Product(at.operand == 0 ? at.b : at.a, at.c, g);
  };
  return WithFormula(Product(scale, Detached(a), Detached(b)), partial, {a, b}, {scale});
}

Element ScaledQuotient(const Element& a, const Element& b, const Element& scale) {
  const Partial partial = [](const Element& g, const Site& at) {
    if (at.operand == 1) return -g * (at.c * at.a / (at.b * at.b));
    return OrInOrder(g * (at.c / at.b), g * at.c / at.b, g / at.b * at.c);
  };
  const Element x = Detached(a);
  const Element y = Detached(b);
  return WithFormula(OrInOrder(scale * x / y, scale * (x / y), scale / y * x), partial, {a, b},
                     {scale});
}

absl::Status AddCombined(OpCall& call, bool divides) {
  const Values& args = call.args();
  ASSIGN_OR_RETURN(const DType dtype, ResultType({&args[0], &args[1], &args[2]}));
  if (divides && !IsFloating(args[1].tensor.dtype) && !IsFloating(args[2].tensor.dtype)) {
    return Invalid("it does not divide integers");
  }
  ASSIGN_OR_RETURN(const Element scale, Coefficient(call.Number("value"), dtype));
  ASSIGN_OR_RETURN(Array result,
                   Apply(call, dtype, [&](const Element& base, const Element& a, const Element& b) {
                     return base + (divides ? ScaledQuotient : ScaledProduct)(a, b, scale);
                   }));
  return call.Return(
      WithUnpromotedDerivative(call, std::move(result), [](int64_t) { return 3; }, scale.value));
}

constexpr OpEntry kOps[] = {
    {"where", WhereOp, kSavesIndices, kAgreed},
    {"masked_fill", MaskedFill, kSavesIndices},
    {"lerp", LerpOp, kSavesInputs, kPointwise},
    {"addcmul", [](OpCall& call) { return AddCombined(call, /*divides=*/false); }, kSavesInputs,
     kPointwise},
    {"addcdiv", [](OpCall& call) { return AddCombined(call, /*divides=*/true); }, kSavesInputs,
     kPointwise},
};

}  // namespace

OpTable TernaryOps() { return kOps; }

}  // namespace lockstep::reference
