#include <utility>

#include "reference/numeric/forms.h"
#include "reference/numeric/functions.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/reduce.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// Applies the op's `reduction`, for which the mean divides by `count`.
Array Reduced(const OpCall& call, Array losses, const Element& count,
              Element (*sum)(ElementSpan, DType)) {
  const std::string& reduction = call.String("reduction");
  if (reduction == "none") return losses;
  const Element total = sum(losses.elements, losses.dtype);
  return {losses.dtype, {}, {reduction == "mean" ? total / count : total}};
}

absl::Status PointwiseLoss(OpCall& call, Element (*loss)(const Element&, const Element&)) {
  const DType dtype = call.self().dtype;
  if (call.TensorArg("target").dtype != dtype) return Invalid("the target has another dtype");
  ASSIGN_OR_RETURN(const std::vector<Array> operands,
                   BroadcastOperands(call, {&call.Arg("input"), &call.Arg("target")}, dtype));
  const Array losses = Map(operands[0], operands[1], dtype, loss);
  return call.Return(Reduced(call, losses, Constant(losses.count(), dtype), Sum));
}

Element SquaredError(const Element& x, const Element& target) {
  const Element difference = x - target;
  return WithRoundedDerivative(difference * difference, x.dtype, 1);
}

Element AbsoluteError(const Element& x, const Element& target) { return Abs(x - target); }

Element LogisticLoss(const Element& logit, const Element& target) {
  const Element x = UnboundedUnlessFinite(Detached(logit));
  const Element t = UnboundedUnlessFinite(Detached(target));
  const Element tail = Log1p(Exp(-Abs(x)));
  const Element loss = Covering((1 - t) * x + (Relu(-x) + tail), Relu(x) - x * t + tail);
  const Partial partial = [](const Element& g, const Site& at) {
    // The target's derivative may be a difference of two log-sigmoids.
    const double cancellation = 8 * FormatOf(g.dtype).roundoff;
    return g * Loosened(at.operand == 0 ? Sigmoid(at.a) - at.b : Widened(-at.a, cancellation), 2);
  };
  return WithFormula(loss, partial, {logit, target});
}

absl::Status BinaryCrossEntropyWithLogits(OpCall& call) {
  if (call.TensorArg("target").sizes() != call.self().sizes()) {
    return Invalid("the target must have the input's shape");
  }
  return PointwiseLoss(call, LogisticLoss);
}

// The input of a classification loss, as a lane of scores for each sample.
struct Classified {
  int class_dim;
  Shape sample_sizes;
  std::vector<Elements> lanes;
  Elements weights;  // For each class.
  DType dtype;
};

absl::StatusOr<Classified> ReadClassified(const OpCall& call, bool from_logits) {
  const Array input = call.Read("input");
  if (input.rank() == 0 || input.count() == 0)
    return Invalid("the input has no classes or no samples");
  RETURN_IF_ERROR(CheckOneFloatDType(call, input.dtype));
  const int class_dim = input.rank() == 1 ? 0 : 1;
  const int64_t classes = input.sizes[class_dim];
  Classified classified{class_dim, input.sizes, Lanes(input, class_dim),
                        Elements(classes, Exact(1, input.dtype)), input.dtype};
  classified.sample_sizes.erase(classified.sample_sizes.begin() + class_dim);
  if (call.Has("weight")) {
    const Tensor& weight = call.TensorArg("weight");
    if (weight.sizes() != Shape{classes} || weight.dtype != input.dtype || weight.tracked() != 0) {
      return Invalid("the weight must be a constant for each class, in the input's dtype");
    }
    classified.weights = call.Read("weight").elements;
  }
  if (from_logits) {
    for (Elements& lane : classified.lanes) lane = LogSoftmax(lane);
  }
  return classified;
}

Element WeightedTotal(const Elements& lane, const Elements& weights) {
  Elements terms;
  for (size_t c = 0; c < lane.size(); ++c) terms.push_back(lane[c] * weights[c]);
  return Sum(terms, lane.front().dtype);
}

