#include <numbers>

#include "reference/numeric/functions.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/tables.h"

// Each activation is its usual formula in OpMath, and the chain rule on that formula has the form
// of PyTorch's fused derivative.
namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;
using Formula = std::function<Element(const Element&)>;

absl::Status Activate(OpCall& call, DType compute, const Formula& formula) {
  const DType dtype = call.self().dtype;
  return call.Return(Map(call.Read("input"), dtype, [&](const Element& x) {
    const Element y = Cast(formula(Cast(x, compute)), dtype);
    // At an infinity, equivalent formulas give a limit or NaN.
    const Element anything = Unbounded(dtype);
    return y.is_nan() && !x.is_nan() ? WithWeights(anything, {&x, 1}, {&anything, 1}) : y;
  }));
}

absl::Status Activate(OpCall& call, const Formula& formula) {
  return Activate(call, OpMath(call.self().dtype), formula);
}

// Inside a transform, PyTorch differentiates silu and mish with separate ops, which each round.
DType UnfusedInTransforms(const OpCall& call) {
  return call.machine().mode.depth() > 1 ? call.self().dtype : OpMath(call.self().dtype);
}

// It may have been rounded to the tensor's dtype.
Element Parameter(const OpCall& call, const char* name) {
  return ToOpMath(Cast(call.Number(name), call.self().dtype));
}

// Computes `no` only where it is needed, so that its derivative cannot spoil the other side.
Element Piecewise(Truth test, const Element& x, const Formula& no) {
  if (x.is_nan()) return x * Exact(kNaN, x.dtype);
  return test == Truth::kYes ? x : Where(test, x, no(x));
}

Truth IsPositive(const Element& x) { return Less(Exact(0, x.dtype), x); }

// The gradient is zero at the bounds.
Element HardTanh(const Element& x, const Element& low, const Element& high) {
  const Element slope =
      x.is_nan() ? Unbounded(x.dtype) : Cast(Boolean(And(Less(low, x), Less(x, high))), x.dtype);
  return WithWeights(Minimum(Maximum(Detached(x), low), high), {&x, 1}, {&slope, 1});
}

Element Relu6(const Element& x) { return HardTanh(x, Exact(0, x.dtype), Exact(6, x.dtype)); }

absl::Status Gelu(OpCall& call) {
  if (call.String("approximate") == "none") {
    return Activate(
        call, [](const Element& x) { return 0.5 * x * (1 + Erf(x * (1 / std::numbers::sqrt2))); });
  }
  return Activate(call, [](const Element& x) {
    constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return 0.5 * x * (1 + Tanh(kScale * (x + 0.044715 * (x * x * x))));
  });
}

absl::Status Elu(OpCall& call) {
  const Element alpha = Parameter(call, "alpha");
  return Activate(call, [&](const Element& x) {
    if (!x.is(0))
      return Piecewise(IsPositive(x), x, [&](const Element& v) { return alpha * Expm1(v); });
    // At zero PyTorch takes the first derivative from the left and the second from the right.
    const Partial partial = [](const Element& g, const Site& at) {
      const Element curvature = Hull(Exact(0, g.dtype), at.b);
      return g * WithWeights(Loosened(at.b, 8), {&at.a, 1}, {&curvature, 1});
    };
    return WithFormula(Between(0, 0, x.dtype), partial, {x}, {alpha});
  });
}

absl::Status LeakyRelu(OpCall& call) {
  const Element slope = Parameter(call, "negative_slope");
  return Activate(call, [&](const Element& x) {
    return Piecewise(IsPositive(x), x, [&](const Element& v) { return v * slope; });
  });
}

absl::Status HardTanhOp(OpCall& call) {
  if (call.Number("min_val").value > call.Number("max_val").value) {
    return Invalid("`min_val` is above `max_val`");
  }
  const DType dtype = call.self().dtype;
  const Element low = Cast(call.Number("min_val"), dtype);
  const Element high = Cast(call.Number("max_val"), dtype);
  return Activate(call, dtype, [&](const Element& x) { return HardTanh(x, low, high); });
}

absl::Status Softplus(OpCall& call) {
  const Element beta = Parameter(call, "beta");
  const Element threshold = Parameter(call, "threshold");
  return Activate(call, [&](const Element& x) {
    return Piecewise(Less(threshold, Detached(x) * beta), x,
                     [&](const Element& v) { return Log1p(Exp(v * beta)) / beta; });
  });
}

Element HardSigmoid(const Element& x) {
  // PyTorch's backward multiplies by 1/6 as a float32, even in float64.
  const Element clamped = Relu6(x + 3);
  const Element sixth = Cast(Constant(1.0 / 6, DType::kFloat32), x.dtype);
  return WithWeights(Detached(clamped) / 6, {&clamped, 1}, {&sixth, 1});
}

Element HardSwish(const Element& x) {
  // PyTorch's releases disagree on the gradient at -3 and 3.
  const Element above[] = {x + 3, Exact(0, x.dtype)};
  const Element below[] = {Extremum(above, Extreme::kMax, TieGradient::kToAny), Exact(6, x.dtype)};
  return x * Extremum(below, Extreme::kMin, TieGradient::kToAny) / 6;
}

absl::Status LogSigmoid(OpCall& call) {
  const DType dtype = call.self().dtype;
  return Activate(call, [&](const Element& x) {
    const Element value = Detached(x);
    const Element y = Minimum(value, Exact(0, x.dtype)) - Log1p(Exp(-Abs(value)));
    // The CPU kernel saves exp(-|x|) in the tensor's dtype.
    const Partial partial = [](const Element& g, const Site& at) {
      Element slope = Loosened(Cast(Cast(Sigmoid(-Detached(at.a)), at.b.dtype), g.dtype), 4);
      // The second derivative is taken from 1 - sigmoid(x), in the tensor's dtype.
      if (at.a.node != nullptr)
        slope.node = Cast(1 - Sigmoid(Cast(at.a, at.b.dtype)), g.dtype).node;
      return g * slope;
    };
    return WithFormula(y, partial, {x}, {Exact(0, dtype)});
  });
}

constexpr OpEntry kOps[] = {
    {"gelu", Gelu, kSavesInputs, kPointwise},
    {"silu",
     [](OpCall& call) {
       return Activate(call, UnfusedInTransforms(call),
                       [](const Element& x) { return x * Sigmoid(x); });
     },
     kSavesInputs, kPointwise},
    {"mish",
     [](OpCall& call) {
       return Activate(call, UnfusedInTransforms(call),
                       [](const Element& x) { return x * Tanh(Log1p(Exp(x))); });
     },
     kSavesInputs, kPointwise},
    {"elu", Elu, kSavesInputs, kPointwise},
    {"leaky_relu", LeakyRelu, kSavesInputs, kPointwise},
    {"hardtanh", HardTanhOp, kSavesInputs, kPointwise},
    {"relu6", [](OpCall& call) { return Activate(call, call.self().dtype, Relu6); }, kSavesInputs,
     kPointwise},
    {"softplus", Softplus, kSavesInputs, kPointwise},
    {"hardsigmoid", [](OpCall& call) { return Activate(call, HardSigmoid); }, kSavesInputs,
     kPointwise},
    {"hardswish", [](OpCall& call) { return Activate(call, HardSwish); }, kSavesInputs, kPointwise},
    {"logsigmoid", LogSigmoid, kSavesInputs},
};

}  // namespace

OpTable ActivationOps() { return kOps; }

}  // namespace lockstep::reference
