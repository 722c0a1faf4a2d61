#include <algorithm>

#include "reference/numeric/functions.h"
#include "reference/ops/reduce.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// In OpMath, by two passes or by Welford's updates.
Element WideVariance(const Elements& lane, DType dtype, const Element& divisor) {
  const DType wide = OpMath(dtype);
  Elements x = Cast(Detached(lane), wide);
  double largest = 0;
  for (const Element& element : x) {
    if (!element.finite()) return element.unbounded() ? Unbounded(wide) : Exact(kNaN, wide);
    largest = std::max(largest, element.magnitude());
  }
  if (divisor.low() <= 0) return x.size() <= 1 ? Exact(kNaN, wide) : Unbounded(wide);
  // A running mean rounds at every step, even where the sum would be exact.
  const Element mean = Widened(Mean(x, wide), (x.size() + 2) * FormatOf(wide).roundoff * largest);
  for (Element& element : x) element = element - mean;
  return NonNegative(Dot(x, x, wide) / Cast(divisor, wide));
}

Elements VarianceGradients(const Elements& x, const Element& g, const Element& divisor) {
  const Element mean = Mean(x, g.dtype);
  const Element scale = divisor.low() > 0 ? Cast(2 / divisor, g.dtype) * g : Unbounded(g.dtype);
  Elements gradients;
  for (const Element& element : x) gradients.push_back(scale * (element - mean));
  return gradients;
}

// g / y, which PyTorch takes as zero where y is zero.
Element GuardedQuotient(const Element& g, const Element& y) {
  if (!y.is(0)) return g / y;
  // It divides first and masks afterwards, which a second derivative sees.
  return y.node == nullptr && g.finite() ? Exact(0, g.dtype) : g * Unbounded(g.dtype);
}

template <bool kRoot>
absl::Status Spread(OpCall& call) {
  const DType dtype = call.self().dtype;
  ASSIGN_OR_RETURN(const Reduction plan, PlanReduction(call, call.Read("input")));
  const Element divisor = plan.lane_length - Cast(call.Number("correction"), DType::kFloat64);
  return call.Return(plan.Apply(dtype, [&](const Elements& lane) {
    const Element variance = WideVariance(lane, dtype, divisor);
    return WithLanePull(Cast(kRoot ? Sqrt(variance) : variance, dtype), lane,
                        [divisor](const Elements& x, const Element& y, const Element& g) {
                          return VarianceGradients(x, kRoot ? GuardedQuotient(g, 2 * y) : g,
                                                   divisor);
                        });
  }));
}

Element PowerNorm(const Elements& lane, DType dtype, const Element& order) {
  const DType wide = OpMath(dtype);
  const Element power = Cast(order, wide);
  Elements terms = Cast(Detached(lane), wide);
  for (Element& x : terms) x = PowScalar(Abs(x), power);
  const Element total = NonNegative(Sum(terms, wide));
  const Element norm = order.is(2) ? Sqrt(total) : PowScalar(total, 1 / power);
  return WithLanePull(
      Cast(norm, dtype), lane, [order](const Elements& x, const Element& y, const Element& g) {
        const Element lowered = Cast(order - 1, y.dtype);
        const Element scale = GuardedQuotient(g, PowScalar(y, lowered));
        Elements gradients;
        for (const Element& element : x) {
          const Element slope = order.is(2) || element.is(0)
                                    ? element
                                    : Sign(element) * PowScalar(Abs(element), lowered);
          gradients.push_back(slope * scale);
        }
        return gradients;
      });
}

Element Norm(const Elements& lane, DType dtype, const Element& order) {
  if (order.is(0)) return Sum(Cast(Cast(lane, DType::kBool), dtype), dtype);
  if (order.finite() && !order.is(1)) return PowerNorm(lane, dtype, order);
  Elements sizes;
  for (const Element& x : lane) sizes.push_back(Abs(x));
  if (order.is(1)) return Sum(sizes, dtype);
  return Extremum(sizes, order.value > 0 ? Extreme::kMax : Extreme::kMin, TieGradient::kSplit);
}

absl::Status VectorNorm(OpCall& call) {
  const DType dtype = call.self().dtype;
  const Element order = Cast(call.Number("ord"), DType::kFloat64);
  if (!order.exact() || order.is_nan()) return Invalid("`ord` must be an exact number");
  ASSIGN_OR_RETURN(const Reduction plan, PlanReduction(call, call.Read("input")));
  if (plan.lane_length == 0 && (order.value < 0 || !order.finite())) {
    return Invalid("this norm of no elements has no value");
  }
  RETURN_IF_ERROR(call.Return(
      plan.Apply(dtype, [&](const Elements& lane) { return Norm(lane, dtype, order); })));
  if (order.is(0)) call.AllowAbsentGradients();
  return absl::OkStatus();
}

constexpr OpEntry kOps[] = {
    {"var", Spread<false>, Backward::kSavesInputs},
    {"std", Spread<true>},
    {"vector_norm", VectorNorm},
};

}  // namespace

OpTable StatisticsOps() { return kOps; }

}  // namespace lockstep::reference
