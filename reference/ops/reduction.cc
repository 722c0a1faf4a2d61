#include <algorithm>

#include "reference/numeric/arithmetic.h"
#include "reference/ops/reduce.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

absl::Status Reduce(OpCall& call, DType dtype, Element (*reduce)(const Elements&, DType)) {
  ASSIGN_OR_RETURN(const Array input, Convert(call.Read("input"), dtype));
  ASSIGN_OR_RETURN(const Reduction plan, PlanReduction(call, input));
  return call.Return(plan.Apply(dtype, [&](const Elements& lane) { return reduce(lane, dtype); }));
}

absl::Status SumOp(OpCall& call) {
  if (!IsFloating(call.DTypeOr(call.self().dtype)) && call.machine().Tracked(call.self()) != 0) {
    return Invalid("PyTorch cannot sum a tensor that needs a gradient into integers");
  }
  return Reduce(call, call.DTypeOr(AccumulatedResult(call.self().dtype)),
                [](const Elements& lane, DType dtype) { return Sum(lane, dtype); });
}

// Backward expands and then divides, so a second derivative rounds each term before it sums them.
Element MeanOfQuotients(const Elements& lane, DType dtype) {
  const Element mean = Mean(lane, dtype);
  if (mean.node == nullptr) return mean;
  Elements quotients;
  for (const Element& x : lane) quotients.push_back(x / static_cast<double>(lane.size()));
  const Element total = Sum(quotients, dtype);
  return WithUnitDerivative(Detached(mean), {&total, 1});
}

absl::Status MeanOp(OpCall& call) {
  const DType dtype = call.DTypeOr(call.self().dtype);
  return IsFloating(dtype) ? Reduce(call, dtype, MeanOfQuotients)
                           : Invalid("`dtype` must be a float");
}

Elements ProductGradients(const Elements& x, const Element& y, const Element& g) {
  Elements gradients;
  if (std::none_of(x.begin(), x.end(),
                   [](const Element& factor) { return factor.may_be_zero(); })) {
    for (const Element& factor : x) gradients.push_back(g * Loosened(y / factor, 1));
    return gradients;
  }
  // The product of the factors before each one, times that of the factors after it.
  Elements after(x.size(), Exact(1, y.dtype));
  for (size_t i = x.size() - 1; i > 0; --i) after[i - 1] = after[i] * x[i];
  Element before = Exact(1, y.dtype);
  for (size_t i = 0; i < x.size(); ++i) {
    const Element others = Loosened(before * after[i], x.size() + 4);
    gradients.push_back(g * (y.finite() ? others : Unbounded(y.dtype)));
    before = before * x[i];
  }
  return gradients;
}

absl::Status Prod(OpCall& call) {
  if (!call.Has("dim") && call.Bool("keepdim")) return Invalid("`keepdim` needs `dim`");
  return Reduce(call, AccumulatedResult(call.self().dtype), [](const Elements& lane, DType dtype) {
    return WithLanePull(ProductValue(lane, dtype), lane, ProductGradients);
  });
}

absl::StatusOr<Reduction> PlanSelection(const OpCall& call) {
  ASSIGN_OR_RETURN(Reduction plan, PlanReduction(call, call.Read("input")));
  if (plan.lane_length == 0) return Invalid("there are no elements to choose from");
  return plan;
}

Array Extremes(const OpCall& call, const Reduction& plan, Extreme extreme, TieGradient ties) {
  return plan.Apply(call.self().dtype,
                    [&](const Elements& lane) { return Extremum(lane, extreme, ties); });
}

Array ExtremeIndices(const OpCall& call, const Reduction& plan, Extreme extreme) {
  return plan.Apply(DType::kInt64, [&](const Elements& lane) {
    return call.machine().TiedIndex(ExtremeCandidates(lane, extreme));
  });
}

template <Extreme kExtreme>
absl::Status ExtremeValues(OpCall& call) {
  ASSIGN_OR_RETURN(const Reduction plan, PlanSelection(call));
  return call.Return(Extremes(call, plan, kExtreme, TieGradient::kSplit));
}

