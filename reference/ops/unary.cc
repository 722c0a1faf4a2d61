#include "reference/numeric/functions.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;
using Function = Element (*)(const Element&);

absl::Status Apply(OpCall& call, DType dtype, Function function) {
  ASSIGN_OR_RETURN(Array input, Convert(call.Read("input"), dtype));
  return call.Return(Map(std::move(input), dtype, function));
}

template <Function kFunction>
absl::Status SameDType(OpCall& call) {
  return Apply(call, call.self().dtype, kFunction);
}

template <Function kFunction>
absl::Status ToFloat(OpCall& call) {
  return Apply(call, FloatResult(call.self().dtype), kFunction);
}

template <Truth (*kTest)(const Element&)>
absl::Status Predicate(OpCall& call) {
  return call.Return(
      Map(call.Read("input"), DType::kBool, [](const Element& x) { return Boolean(kTest(x)); }));
}

Element Negate(const Element& x) { return -x; }

Element Square(const Element& x) {
  return IsFloating(x.dtype) ? PowScalar(x, Exact(2, x.dtype)) : x * x;
}

Element Frac(const Element& x) { return x - Trunc(x); }

Element BitwiseNot(const Element& x) {
  if (x.dtype == DType::kBool) return Boolean(Not(IsNonzero(x)));
  return x.exact() ? Integer(~x.integer, x.dtype) : Unbounded(x.dtype);
}

Truth IsZero(const Element& x) { return Not(IsNonzero(x)); }

Truth IsInfinite(const Element& x) {
  return IsNan(x) == Truth::kUnsure ? Truth::kUnsure : TruthOf(std::isinf(x.value));
}

Truth IsFinite(const Element& x) { return Not(Or(IsNan(x), IsInfinite(x))); }

// PyTorch's releases disagree on the gradient at the bound itself, so any share of it is right.
Element Bound(const Element& x, const Element& bound, Extreme extreme) {
  const Element both[] = {x, bound};
  return Extremum(both, extreme, TieGradient::kToAny);
}

// Eager wraps a negative bound of uint8 instead.
bool BoundsNothing(const Element& bound, bool is_low, DType dtype) {
  if (!IsInteger(dtype) || !bound.exact()) return false;
  return is_low ? dtype != DType::kUInt8 && bound.integer < MinInteger(dtype)
                : bound.integer > MaxInteger(dtype);
}

absl::Status Clamp(OpCall& call, const Value& low, const Value& high) {
  if (low.is_none() && high.is_none()) return Invalid("it needs `min` or `max`");
  ASSIGN_OR_RETURN(const DType dtype, ResultType({&call.Arg("input"), &low, &high}));
  std::vector<const Value*> operands = {&call.Arg("input")};
  for (const Value* bound : {&low, &high}) {
    if (bound->is_none()) continue;
    if (bound->is_number() && BoundsNothing(bound->number, bound == &low, dtype)) continue;
    operands.push_back(bound);
    if (!bound->is_number()) continue;
    if (bound->number.is_nan()) return Invalid("a bound is NaN");
    RETURN_IF_ERROR(NumberAs(bound->number, dtype).status());
  }
  ASSIGN_OR_RETURN(std::vector<Array> arrays, BroadcastOperands(call, operands, dtype));
  for (size_t i = 1; i < arrays.size(); ++i) {
    const Extreme extreme = operands[i] == &low ? Extreme::kMax : Extreme::kMin;
    arrays[0] = Map(arrays[0], arrays[i], dtype, [&](const Element& x, const Element& bound) {
      return Bound(x, bound, extreme);
    });
  }
  return call.Return(std::move(arrays[0]));
}

absl::Status NanToNum(OpCall& call) {
  const DType dtype = call.self().dtype;
  const auto replacement = [&](const char* name, double otherwise) {
    return call.Has(name) ? Cast(call.Number(name), dtype) : Exact(otherwise, dtype);
  };
  const Element for_nan = replacement("nan", 0);
  const Element for_positive = replacement("posinf", FormatOf(dtype).max);
  const Element for_negative = replacement("neginf", -FormatOf(dtype).max);
  return call.Return(Map(call.Read("input"), dtype, [&](const Element& x) {
    if (x.finite()) return x;
    const Element slope = Between(0, x.unbounded() ? 1 : 0, dtype);
    const Element& for_infinity = x.value > 0 ? for_positive : for_negative;
    const Element& replaced = x.is_nan() ? for_nan : for_infinity;
    return WithWeights(x.unbounded() ? x : replaced, {&x, 1}, {&slope, 1});
  }));
}

