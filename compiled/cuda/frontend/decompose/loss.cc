#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

Expr SumAll(Expr x) { return x.Sum(AllDims(x.rank()), false); }

// A mean divides by the sum of `weights`, or without them by the number of losses.
Results Summarize(const OpArgs& args, Expr losses, DType dtype, std::optional<Expr> weights = {}) {
  const std::string reduction = args.String("reduction");
  if (reduction == "none") return {losses.To(dtype)};
  const Expr sum = SumAll(losses);
  if (reduction == "sum") return {sum.To(dtype)};
  return {(weights ? sum / SumAll(*weights) : sum / losses.elements()).To(dtype)};
}

int64_t ClassDim(Expr x) { return x.rank() > 1 ? 1 : 0; }

// The weight of each class, lined up with `x`.
Expr ClassWeights(const OpArgs& args, Expr x) {
  if (args.IsNone("weight")) return x.Filled(1);
  Shape shape(AtLeast1d(x).rank(), 1);
  shape[ClassDim(x)] = x.size(ClassDim(x));
  return args.As("weight", x.dtype()).Reshape(shape).BroadcastTo(x.shape());
}

Results IndexedLoss(const OpArgs& args, Expr log_probabilities, double smoothing) {
  const int64_t dim = ClassDim(log_probabilities);
  Shape samples = AtLeast1d(log_probabilities).shape();
  samples[dim] = 1;
  const Expr target = args.Tensor("target").To(DType::kInt64).Reshape(samples);
  const Expr counted = target != args.Int("ignore_index");
  const Expr classes = Where(counted, target, 0);
  const Expr class_weights = ClassWeights(args, log_probabilities);
  const Expr weights = Where(counted, class_weights.GatherAlong(dim, classes), 0);
  Expr losses = -log_probabilities.GatherAlong(dim, classes) * weights;
  if (smoothing > 0) {
    const Expr uniform = -(log_probabilities * class_weights).Sum({dim}, true);
    losses = losses * (1 - smoothing) + uniform * (smoothing / log_probabilities.size(dim));
  }
  return Summarize(args, Where(counted, losses, 0).Squeeze(dim), args.Input().dtype(), weights);
}

Results NegativeLogLikelihood(const OpArgs& args) {
  return IndexedLoss(args, args.Input().Widened(), 0);
}

Results CrossEntropy(const OpArgs& args) {
  const int64_t dim = ClassDim(args.Input());
  const double smoothing = args.Real("label_smoothing");
  if (!IsFloating(args.Tensor("target").dtype())) {
    return IndexedLoss(args, LogSoftmax(args.Input().Widened(), dim), smoothing);
  }
  const DType dtype = args.Promote({"input", "target"});
  const Expr x = args.As("input", dtype).Widened();
  Expr target = args.As("target", dtype).Widened();
  if (smoothing > 0) target = target * (1 - smoothing) + smoothing / x.size(dim);
  return Summarize(args, -(LogSoftmax(x, dim) * target * ClassWeights(args, x)).Sum({dim}, false),
                   dtype);
}

Results DifferenceLoss(const OpArgs& args, Expr (*penalty)(Expr)) {
  const DType dtype = args.Promote({"input", "target"});
  const Expr difference = args.As("input", dtype).Widened() - args.As("target", dtype).Widened();
  return Summarize(args, penalty(difference), dtype);
}

Results BinaryCrossEntropyWithLogits(const OpArgs& args) {
  const DType dtype = prim::AccumulatorType(args.Promote({"input", "target"}));
  const Expr x = args.As("input", dtype);
  const Expr target = args.As("target", dtype);
  // Differentiating the two terms apart would cancel for very negative logits.
  const Expr losses = WithPartials(
      (1 - target) * x - LogSigmoid(x), {x, target},
      [](const PartialArgs& p) { return p.g * (p.wrt == 0 ? Sigmoid(p.x[0]) - p.x[1] : -p.x[0]); });
  return Summarize(args, losses, args.Tensor("target").dtype());
}

}  // namespace

Decompositions LossDecompositions() {
  return {
      {"nll_loss", NegativeLogLikelihood},
      {"cross_entropy", CrossEntropy},
      {"mse_loss",
       [](const OpArgs& args) { return DifferenceLoss(args, [](Expr d) { return d * d; }); }},
      {"l1_loss", [](const OpArgs& args) { return DifferenceLoss(args, Abs); }},
      {"binary_cross_entropy_with_logits", BinaryCrossEntropyWithLogits},
  };
}

}  // namespace lockstep::cuda
