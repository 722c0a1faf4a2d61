#include "reference/numeric/division.h"
#include "reference/numeric/functions.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;
using Function = Element (*)(const Element&, const Element&);
using Test = Truth (*)(const Element&, const Element&);

struct Pair {
  DType dtype;
  Array a;
  Array b;
};

absl::StatusOr<Pair> Promote(const OpCall& call, bool to_float = false,
                             Overflow overflow = Overflow::kRefuse) {
  const std::vector<const Value*> operands = {&call.args()[0], &call.args()[1]};
  ASSIGN_OR_RETURN(DType dtype, ResultType(operands));
  if (to_float) dtype = FloatResult(dtype);
  ASSIGN_OR_RETURN(std::vector<Array> arrays, BroadcastOperands(call, operands, dtype, overflow));
  return Pair{dtype, std::move(arrays[0]), std::move(arrays[1])};
}

absl::Status Apply(OpCall& call, const absl::StatusOr<Pair>& pair, Function function) {
  RETURN_IF_ERROR(pair.status());
  return call.Return(Map(pair->a, pair->b, pair->dtype, function));
}

template <Function kFunction>
absl::Status Promoted(OpCall& call) {
  return Apply(call, Promote(call), kFunction);
}

template <Function kFunction>
absl::Status ToFloat(OpCall& call) {
  return Apply(call, Promote(call, /*to_float=*/true), kFunction);
}

absl::Status Compare(OpCall& call, Test test) {
  ASSIGN_OR_RETURN(const Pair pair, Promote(call));
  return call.Return(Map(pair.a, pair.b, DType::kBool,
                         [&](const Element& a, const Element& b) { return Boolean(test(a, b)); }));
}

template <Test kTest>
absl::Status Comparison(OpCall& call) {
  return Compare(call, kTest);
}

absl::Status CheckNoBool(const OpCall& call) {
  for (const Value* operand : {&call.args()[0], &call.args()[1]}) {
    if ((operand->is_number() ? operand->number.dtype : operand->tensor.dtype) == DType::kBool) {
      return Invalid("it does not take bool");
    }
  }
  return absl::OkStatus();
}

absl::Status AddScaled(OpCall& call, bool subtract) {
  if (subtract) RETURN_IF_ERROR(CheckNoBool(call));
  ASSIGN_OR_RETURN(const Pair pair, Promote(call, /*to_float=*/false, Overflow::kWrap));
  ASSIGN_OR_RETURN(const Element alpha, Coefficient(call.Number("alpha"), pair.dtype));
  return call.Return(Map(pair.a, pair.b, pair.dtype, [&](const Element& a, const Element& b) {
    const Element scaled = alpha.is(1) ? b : b * alpha;
    return subtract ? a - scaled : a + scaled;
  }));
}

absl::Status ReverseSubtract(OpCall& call) {
  RETURN_IF_ERROR(CheckNoBool(call));
  return Apply(call, Promote(call, /*to_float=*/false, Overflow::kWrap),
               [](const Element& a, const Element& b) { return b - a; });
}

absl::Status Multiply(OpCall& call) {
  return Apply(call, Promote(call, /*to_float=*/false, Overflow::kWrap),
               [](const Element& a, const Element& b) { return a * b; });
}

absl::Status DivideWhole(OpCall& call,
                         Element (*function)(const Element&, const Element&, Rounding),
                         Rounding rounding) {
  ASSIGN_OR_RETURN(const Pair pair, Promote(call));
  if (pair.dtype == DType::kBool) return Invalid("it does not take bool");
  for (int64_t i = 0; i < pair.a.count(); ++i) {
    RETURN_IF_ERROR(CheckDivisible(pair.a.elements[i], pair.b.elements[i]));
  }
  return call.Return(Map(pair.a, pair.b, pair.dtype, [&](const Element& a, const Element& b) {
    return function(a, b, rounding);
  }));
}