constexpr OpEntry kOps[] = {
    {"neg", SameDType<Negate>, kSavesNothing, kPointwise},
    {"abs", SameDType<Abs>, kSavesInputs, kPointwise},
    {"relu", SameDType<Relu>, kSavesResult, kPointwise},
    {"floor", SameDType<Floor>, kSavesNothing, kPointwise},
    {"ceil", SameDType<Ceil>, kSavesNothing, kPointwise},
    {"round", SameDType<RoundToEven>, kSavesNothing, kPointwise},
    {"trunc", SameDType<Trunc>, kSavesNothing, kPointwise},
    {"square", SameDType<Square>, kSavesInputs, kPointwise},
    {"sign", SameDType<Sign>, kSavesNothing, kPointwise},
    {"frac", SameDType<Frac>, kSavesNothing, kPointwise},
    {"bitwise_not", SameDType<BitwiseNot>, kSavesNothing, kPointwise},
    {"exp", ToFloat<Exp>, kSavesResult, kPointwise},
    {"exp2", ToFloat<Exp2>, kSavesResult, kPointwise},
    {"expm1", ToFloat<Expm1>, kSavesResult, kPointwise},
    {"log", ToFloat<Log>, kSavesInputs, kPointwise},
    {"log2", ToFloat<Log2>, kSavesInputs, kPointwise},
    {"log10", ToFloat<Log10>, kSavesInputs, kPointwise},
    {"log1p", ToFloat<Log1p>, kSavesInputs, kPointwise},
    {"sqrt", ToFloat<Sqrt>, kSavesResult, kPointwise},
    {"rsqrt", ToFloat<Rsqrt>, kSavesResult, kPointwise},
    {"reciprocal", ToFloat<Reciprocal>, kSavesResult, kPointwise},
    {"sin", ToFloat<Sin>, kSavesInputs, kPointwise},
    {"cos", ToFloat<Cos>, kSavesInputs, kPointwise},
    {"tan", ToFloat<Tan>, kSavesResult, kPointwise},
    {"asin", ToFloat<Asin>, kSavesInputs, kPointwise},
    {"acos", ToFloat<Acos>, kSavesInputs, kPointwise},
    {"atan", ToFloat<Atan>, kSavesInputs, kPointwise},
    {"sinh", ToFloat<Sinh>, kSavesInputs, kPointwise},
    {"cosh", ToFloat<Cosh>, kSavesInputs, kPointwise},
    {"tanh", ToFloat<Tanh>, kSavesResult, kPointwise},
    {"asinh", ToFloat<Asinh>, kSavesInputs, kPointwise},
    {"acosh", ToFloat<Acosh>, kSavesInputs, kPointwise},
    {"atanh", ToFloat<Atanh>, kSavesInputs, kPointwise},
    {"erf", ToFloat<Erf>, kSavesInputs, kPointwise},
    {"erfc", ToFloat<Erfc>, kSavesInputs, kPointwise},
    {"sigmoid", ToFloat<Sigmoid>, kSavesResult, kPointwise},
    {"logical_not", Predicate<IsZero>, kUndefined, kPointwise},
    {"isnan", Predicate<IsNan>, kSavesNothing, kPointwise},
    {"isinf", Predicate<IsInfinite>, kSavesNothing, kPointwise},
    {"isfinite", Predicate<IsFinite>, kSavesNothing, kPointwise},
    {"clamp", [](OpCall& call) { return Clamp(call, call.Arg("min"), call.Arg("max")); },
     kSavesInputs, kPointwise},
    {"clamp_min", [](OpCall& call) { return Clamp(call, call.Arg("min"), Value()); }, kSavesInputs,
     kPointwise},
    {"clamp_max", [](OpCall& call) { return Clamp(call, Value(), call.Arg("max")); }, kSavesInputs,
     kPointwise},
    {"nan_to_num", NanToNum, kSavesInputs, kPointwise},
};

}  // namespace

OpTable UnaryOps() { return kOps; }

}  // namespace lockstep::reference
