#include "reference/ops/network/standardize.h"

#include <algorithm>

#include "reference/numeric/forms.h"
#include "reference/numeric/functions.h"

namespace lockstep::reference {
namespace {

struct Scaling {
  Element mean;
  Element rstd;
};

Scaling ScalingOf(const Moments& moments, const NormStyle& style) {
  const Element variance = Cast(moments.variance, style.step) + Cast(style.eps, style.step);
  return {Cast(moments.mean, style.step), Rsqrt(variance)};
}

Scaling AsSaved(const Scaling& scaling, const NormStyle& style) {
  return {Cast(Cast(scaling.mean, style.saved), style.step),
          Cast(Cast(scaling.rstd, style.saved), style.step)};
}

// What rounding errors are relative to, in forms that scale before they subtract the mean.
double Uncentred(const Element& x, const Scaling& scaling) {
  return (x.magnitude() + scaling.mean.magnitude()) * scaling.rstd.magnitude();
}

Elements Scaled(const Elements& lane, const Scaling& scaling, const NormStyle& style) {
  const double error = 4 * FormatOf(style.wide).roundoff;
  Elements scaled;
  for (const Element& x : lane) {
    const Element centred = Cast(x, style.step) - scaling.mean;
    scaled.push_back(Widened(centred * scaling.rstd, error * Uncentred(x, scaling)));
  }
  return scaled;
}

// The Jacobian is symmetric, so this gives both gradients and tangents:
// rstd * (g - mean(g) - y * mean(g * y)).
Elements TimesJacobian(const Elements& lane, Elements g, const NormStyle& style) {
  const DType step = style.step;
  const auto count = static_cast<double>(lane.size());
  const Scaling scaling = AsSaved(ScalingOf(MomentsOf(lane, style), style), style);
  const Elements y = Scaled(lane, scaling, style);
  g = Cast(std::move(g), step);
  Elements products;
  double uncentred_products = 0;
  for (size_t i = 0; i < lane.size(); ++i) {
    products.push_back(g[i] * y[i]);
    uncentred_products += g[i].magnitude() * Uncentred(lane[i], scaling) / count;
  }
  const Element mean_g = style.centred ? Sum(g, step) / count : Exact(0, step);
  const Element mean_product = Sum(products, step) / count;
  const double expanded_roundoff =
      8 * FormatOf(style.wide).roundoff + count / 2 * FormatOf(OpMath(step)).roundoff;
  Elements result;
  for (size_t i = 0; i < lane.size(); ++i) {
    const double error = expanded_roundoff * Uncentred(lane[i], scaling) * uncentred_products +
                         2 * FormatOf(step).roundoff * (g[i].magnitude() + mean_g.magnitude());
    result.push_back(Widened(g[i] - mean_g - y[i] * mean_product, error) * scaling.rstd);
  }
  return result;
}

}  // namespace

Moments MomentsOf(const Elements& lane, const NormStyle& style) {
  const DType wide = OpMath(style.step);
  const double roundoff = FormatOf(wide).roundoff;
  const auto count = static_cast<double>(lane.size());
  Elements deviations = Cast(lane, wide);
  double largest = 0;
  double total = 0;
  double squares = 0;
  for (const Element& x : lane) {
    largest = std::max(largest, x.magnitude());
    total += x.magnitude();
    squares += x.magnitude() * x.magnitude();
  }
  Element mean = Exact(0, wide);
  if (style.centred) {
    // Welford's running mean rounds even where the sum is exact.
    mean = Widened(Sum(deviations, wide) / count, roundoff * (2 * largest + total / 4));
    for (Element& x : deviations) x = x - mean;
  }
  Element variance = Dot(deviations, deviations, wide) / count;
  if (style.raw_moments) variance = Widened(variance, roundoff * (4 / count + 1) * squares);
  return {mean, NonNegative(variance)};
}

Standardized StandardizeBy(const Elements& lane, const Moments& moments, const NormStyle& style) {
  const Scaling scaling = ScalingOf(moments, style);
  const Elements forward = Scaled(lane, scaling, style);
  if (style.saved == style.step) return {forward, forward};
  return {forward, Scaled(lane, AsSaved(scaling, style), style)};
}

Standardized Standardize(const Elements& lane, const NormStyle& style) {
  const Elements values = Detached(lane);
  Standardized result = StandardizeBy(values, MomentsOf(values, style), style);
  const JointRule::Map jacobian = [style](const Elements& inputs, const Elements&,
                                          const Elements& directions) {
    return TimesJacobian(inputs, directions, style);
  };
  result.saved = WithJointRule(result.saved, lane, {.pull = jacobian, .push = jacobian});
  for (size_t i = 0; i < lane.size(); ++i) result.forward[i].node = result.saved[i].node;
  return result;
}

}  // namespace lockstep::reference
