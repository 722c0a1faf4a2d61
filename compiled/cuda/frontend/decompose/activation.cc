#include <numbers>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

// Each takes its input widened. A derivative is spelt out where differentiating the formula would
// overflow, or would differ from PyTorch's at a corner.
namespace lockstep::cuda {
namespace {

Expr Gelu(const OpArgs& args, Expr x) {
  if (args.String("approximate") == "none") {
    return x * 0.5 * (1 + Apply(Fn::kErf, x * (std::numbers::sqrt2 / 2)));
  }
  constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (1 + Apply(Fn::kTanh, kSqrtTwoOverPi * (x + 0.044715 * (x * x * x))));
}

Expr Silu(const OpArgs&, Expr x) {
  return WithPartials(x / (1 + Exp(-x)), {x}, [](const PartialArgs& p) {
    const Expr gate = Sigmoid(p.x[0]);
    return p.g * gate * (1 + p.x[0] * (1 - gate));
  });
}

Expr Elu(const OpArgs& args, Expr x) {
  const Expr negative = Where(x <= 0, x, 0);
  const Expr curve = WithPartials(Apply(Fn::kExpm1, negative), {negative},
                                  [](const PartialArgs& p) { return p.g * Exp(p.x[0]); });
  return Where(x <= 0, curve * args.Real("alpha"), x);
}

Expr LeakyRelu(const OpArgs& args, Expr x) {
  return Where(x > 0, x, x * args.Real("negative_slope"));
}

// No gradient at the bounds themselves.
Expr Clip(Expr x, double low, double high) {
  return Where(x <= low, low, Where(x >= high, high, x));
}

Expr HardTanh(const OpArgs& args, Expr x) {
  // The bounds are compared as the input's dtype holds them.
  const auto bound = [&](const char* name) {
    const DType dtype = args.Input().dtype();
    return prim::BitsToDouble(dtype, prim::BitsFromDouble(dtype, args.Real(name)));
  };
  return Clip(x, bound("min_val"), bound("max_val"));
}

Expr Relu6(const OpArgs&, Expr x) { return Clip(x, 0, 6); }

Expr LogOnePlusExp(Expr x) {
  return WithPartials(Apply(Fn::kLog1p, Exp(x)), {x},
                      [](const PartialArgs& p) { return p.g * Sigmoid(p.x[0]); });
}

Expr Softplus(const OpArgs& args, Expr x) {
  const double beta = args.Real("beta");
  return Where(x * beta > args.Real("threshold"), x, LogOnePlusExp(x * beta) / beta);
}

Expr HardSigmoid(const OpArgs&, Expr x) {
  return WithPartials(Clip(x + 3, 0, 6) / 6, {x},
                      [](const PartialArgs& p) { return Where(Abs(p.x[0]) < 3, p.g / 6, 0); });
}

Expr HardSwish(const OpArgs&, Expr x) {
  return WithPartials(x * Clip(x + 3, 0, 6) / 6, {x}, [](const PartialArgs& p) {
    return Where(p.x[0] <= -3, 0, Where(p.x[0] < 3, p.g * (p.x[0] / 3 + 0.5), p.g));
  });
}

Expr Mish(const OpArgs&, Expr x) { return x * Apply(Fn::kTanh, LogOnePlusExp(x)); }

Expr LogOfSigmoid(const OpArgs&, Expr x) { return LogSigmoid(x); }

template <Expr (*kActivation)(const OpArgs&, Expr)>
Decomposition Activation(const char* op, ResultLayout layout = ResultLayout::kPointwise) {
  return {op,
          [](const OpArgs& args) {
            return Results{kActivation(args, args.Input().Widened()).To(args.Input().dtype())};
          },
          layout};
}

}  // namespace

Decompositions ActivationDecompositions() {
  return {
      Activation<Gelu>("gelu"),
      Activation<Silu>("silu"),
      Activation<Elu>("elu"),
      Activation<LeakyRelu>("leaky_relu"),
      Activation<HardTanh>("hardtanh", ResultLayout::kLikeInput),
      Activation<Relu6>("relu6", ResultLayout::kLikeInput),
      Activation<Softplus>("softplus"),
      Activation<HardSigmoid>("hardsigmoid"),
      Activation<HardSwish>("hardswish"),
      Activation<Mish>("mish"),
      Activation<LogOfSigmoid>("logsigmoid", ResultLayout::kContiguous),
  };
}

}  // namespace lockstep::cuda
