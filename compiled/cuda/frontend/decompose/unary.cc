#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"
#include "compiled/cuda/frontend/decompose/promotion.h"
#include "compiled/cuda/frontend/differentiate/rules.h"
#include "program/dtype_limits.h"

namespace lockstep::cuda {
namespace {

using A = const OpArgs&;
using P = const PartialArgs&;

template <Fn kFn>
Expr Primitive(Expr x) {
  return Apply(kFn, x);
}

template <Expr (*kFunction)(Expr)>
Results InOwnType(A a) {
  return {kFunction(a.Input())};
}

template <Expr (*kFunction)(Expr)>
Results InFloat(A a) {
  const Expr x = a.Input();
  const DType dtype = AsFloating(x.dtype());
  return {kFunction(x.To(dtype).Widened()).To(dtype)};
}

template <Fn kFn>
Expr Rounding(Expr x) {
  return IsFloating(x.dtype()) ? Apply(kFn, x) : x;
}

Expr Relu(Expr x) {
  return WithPartials(Max(x, x.Constant(0)), {x}, [](P p) { return Where(p.y <= 0, 0, p.g); });
}

Expr Square(Expr x) {
  const Expr wide = x.Widened();
  return WithPartials(wide * wide, {wide}, [](P p) { return p.g * (2 * p.x[0]); }).To(x.dtype());
}

Expr Rsqrt(Expr x) {
  return WithPartials(1 / Sqrt(x), {x}, [](P p) { return -0.5 * p.g * (p.y * p.y * p.y); });
}

Expr Reciprocal(Expr x) {
  return WithPartials(1 / x, {x}, [](P p) { return -p.g * (p.y * p.y); });
}

Expr Frac(Expr x) { return x - Apply(Fn::kTrunc, x); }
Expr SignWithZeroGradient(Expr x) { return WithPartials(Sign(x), {x}, ZeroPartial); }
Expr LogicalNot(Expr x) { return x == 0; }
Expr IsFinite(Expr x) { return !(IsNan(x) | IsInf(x)); }

// At a tie the input gets the gradient, and the bound does not.
Expr AtLeast(Expr x, Expr bound) {
  return WithPartials(Max(x, bound), {x, bound}, [](P p) {
    return Where(p.wrt == 0 ? p.x[0] >= p.x[1] : p.x[0] < p.x[1], p.g, 0);
  });
}

Expr AtMost(Expr x, Expr bound) {
  return WithPartials(Min(x, bound), {x, bound}, [](P p) {
    return Where(p.wrt == 0 ? p.x[0] <= p.x[1] : p.x[0] > p.x[1], p.g, 0);
  });
}

// A number may lie beyond the range of an integer dtype, and then bounds nothing.
Expr Bounded(Expr x, A a, const char* name, Expr (*limit)(Expr, Expr)) {
  const DType dtype = x.dtype();
  if (a.IsNone(name)) return x;
  if (a.IsTensor(name) || !IsInteger(dtype)) return limit(x, a.As(name, dtype));
  return limit(x.To(DType::kInt64), a.As(name, DType::kInt64)).To(dtype);
}

Results Clamp(A a) {
  const Expr x = a.As("input", a.Promote({"input", "min", "max"}));
  return {Bounded(Bounded(x, a, "min", AtLeast), a, "max", AtMost)};
}

Results ClampMin(A a) {
  return {Bounded(a.As("input", a.Promote({"input", "min"})), a, "min", AtLeast)};
}

Results ClampMax(A a) {
  return {Bounded(a.As("input", a.Promote({"input", "max"})), a, "max", AtMost)};
}

Results NanToNum(A a) {
  const Expr x = a.Input();
  const double largest = FormatOf(x.dtype()).largest;
  const auto given = [&](const char* name, double otherwise) {
    return a.IsNone(name) ? otherwise : a.Real(name);
  };
  Expr y = Where(IsNan(x), given("nan", 0), x);
  y = Where(x == INFINITY, given("posinf", largest), y);
  y = Where(x == -INFINITY, given("neginf", -largest), y);
  return {WithPartials(y, {x}, [](P p) { return p.g * IsFinite(p.x[0]).To(p.g.dtype()); })};
}

}  // namespace

Decompositions UnaryDecompositions() {
  Decompositions table = {
      {"neg", InOwnType<Primitive<Fn::kNeg>>},
      {"abs", InOwnType<Primitive<Fn::kAbs>>},
      {"relu", InOwnType<Relu>},
      {"floor", InOwnType<Rounding<Fn::kFloor>>},
      {"ceil", InOwnType<Rounding<Fn::kCeil>>},
      {"round", InOwnType<Rounding<Fn::kRound>>},
      {"trunc", InOwnType<Rounding<Fn::kTrunc>>},
      {"square", InOwnType<Square>},
      {"sign", InOwnType<SignWithZeroGradient>},
      {"exp", InFloat<Primitive<Fn::kExp>>},
      {"exp2", InFloat<Primitive<Fn::kExp2>>},
      {"expm1", InFloat<Primitive<Fn::kExpm1>>},
      {"log", InFloat<Primitive<Fn::kLog>>},
      {"log2", InFloat<Primitive<Fn::kLog2>>},
      {"log10", InFloat<Primitive<Fn::kLog10>>},
      {"log1p", InFloat<Primitive<Fn::kLog1p>>},
      {"sqrt", InFloat<Primitive<Fn::kSqrt>>},
      {"rsqrt", InFloat<Rsqrt>},
      {"reciprocal", InFloat<Reciprocal>},
      {"sin", InFloat<Primitive<Fn::kSin>>},
      {"cos", InFloat<Primitive<Fn::kCos>>},
      {"tan", InFloat<Primitive<Fn::kTan>>},
      {"asin", InFloat<Primitive<Fn::kAsin>>},
      {"acos", InFloat<Primitive<Fn::kAcos>>},
      {"atan", InFloat<Primitive<Fn::kAtan>>},
      {"sinh", InFloat<Primitive<Fn::kSinh>>},
      {"cosh", InFloat<Primitive<Fn::kCosh>>},
      {"tanh", InFloat<Primitive<Fn::kTanh>>},
      {"asinh", InFloat<Primitive<Fn::kAsinh>>},
      {"acosh", InFloat<Primitive<Fn::kAcosh>>},
      {"atanh", InFloat<Primitive<Fn::kAtanh>>},
      {"erf", InFloat<Primitive<Fn::kErf>>},
      {"erfc", InFloat<Primitive<Fn::kErfc>>},
      {"sigmoid", InFloat<Sigmoid>},
      {"frac", InFloat<Frac>},
      {"bitwise_not", InOwnType<Primitive<Fn::kNot>>},
      {"logical_not", InOwnType<LogicalNot>},
      {"isnan", InOwnType<IsNan>},
      {"isinf", InOwnType<IsInf>},
      {"isfinite", InOwnType<IsFinite>},
      {"clamp", Clamp},
      {"clamp_min", ClampMin},
      {"clamp_max", ClampMax},
      {"nan_to_num", NanToNum},
  };
  for (Decomposition& entry : table) entry.layout = ResultLayout::kPointwise;
  return table;
}

}  // namespace lockstep::cuda
