#include <algorithm>

#include "reference/numeric/accumulator.h"
#include "reference/numeric/functions.h"
#include "reference/ops/reduce.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;

// A GPU scan combines the terms as a tree, in their own dtype.
Elements RunningSums(const Elements& terms) {
  Elements sums;
  if (terms.empty()) return sums;
  const DType dtype = terms.front().dtype;
  if (!IsFloating(dtype)) {
    for (const Element& term : terms) sums.push_back(sums.empty() ? term : sums.back() + term);
    return sums;
  }
  Accumulator sum(dtype);
  for (const Element& term : terms) {
    sum.Add(term);
    sums.push_back(sum.Total(dtype));
  }
  const auto pull = [](const Elements&, const Elements&, const Elements& g) {
    const Elements reversed = RunningSums({g.rbegin(), g.rend()});
    return absl::StatusOr<Elements>(Elements(reversed.rbegin(), reversed.rend()));
  };
  const auto push = [](const Elements&, const Elements&, const Elements& tangents) {
    return absl::StatusOr<Elements>(RunningSums(tangents));
  };
  return WithJointRule(std::move(sums), terms, {.pull = pull, .push = push});
}

absl::StatusOr<Elements> RunningProductGradients(const Elements& x, const Elements& y,
                                                 const Elements& g) {
  const size_t count = x.size();
  Elements gradients(count);
  if (std::none_of(x.begin(), x.end(),
                   [](const Element& factor) { return factor.may_be_zero(); })) {
    Elements weighted;
    for (size_t i = count; i-- > 0;) weighted.push_back(g[i] * y[i]);
    const Elements tails = RunningSums(weighted);
    // A zero elsewhere in the tensor makes PyTorch take a longer way to the same quotient.
    for (size_t i = 0; i < count; ++i) gradients[i] = Loosened(tails[count - 1 - i] / x[i], 1);
    return gradients;
  }
  for (size_t i = 0; i < count; ++i) {
    Element others = i == 0 ? Exact(1, x[i].dtype) : y[i - 1];
    Elements terms;
    for (size_t j = i; j < count; ++j) {
      if (j > i) others = others * x[j];
      terms.push_back(y[j].finite() ? Loosened(g[j] * others, j + 5) : Unbounded(others.dtype));
    }
    gradients[i] = NarrowSum(terms, others.dtype);
  }
  return gradients;
}

Elements RunningProducts(const Elements& factors) {
  Elements products;
  for (size_t i = 0; i < factors.size(); ++i) {
    products.push_back(ProductValue({factors.data(), i + 1}, factors[i].dtype));
  }
  return WithJointRule(std::move(products), factors, {.pull = RunningProductGradients});
}

// PyTorch works with logarithms throughout, so each rounding is relative to their size.
absl::StatusOr<Elements> RunningLogSumExpGradients(const Elements& x, const Elements& y,
                                                   const Elements& g) {
  Elements gradients;
  for (size_t i = 0; i < x.size(); ++i) {
    Elements terms;
    for (size_t j = i; j < x.size(); ++j) {
      const double log_g = g[j].is(0) ? 0 : std::abs(std::log(g[j].magnitude()));
      const double size = 2 + log_g + x[i].magnitude() + y[j].magnitude();
      const double steps = IsHalf(g[j].dtype) ? 4 : 8 + x.size() - i;
      terms.push_back(Loosened(g[j] * Exp(x[i] - y[j]), steps * size));
    }
    gradients.push_back(NarrowSum(terms, x[i].dtype));
  }
  return gradients;
}

Elements RunningLogSumExps(const Elements& terms) {
  Elements sums;
  double largest = 1;
  for (const Element& term : Detached(terms)) {
    sums.push_back(sums.empty() ? term : LogAddExp(sums.back(), term));
    if (term.finite()) largest = std::max(largest, term.magnitude());
    sums.back() =
        Widened(sums.back(), sums.size() > 1 ? FormatOf(term.dtype).roundoff * largest : 0);
  }
  // A kernel may shift the whole lane by its maximum. That and the way back round even the first.
  for (Element& sum : sums) {
    if (sums.size() > 1) sum = Widened(sum, 4 * FormatOf(OpMath(sum.dtype)).roundoff * largest);
  }
  return WithJointRule(std::move(sums), terms, {.pull = RunningLogSumExpGradients});
}

template <Elements (*kScan)(const Elements&), bool kQuadratic>
absl::Status Scan(OpCall& call) {
  const DType dtype = AccumulatedResult(call.self().dtype);
  ASSIGN_OR_RETURN(const Array input, Convert(call.Read("input"), dtype));
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), input.rank()));
  if (kQuadratic) RETURN_IF_ERROR(call.machine().Charge(8 * input.count() * input.size(dim)));
  std::vector<Elements> lanes = Lanes(input, dim);
  for (Elements& lane : lanes) lane = kScan(lane);
  return call.Return(FromLanes(dtype, input.sizes, dim, lanes));
}

template <Extreme kExtreme>
absl::Status RunningExtreme(OpCall& call) {
  const Array input = call.Read("input");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), input.rank()));
  std::vector<Elements> values = Lanes(input, dim);
  std::vector<Elements> indices(values.size());
  for (size_t lane = 0; lane < values.size(); ++lane) {
    Elements rivals;
    std::vector<int64_t> positions;
    for (size_t i = 0; i < values[lane].size(); ++i) {
      rivals.push_back(values[lane][i]);
      positions.push_back(i);
      RETURN_IF_ERROR(call.machine().Charge(8 * rivals.size()));
      size_t kept = 0;
      for (const int64_t candidate : ExtremeCandidates(rivals, kExtreme)) {
        rivals[kept] = rivals[candidate];
        positions[kept++] = positions[candidate];
      }
      rivals.resize(kept);
      positions.resize(kept);
      values[lane][i] = Extremum(rivals, kExtreme, TieGradient::kToAny);
      indices[lane].push_back(call.machine().TiedIndex(positions));
    }
  }
  RETURN_IF_ERROR(call.Return(FromLanes(input.dtype, input.sizes, dim, values)));
  return call.Return(FromLanes(DType::kInt64, input.sizes, dim, indices));
}

constexpr OpEntry kOps[] = {
    {"cumsum", Scan<RunningSums, false>, kSavesNothing},
    {"cumprod", Scan<RunningProducts, true>},
    {"logcumsumexp", Scan<RunningLogSumExps, true>},
    {"cummax", RunningExtreme<Extreme::kMax>, kSavesInputs},
    {"cummin", RunningExtreme<Extreme::kMin>, kSavesInputs},
};

}  // namespace

OpTable CumulativeOps() { return kOps; }

}  // namespace lockstep::reference
