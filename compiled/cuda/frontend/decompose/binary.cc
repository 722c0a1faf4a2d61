#include "compiled/cuda/frontend/decompose/decomposition.h"
#include "compiled/cuda/frontend/decompose/promotion.h"
#include "compiled/cuda/frontend/differentiate/rules.h"

namespace lockstep::cuda {
namespace {

using A = const OpArgs&;
using P = const PartialArgs&;

// An operand of an op whose result is `dtype`, in the type that the op computes in.
Expr Wide(A a, const char* name, DType dtype) {
  return a.IsTensor(name) ? a.As(name, dtype).Widened() : a.As(name, prim::AccumulatorType(dtype));
}

Expr TimesScalar(A a, Expr x, const char* name) {
  return a.Real(name) == 1 ? x : a.As(name, x.dtype()) * x;
}

template <Fn kFn>
Expr Primitive(Expr x, Expr y) {
  return Apply(kFn, x, y);
}

Results Compute(A a, DType dtype, Expr (*function)(Expr, Expr)) {
  const Expr x = Wide(a, "input", dtype);
  return {function(x, Wide(a, "other", dtype)).To(dtype)};
}

template <Expr (*kFunction)(Expr, Expr)>
Results Promoted(A a) {
  return Compute(a, a.Promote({"input", "other"}), kFunction);
}

template <Expr (*kFunction)(Expr, Expr)>
Results InFloat(A a) {
  return Compute(a, AsFloating(a.Promote({"input", "other"})), kFunction);
}

template <Fn kFn>
Results WithAlpha(A a) {
  const DType dtype = a.Promote({"input", "other"});
  const Expr x = Wide(a, "input", dtype);
  return {Apply(kFn, x, TimesScalar(a, Wide(a, "other", dtype), "alpha")).To(dtype)};
}

template <Fn kFn>
Results Compare(A a) {
  const DType dtype = a.Promote({"input", "other"});
  const Expr x = a.As("input", dtype);
  return {Apply(kFn, x, a.As("other", dtype))};
}

template <Fn kFn>
Results Logical(A a) {
  const Expr x = a.As("input", DType::kBool);
  return {Apply(kFn, x, a.As("other", DType::kBool))};
}

Expr ReverseSub(Expr x, Expr y) { return y - x; }

// Where C's remainder has another sign than Python's.
Expr SignsDiffer(Expr remainder, Expr divisor) {
  return (remainder != 0) & ((remainder < 0) != (divisor < 0));
}

Expr TruncDivide(Expr x, Expr y) {
  if (!IsFloating(x.dtype())) return x / y;
  return WithPartials(Apply(Fn::kTrunc, x / y), {x, y}, ZeroPartial);
}

// For floats this is Python's algorithm, which stays consistent with the remainder.
Expr FloorDivide(Expr x, Expr y) {
  const Expr remainder = x % y;
  const Expr step = SignsDiffer(remainder, y).To(x.dtype());
  if (!IsFloating(x.dtype())) return x / y - step;
  const Expr ratio = x / y;
  const Expr nearly = (x - remainder) / y - step;
  const Expr below = Floor(nearly);
  const Expr whole = Where(nearly - below > 0.5, below + 1, below);
  const Expr quotient = Where(nearly == 0, Apply(Fn::kCopySign, x.Constant(0), ratio), whole);
  return WithPartials(Where(y == 0, ratio, quotient), {x, y}, ZeroPartial);
}

Expr Remainder(Expr x, Expr y) {
  const Expr remainder = x % y;
  return WithPartials(Where(SignsDiffer(remainder, y), remainder + y, remainder), {x, y},
                      [](P p) { return p.wrt == 0 ? p.g : -p.g * FloorDivide(p.x[0], p.x[1]); });
}

Results Div(A a) {
  if (a.IsNone("rounding_mode")) return InFloat<Primitive<Fn::kDiv>>(a);
  return a.String("rounding_mode") == "trunc" ? Promoted<TruncDivide>(a) : Promoted<FloorDivide>(a);
}

// The exponents for which PyTorch avoids pow, which changes the results for -0 and -inf.
Expr PowOfNumber(Expr x, Expr exponent, double number) {
  if (number == 0) return WithPartials(x.Filled(1), {x}, ZeroPartial);
  if (number == 1) return x;
  if (number == 2) return WithPartials(x * x, {x}, [](P p) { return p.g * (2 * p.x[0]); });
  if (number == 3) {
    return WithPartials(x * x * x, {x}, [](P p) { return p.g * (3 * (p.x[0] * p.x[0])); });
  }
  if (!IsFloating(x.dtype())) return Pow(x, exponent);
  if (number == 0.5) return Sqrt(x);
  if (number != -0.5 && number != -1 && number != -2) return Pow(x, exponent);
  const Expr divisor = number == -0.5 ? Sqrt(x) : number == -1 ? x : x * x;
  return WithPartials(1 / divisor, {x, exponent}, PartialOf(Fn::kPow));
}

Results Power(A a) {
  const DType dtype = a.Promote({"input", "exponent"});
  const Expr x = Wide(a, "input", dtype);
  const Expr exponent = Wide(a, "exponent", dtype);
  if (a.IsTensor("exponent")) return {Pow(x, exponent).To(dtype)};
  return {PowOfNumber(x, exponent, a.Real("exponent")).To(dtype)};
}

Results ReversePower(A a) {
  const DType dtype = a.Promote({"input", "base"});
  const Expr base = Wide(a, "base", dtype);
  return {Pow(base, Wide(a, "input", dtype)).To(dtype)};
}

Expr Fmax(Expr x, Expr y) { return Where((x >= y) | IsNan(y), x, y); }
Expr Fmin(Expr x, Expr y) { return Where((x <= y) | IsNan(y), x, y); }

Expr LogAddExp(Expr x, Expr y) {
  const Expr sum = Max(x, y) + Apply(Fn::kLog1p, Exp(-Abs(x - y)));
  return WithPartials(Where(IsInf(x) & (x == y), x, sum), {x, y},
                      [](P p) { return p.g / (1 + Exp(p.x[1 - p.wrt] - p.x[p.wrt])); });
}

Results WhereOp(A a) {
  const DType dtype = a.Promote({"input", "other"});
  const Expr condition = a.As("condition", DType::kBool);
  const Expr x = a.As("input", dtype);
  return {Where(condition, x, a.As("other", dtype))};
}

Results MaskedFill(A a) {
  const Expr x = a.Input();
  const Expr mask = a.As("mask", DType::kBool);
  return {Where(mask, a.As("value", x.dtype()), x)};
}

Expr LerpPartial(P p) {
  if (p.wrt == 2) return p.g * (p.x[1] - p.x[0]);
  return p.g * (p.wrt == 0 ? 1 - p.x[2] : p.x[2]);
}

// Starts from the nearer end, so that both ends are exact.
Results Lerp(A a) {
  const DType dtype = a.Promote({"input", "end", "weight"});
  const Expr start = Wide(a, "input", dtype);
  const Expr end = Wide(a, "end", dtype);
  const Expr weight = Wide(a, "weight", dtype);
  const Expr span = end - start;
  const Expr value = Where(Abs(weight) < 0.5, start + weight * span, end - span * (1 - weight));
  return {WithPartials(value, {start, end, weight}, LerpPartial).To(dtype)};
}

// Of x[2] * x[0] / x[1]. The cotangent comes last: it may be too large to divide before scaling.
Expr ScaledQuotientPartial(P p) {
  if (p.wrt == 0) return p.g * (p.x[2] / p.x[1]);
  return -p.g * (p.x[2] * p.x[0] / (p.x[1] * p.x[1]));
}

template <Fn kFn>
Results AddCombined(A a) {
  const DType dtype = a.Promote({"input", "tensor1", "tensor2"});
  const Expr x = Wide(a, "tensor1", dtype);
  const Expr y = Wide(a, "tensor2", dtype);
  Expr term = Apply(kFn, TimesScalar(a, x, "value"), y);
  if (kFn == Fn::kDiv) {
    term = WithPartials(term, {x, y, a.As("value", x.dtype())}, ScaledQuotientPartial);
  }
  return {(Wide(a, "input", dtype) + term).To(dtype)};
}

}  // namespace

Decompositions BinaryDecompositions() {
  Decompositions table = {
      {"add", WithAlpha<Fn::kAdd>},
      {"sub", WithAlpha<Fn::kSub>},
      {"rsub", Promoted<ReverseSub>},
      {"mul", Promoted<Primitive<Fn::kMul>>},
      {"div", Div},
      {"floor_divide", Promoted<FloorDivide>},
      {"remainder", Promoted<Remainder>},
      {"fmod", Promoted<Primitive<Fn::kRem>>},
      {"pow", Power},
      {"maximum", Promoted<Max>},
      {"minimum", Promoted<Min>},
      {"fmax", Promoted<Fmax>},
      {"fmin", Promoted<Fmin>},
      {"atan2", InFloat<Primitive<Fn::kAtan2>>},
      {"hypot", InFloat<Primitive<Fn::kHypot>>},
      {"logaddexp", InFloat<LogAddExp>},
      {"copysign", InFloat<Primitive<Fn::kCopySign>>},
      {"eq", Compare<Fn::kEq>},
      {"ne", Compare<Fn::kNe>},
      {"lt", Compare<Fn::kLt>},
      {"le", Compare<Fn::kLe>},
      {"gt", Compare<Fn::kGt>},
      {"ge", Compare<Fn::kGe>},
      {"bitwise_and", Promoted<Primitive<Fn::kAnd>>},
      {"bitwise_or", Promoted<Primitive<Fn::kOr>>},
      {"bitwise_xor", Promoted<Primitive<Fn::kXor>>},
      {"logical_and", Logical<Fn::kAnd>},
      {"logical_or", Logical<Fn::kOr>},
      {"logical_xor", Logical<Fn::kXor>},
      {"where", WhereOp},
      {"lerp", Lerp},
      {"addcmul", AddCombined<Fn::kMul>},
      {"addcdiv", AddCombined<Fn::kDiv>},
  };
  for (Decomposition& entry : table) entry.layout = ResultLayout::kPointwise;
  table.push_back({"masked_fill", MaskedFill});
  table.push_back({"rpow", ReversePower});
  return table;
}

}  // namespace lockstep::cuda