template <Extreme kExtreme>
absl::Status ExtremeOfAll(OpCall& call) {
  if (call.Batched() == 0) return ExtremeValues<kExtreme>(call);
  // The batching rule reduces along a dimension, which picks one of the ties.
  ASSIGN_OR_RETURN(const Reduction plan, PlanSelection(call));
  return call.Return(Extremes(call, plan, kExtreme, TieGradient::kToAny));
}

template <Extreme kExtreme>
absl::Status ExtremeValuesAndIndices(OpCall& call) {
  ASSIGN_OR_RETURN(const Reduction plan, PlanSelection(call));
  RETURN_IF_ERROR(call.Return(Extremes(call, plan, kExtreme, TieGradient::kToAny)));
  return call.Return(ExtremeIndices(call, plan, kExtreme));
}

template <Extreme kExtreme>
absl::Status ArgExtreme(OpCall& call) {
  ASSIGN_OR_RETURN(const Reduction plan, PlanSelection(call));
  return call.Return(ExtremeIndices(call, plan, kExtreme));
}

absl::Status ReduceTruths(OpCall& call, DType dtype, Element (*reduce)(const Elements&)) {
  if (call.Has("dim") && call.Ints("dim").empty()) return Invalid("`dim` is empty");
  ASSIGN_OR_RETURN(const Array truths, Convert(call.Read("input"), DType::kBool));
  ASSIGN_OR_RETURN(const Reduction plan, PlanReduction(call, truths));
  return call.Return(
      plan.Apply(dtype, [&](const Elements& lane) { return Cast(reduce(lane), dtype); }));
}

// For uint8, `any` and `all` keep the dtype.
DType TruthDType(const OpCall& call) {
  return call.self().dtype == DType::kUInt8 ? DType::kUInt8 : DType::kBool;
}

absl::Status Any(OpCall& call) {
  return ReduceTruths(call, TruthDType(call),
                      [](const Elements& lane) { return Sum(lane, DType::kBool); });
}

absl::Status All(OpCall& call) {
  return ReduceTruths(call, TruthDType(call),
                      [](const Elements& lane) { return ProductValue(lane, DType::kBool); });
}

absl::Status CountNonzero(OpCall& call) {
  return ReduceTruths(call, DType::kInt64, [](const Elements& lane) {
    return Sum(Cast(lane, DType::kInt64), DType::kInt64);
  });
}

template <Elements (*kFunction)(const Elements&)>
absl::Status AlongDim(OpCall& call) {
  const Array input = call.Read("input");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), input.rank()));
  std::vector<Elements> lanes = Lanes(input, dim);
  for (Elements& lane : lanes) lane = kFunction(lane);
  return call.Return(FromLanes(input.dtype, input.sizes, dim, lanes));
}

constexpr OpEntry kOps[] = {
    {"sum", SumOp, kSavesNothing, kContiguous},
    {"mean", MeanOp, kSavesNothing, kContiguous},
    {"prod", Prod, kSavesBoth, kContiguous},
    {"amax", ExtremeValues<Extreme::kMax>, kSavesBoth, kContiguous},
    {"amin", ExtremeValues<Extreme::kMin>, kSavesBoth, kContiguous},
    {"max_all", ExtremeOfAll<Extreme::kMax>},
    {"min_all", ExtremeOfAll<Extreme::kMin>},
    {"max", ExtremeValuesAndIndices<Extreme::kMax>, kSavesIndices},
    {"min", ExtremeValuesAndIndices<Extreme::kMin>, kSavesIndices},
    {"argmax", ArgExtreme<Extreme::kMax>},
    {"argmin", ArgExtreme<Extreme::kMin>},
    {"any", Any},
    {"all", All},
    {"count_nonzero", CountNonzero},
    {"logsumexp",
     [](OpCall& call) {
       return call.Ints("dim").empty() ? Invalid("`dim` is empty")
                                       : Reduce(call, call.self().dtype, LogSumExp);
     }},
    {"softmax", AlongDim<Softmax>, kSavesResult, kContiguous},
    {"log_softmax", AlongDim<LogSoftmax>, kSavesResult, kContiguous},
};

}  // namespace

OpTable ReductionOps() { return kOps; }

}  // namespace lockstep::reference