absl::Status Divide(OpCall& call) {
  if (call.Has("rounding_mode")) {
    const bool floors = call.String("rounding_mode") == "floor";
    const auto quotient = call.args()[1].is_tensor() ? WholeQuotientOfTensors : WholeQuotient;
    return DivideWhole(call, quotient, floors ? Rounding::kFloor : Rounding::kTrunc);
  }
  return Apply(call, Promote(call, /*to_float=*/true),
               [](const Element& a, const Element& b) { return a / b; });
}

Element IntegerPower(const Element& base, const Element& exponent) {
  if (!exponent.exact()) return Unbounded(base.dtype);
  Element result = Integer(1, base.dtype);
  Element square = base;
  for (int64_t bits = exponent.integer; bits != 0; bits >>= 1, square = square * square) {
    if ((bits & 1) != 0) result = result * square;
  }
  return result;
}

absl::Status Power(OpCall& call) {
  ASSIGN_OR_RETURN(const Pair pair, Promote(call));
  const Value& exponent = call.Arg("exponent");
  if (exponent.is_number()) RETURN_IF_ERROR(NumberAs(exponent.number, pair.dtype).status());
  if (IsFloating(pair.dtype)) {
    if (exponent.is_number()) return Apply(call, pair, PowScalar);
    return call.Return(
        WithUnpromotedDerivative(call, Map(pair.a, pair.b, pair.dtype, Pow), [&](int64_t i) {
          // The exponent less one is rounded.
          const double base = pair.a.elements[i].magnitude();
          return 4 +
                 (pair.b.elements[i].magnitude() + 1) * (base == 0 ? 0 : std::abs(std::log(base)));
        }));
  }
  bool may_be_negative = exponent.is_number() && exponent.number.low() < 0;
  for (const Element& element : pair.b.elements) may_be_negative |= element.low() < 0;
  if (may_be_negative) return Invalid("an integer may be raised to a negative power");
  return Apply(call, pair, IntegerPower);
}

absl::Status ReversePower(OpCall& call) {
  ASSIGN_OR_RETURN(Pair pair, Promote(call));
  if (!(call.Number("base").low() > 0)) return Invalid("the base must be positive");
  std::swap(pair.a, pair.b);
  if (IsFloating(pair.dtype)) return Apply(call, pair, Pow);
  for (const Element& exponent : pair.b.elements) {
    if (exponent.low() < 0) return Invalid("an integer may be raised to a negative power");
  }
  return Apply(call, pair, IntegerPower);
}

absl::Status Angle(OpCall& call) {
  ASSIGN_OR_RETURN(const Pair pair, Promote(call, /*to_float=*/true));
  return call.Return(WithUnpromotedDerivative(call, Map(pair.a, pair.b, pair.dtype, Atan2),
                                              [](int64_t) { return 2; }));
}

// PyTorch's releases disagree on the gradient at a tie or a NaN.
template <Extreme kExtreme>
Element IgnoringNan(const Element& a, const Element& b) {
  const Element both[] = {a, b};
  if (!a.is_nan() && !b.is_nan()) return Extremum(both, kExtreme, TieGradient::kToAny);
  const Element weights[] = {Between(0, 1, a.dtype), Between(0, 1, a.dtype)};
  return WithWeights(a.is_nan() ? b : a, both, weights);
}

Element CopySign(const Element& a, const Element& b) {
  const bool sign_is_known = !b.is_nan() && (b.is(0) ? !b.sign_unsure : !b.may_be_zero());
  const Element sign =
      sign_is_known ? Exact(std::copysign(1, b.value), a.dtype) : Between(-1, 1, a.dtype);
  // PyTorch's slope is the quotient result / a, masked where a is zero.
  const Partial partial = [](const Element& g, const Site& at) {
    if (!at.a.may_be_zero()) return g * (at.y / at.a);
    const Element anything = Unbounded(g.dtype);
    return g * WithWeights(Sign(at.a) * at.b, {&at.a, 1}, {&anything, 1});
  };
  return WithFormula(Abs(Detached(a)) * sign, partial, {a}, {sign});
}

