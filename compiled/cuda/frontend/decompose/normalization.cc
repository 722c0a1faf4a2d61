#include <algorithm>
#include <limits>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

// Both keep the reduced dimensions. The variance is the biased one.
struct Moments {
  Expr mean;
  Expr variance;
};

Moments MomentsOver(Expr x, const Dims& dims) {
  const Expr mean = Mean(x, dims, true);
  return {mean, Mean(SquaredDeviations(x, mean), dims, true)};
}

Expr InverseDeviation(const OpArgs& args, Expr variance) {
  return 1 / Sqrt(variance + args.Real("eps"));
}

// The second term is 0. It carries the mean's derivative, so that cotangents are summed before they
// are scaled, as in PyTorch: a sum of rounded products would lose more.
Expr Standardize(const OpArgs& args, Expr x, const Moments& moments) {
  const Expr scale = InverseDeviation(args, moments.variance);
  const Expr centre = StopGradient(moments.mean);
  return (x - centre) * scale - (moments.mean - centre) * scale;
}

// `shape` is how the weight and the bias line up with `y`.
Results ScaleAndShift(const OpArgs& args, Expr y, const Shape& shape) {
  if (!args.IsNone("weight")) y = y * args.As("weight", y.dtype()).Reshape(shape);
  if (!args.IsNone("bias")) y = y + args.As("bias", y.dtype()).Reshape(shape);
  return {y.To(args.Input().dtype())};
}

Dims NormalizedDims(const OpArgs& args) {
  Dims dims = AllDims(args.Input().rank());
  dims.erase(dims.begin(),
             dims.end() - std::min(dims.size(), args.Ints("normalized_shape").size()));
  return dims;
}

// Lines up with dimension 1.
Shape ChannelShape(Expr x) {
  Shape shape(std::max(1, x.rank() - 1), 1);
  shape[0] = x.size(1);
  return shape;
}

Results LayerNorm(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  return ScaleAndShift(args, Standardize(args, x, MomentsOver(x, NormalizedDims(args))),
                       args.Ints("normalized_shape"));
}

Results RmsNorm(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  const double machine_epsilon = x.dtype() == DType::kFloat64
                                     ? std::numeric_limits<double>::epsilon()
                                     : std::numeric_limits<float>::epsilon();
  const double eps = args.IsNone("eps") ? machine_epsilon : args.Real("eps");
  Expr y = x * (1 / Sqrt(Mean(x * x, NormalizedDims(args), true) + eps));
  if (!args.IsNone("weight")) y = y * args.As("weight", y.dtype());
  return {y.To(args.Input().dtype())};
}

Results GroupNorm(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  const int64_t groups = x.size(0) * args.Int("num_groups");
  const Expr rows = x.Reshape({groups, groups == 0 ? 0 : x.elements() / groups});
  return ScaleAndShift(args, Standardize(args, rows, MomentsOver(rows, {1})).Reshape(x.shape()),
                       ChannelShape(x));
}

void UpdateRunning(const OpArgs& args, const char* name, Expr observed) {
  const std::optional<Expr> running = args.OptionalTensor(name);
  if (!running) return;
  const double momentum = args.Real("momentum");
  const Expr blend = momentum * observed.Reshape(running->shape()) +
                     (1 - momentum) * running->To(observed.dtype());
  args.Write(name, StopGradient(blend.To(running->dtype())));
}

Results BatchNorm(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  const Shape channels = ChannelShape(x);
  if (!args.Bool("training")) {
    const auto running = [&](const char* name) {
      return StopGradient(args.As(name, x.dtype())).Reshape(channels);
    };
    const Expr scale = InverseDeviation(args, running("running_var"));
    return ScaleAndShift(args, (x - running("running_mean")) * scale, channels);
  }
  Dims dims = AllDims(x.rank());
  std::erase(dims, 1);
  const Moments moments = MomentsOver(x, dims);
  const Results results = ScaleAndShift(args, Standardize(args, x, moments), channels);
  if (x.elements() > 0) {
    const double count = ReducedCount(x, dims);
    UpdateRunning(args, "running_mean", moments.mean);
    UpdateRunning(args, "running_var", moments.variance * (count / (count - 1)));
  }
  return results;
}

}  // namespace

Decompositions NormalizationDecompositions() {
  return {
      {"layer_norm", LayerNorm},
      {"rms_norm", RmsNorm},
      {"group_norm", GroupNorm},
      {"batch_norm", BatchNorm},
  };
}

}  // namespace lockstep::cuda