// Kernels reduce these losses in the tensor's dtype.
absl::StatusOr<Array> LossOfIndices(const OpCall& call, const Classified& input, double smoothing) {
  const Array target = call.Read("target");
  if (target.dtype != DType::kInt64 || target.sizes != input.sample_sizes) {
    return Invalid("the target must be int64, of shape ", ShapeText(input.sample_sizes));
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> labels, ExactIntegers(target));
  const int64_t classes = std::ssize(input.weights);
  ASSIGN_OR_RETURN(Array picked, Filled(input.sample_sizes, Exact(0, input.dtype)));
  Array spread = picked;
  Elements weights;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == call.Int("ignore_index")) continue;
    if (labels[i] < 0 || labels[i] >= classes)
      return Invalid("class ", labels[i], " is out of range");
    weights.push_back(input.weights[labels[i]]);
    picked.elements[i] = -input.lanes[i][labels[i]] * weights.back();
    if (smoothing > 0) spread.elements[i] = -WeightedTotal(input.lanes[i], input.weights);
  }
  const Element count = NarrowSum(weights, input.dtype);
  picked = Reduced(call, std::move(picked), count, NarrowSum);
  if (smoothing == 0) return picked;
  return Map(picked, Reduced(call, std::move(spread), count, Sum), input.dtype,
             [&](const Element& sharp, const Element& flat) {
               return (1 - smoothing) * sharp + flat * (smoothing / classes);
             });
}

Array LossOfProbabilities(const OpCall& call, const Classified& input, double smoothing) {
  std::vector<Elements> targets = Lanes(call.Read("target"), input.class_dim);
  Array losses{input.dtype, input.sample_sizes};
  Elements all_terms;
  for (size_t i = 0; i < targets.size(); ++i) {
    Elements terms;
    for (size_t c = 0; c < targets[i].size(); ++c) {
      const Element share = targets[i][c] * (1 - smoothing) + smoothing / targets[i].size();
      terms.push_back(-input.lanes[i][c] * share * input.weights[c]);
    }
    losses.elements.push_back(Sum(terms, input.dtype));
    all_terms.insert(all_terms.end(), terms.begin(), terms.end());
  }
  if (call.String("reduction") == "none") return losses;
  return Reduced(call, {input.dtype, {std::ssize(all_terms)}, all_terms},
                 Constant(losses.count(), input.dtype), Sum);
}

absl::Status NllLoss(OpCall& call) {
  ASSIGN_OR_RETURN(const Classified input, ReadClassified(call, false));
  return call.Return(LossOfIndices(call, input, 0));
}

absl::Status CrossEntropy(OpCall& call) {
  const Element& smoothing = call.Number("label_smoothing");
  if (!smoothing.exact() || !(smoothing.value >= 0 && smoothing.value <= 1)) {
    return Invalid("`label_smoothing` must be exact and lie in [0, 1]");
  }
  ASSIGN_OR_RETURN(const Classified input, ReadClassified(call, true));
  const Tensor& target = call.TensorArg("target");
  if (target.sizes() != call.self().sizes()) {
    return call.Return(LossOfIndices(call, input, smoothing.value));
  }
  if (target.dtype != input.dtype || call.Int("ignore_index") >= 0) {
    return Invalid("class probabilities need the input's dtype, and take no `ignore_index`");
  }
  return call.Return(LossOfProbabilities(call, input, smoothing.value));
}

using enum Backward;

constexpr OpEntry kOps[] = {
    {"cross_entropy", CrossEntropy, kSavesInputs},
    {"nll_loss", NllLoss, kSavesInputs},
    {"mse_loss", [](OpCall& call) { return PointwiseLoss(call, SquaredError); }, kSavesInputs},
    {"l1_loss", [](OpCall& call) { return PointwiseLoss(call, AbsoluteError); }, kSavesNothing},
    {"binary_cross_entropy_with_logits", BinaryCrossEntropyWithLogits, kSavesInputs},
};

}  // namespace

OpTable LossOps() { return kOps; }

}  // namespace lockstep::reference