Truth Both(const Element& a, const Element& b) { return And(IsNonzero(a), IsNonzero(b)); }
Truth Either(const Element& a, const Element& b) { return Or(IsNonzero(a), IsNonzero(b)); }
Truth JustOne(const Element& a, const Element& b) { return And(Either(a, b), Not(Both(a, b))); }

template <Test kOnBools, typename OnBits>
absl::Status Bitwise(OpCall& call) {
  ASSIGN_OR_RETURN(const Pair pair, Promote(call));
  if (IsFloating(pair.dtype)) return Invalid("it does not take floats");
  return Apply(call, pair, [](const Element& a, const Element& b) {
    if (a.dtype == DType::kBool) return Boolean(kOnBools(a, b));
    return a.exact() && b.exact() ? Integer(OnBits()(a.integer, b.integer), a.dtype)
                                  : Unbounded(a.dtype);
  });
}

constexpr OpEntry kOps[] = {
    {"add", [](OpCall& call) { return AddScaled(call, /*subtract=*/false); }, kSavesNothing,
     kPointwise},
    {"sub", [](OpCall& call) { return AddScaled(call, /*subtract=*/true); }, kSavesNothing,
     kPointwise},
    {"rsub", ReverseSubtract, kSavesNothing, kAgreed},
    {"mul", Multiply, kSavesFactors, kPointwise},
    {"div", Divide, kSavesDivisor, kPointwise},
    {"floor_divide",
     [](OpCall& call) { return DivideWhole(call, WholeQuotient, Rounding::kFloor); }, kUndefined,
     kPointwise},
    {"remainder", [](OpCall& call) { return DivideWhole(call, Remainder, Rounding::kFloor); },
     kSavesInputs, kPointwise},
    {"fmod", [](OpCall& call) { return DivideWhole(call, Remainder, Rounding::kTrunc); },
     kSavesInputs, kPointwise},
    {"pow", Power, kSavesBoth, kPointwise},
    {"rpow", ReversePower},
    {"maximum", Promoted<Maximum>, kSavesInputs, kPointwise},
    {"minimum", Promoted<Minimum>, kSavesInputs, kPointwise},
    {"fmax", Promoted<IgnoringNan<Extreme::kMax>>, kSavesInputs, kPointwise},
    {"fmin", Promoted<IgnoringNan<Extreme::kMin>>, kSavesInputs, kPointwise},
    {"atan2", Angle, kSavesInputs, kPointwise},
    {"hypot", Promoted<Hypot>, kSavesBoth, kPointwise},
    {"logaddexp", Promoted<LogAddExp>, kSavesInputs, kPointwise},
    {"copysign", ToFloat<CopySign>, kSavesBoth, kPointwise},
    {"eq", Comparison<Equal>, kSavesNothing, kPointwise},
    {"ne", Comparison<Unequal>, kSavesNothing, kPointwise},
    {"lt", Comparison<Less>, kSavesNothing, kPointwise},
    {"le", Comparison<LessEqual>, kSavesNothing, kPointwise},
    {"gt", Comparison<Greater>, kSavesNothing, kPointwise},
    {"ge", Comparison<GreaterEqual>, kSavesNothing, kPointwise},
    {"logical_and", Comparison<Both>, kUndefined, kPointwise},
    {"logical_or", Comparison<Either>, kUndefined, kPointwise},
    {"logical_xor", Comparison<JustOne>, kUndefined, kPointwise},
    {"bitwise_and", Bitwise<Both, std::bit_and<>>, kSavesNothing, kPointwise},
    {"bitwise_or", Bitwise<Either, std::bit_or<>>, kSavesNothing, kPointwise},
    {"bitwise_xor", Bitwise<JustOne, std::bit_xor<>>, kSavesNothing, kPointwise},
};

}  // namespace

OpTable BinaryOps() { return kOps; }

}  // namespace lockstep::reference
