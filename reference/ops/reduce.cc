#include "reference/ops/reduce.h"

#include <algorithm>
#include <utility>

#include "program/op_spec.h"
#include "reference/numeric/functions.h"

namespace lockstep::reference {
namespace {

// The maximum, which kernels subtract to keep exponentials in range. Any shift gives the same
// result, so it is an exact number; its radius matters only through the rounding of x - shift.
Element Shift(const Elements& lane, DType dtype) {
  double largest = -kInfinity;
  for (const Element& x : lane) largest = std::max(largest, x.value);
  return Exact(largest, dtype);
}

Elements Shifted(const Elements& lane, DType dtype) {
  const Element shift = Shift(lane, dtype);
  double spread = 0;
  for (const Element& x : lane) spread = std::max(spread, x.radius);
  Elements shifted;
  for (const Element& x : lane) {
    shifted.push_back(Widened(Cast(Detached(x), dtype) - shift, spread * FormatOf(dtype).roundoff));
  }
  return shifted;
}

// A kernel may keep them in the tensor's dtype between its passes.
Elements Exponentials(Elements shifted, DType stored) {
  for (Element& x : shifted) x = Cast(Cast(Exp(x), stored), x.dtype);
  return shifted;
}

Elements Products(const Elements& a, const Elements& b) {
  Elements products;
  for (size_t i = 0; i < a.size(); ++i) products.push_back(a[i] * b[i]);
  return products;
}

// y * (g - sum(y * g)), which is its own transpose. The GPU kernel first rounds y * g.
absl::StatusOr<Elements> SoftmaxDerivative(const Elements&, const Elements& y, const Elements& g) {
  const DType dtype = y.front().dtype;
  const Elements weighted = Cast(Products(y, g), OpMath(dtype));
  const Element total = Cast(Sum(weighted, dtype), OpMath(dtype));
  Elements result;
  for (size_t i = 0; i < y.size(); ++i) {
    result.push_back(Cast(weighted[i] - ToOpMath(y[i]) * total, dtype));
  }
  return result;
}

Elements WideExponentials(const Elements& y) {
  Elements result;
  for (const Element& x : y) result.push_back(Exp(ToOpMath(x)));
  return result;
}

// PyTorch's forward derivatives recompute the probabilities with ops that each round.
Element WeightedMeanTangent(const Elements& x, const Elements& tangents) {
  const DType dtype = x.front().dtype;
  const Element shift = Shift(x, dtype);
  Elements weights;
  for (const Element& element : x) weights.push_back(Exp(element - shift));
  return Sum(Products(weights, tangents), dtype) / Sum(weights, dtype);
}

}  // namespace

Array Reduction::Apply(DType dtype, const std::function<Element(const Elements&)>& reduce) const {
  Array result{dtype, sizes};
  for (const Elements& lane : lanes) result.elements.push_back(reduce(lane));
  return result;
}

absl::StatusOr<Reduction> PlanReduction(const OpCall& call, const Array& input) {
  std::vector<int64_t> dims;
  if (call.spec().ParamIndex("dim") >= 0) {
    dims = call.Arg("dim").is_number() ? std::vector{call.Int("dim")} : call.Ints("dim");
  }
  const bool keepdim = call.spec().ParamIndex("keepdim") >= 0 && call.Bool("keepdim");
  ASSIGN_OR_RETURN(std::vector<bool> along, DimMask(dims, input.rank()));
  if (dims.empty()) along.flip();
  Reduction reduction{Lanes(input, along)};
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (along[dim]) reduction.lane_length *= input.sizes[dim];
    if (!along[dim] || keepdim) reduction.sizes.push_back(along[dim] ? 1 : input.sizes[dim]);
  }
  return reduction;
}

Element Mean(const Elements& terms, DType dtype) {
  const DType wide = OpMath(dtype);
  return Cast(Sum(Cast(terms, wide), wide) / static_cast<double>(terms.size()), dtype);
}

Element ProductValue(ElementSpan factors, DType dtype) {
  Element product = Constant(1, dtype);
  for (const Element& factor : factors) product = product * Detached(factor);
  if (!IsFloating(dtype)) return product;
  // Another order may take all the large factors first, or all the small ones.
  double largest = 1;
  double smallest = 1;
  Element nonzero_product = Exact(1, dtype);
  for (const Element& factor : factors) {
    if (!factor.finite() || factor.is(0)) continue;
    (factor.magnitude() > 1 ? largest : smallest) *= factor.magnitude();
    nonzero_product = nonzero_product * Detached(factor);
  }
  const FloatFormat& format = FormatOf(dtype);
  const bool may_underflow = smallest * format.roundoff < format.underflow;
  if (largest > format.max / 2 || (may_underflow && !product.finite())) return Unbounded(dtype);
  if (product.is(0) || (nonzero_product.exact() && !may_underflow)) return product;
  // Steps that were exact in this order need not be in another.
  const auto is_rounded = [](const Element& x) { return !x.exact(); };
  const double exact_steps =
      factors.size() - std::count_if(factors.begin(), factors.end(), is_rounded);
  return Widened(Loosened(product, std::max(0.0, exact_steps - 2)),
                 may_underflow ? factors.size() * format.underflow * largest : 0);
}

Element WithLanePull(const Element& result, const Elements& lane, LanePull pull) {
  if (TapeOf(lane) == nullptr) return Detached(result);
  const auto map = [pull = std::move(pull)](const Elements& x, const Elements& y,
                                            const Elements& g) {
    return absl::StatusOr<Elements>(pull(x, y.front(), g.front()));
  };
  return WithJointRule({result}, lane, {.pull = map}).front();
}

Element LogSumExp(const Elements& terms, DType dtype) {
  const Element shift = Shift(terms, dtype);
  Element result = Log(Sum(Exponentials(Shifted(terms, dtype), dtype), dtype)) + shift;
  if (!shift.finite()) {
    const auto is_plain = [](const Element& x) { return IsNan(x) == Truth::kNo; };
    result = std::all_of(terms.begin(), terms.end(), is_plain) ? shift : Unbounded(dtype);
  }
  return WithLanePull(result, terms, [](const Elements& x, const Element& y, const Element& g) {
    Elements gradients;
    for (const Element& element : x) gradients.push_back(g * Exp(element - y));
    return gradients;
  });
}

Elements Softmax(const Elements& lane) {
  if (lane.empty()) return lane;
  const DType dtype = lane.front().dtype;
  Elements result = Exponentials(Shifted(lane, OpMath(dtype)), dtype);
  const Element total = Sum(result, OpMath(dtype));
  for (Element& x : result) x = Cast(x / total, dtype);
  const auto push = [](const Elements& x, const Elements& y, const Elements& tangents) {
    const Element mean = WeightedMeanTangent(x, tangents);
    Elements pushed;
    for (size_t i = 0; i < y.size(); ++i) pushed.push_back(y[i] * (tangents[i] - mean));
    return absl::StatusOr<Elements>(pushed);
  };
  return WithJointRule(std::move(result), lane, {.pull = SoftmaxDerivative, .push = push});
}

Elements LogSoftmax(const Elements& lane) {
  if (lane.empty()) return lane;
  const DType dtype = lane.front().dtype;
  const DType wide = OpMath(dtype);
  Elements result = Shifted(lane, wide);
  // The CPU kernel keeps the sum and its logarithm in the tensor's dtype.
  const Element log_total = Cast(Log(Sum(Exponentials(result, wide), dtype)), wide);
  for (Element& x : result) x = Cast(x - log_total, dtype);
  const auto pull = [](const Elements&, const Elements& y, const Elements& g) {
    const Element total = ToOpMath(Sum(g, g.front().dtype));
    Elements gradients = WideExponentials(y);
    for (size_t i = 0; i < y.size(); ++i) gradients[i] = ToOpMath(g[i]) - gradients[i] * total;
    return absl::StatusOr<Elements>(gradients);
  };
  const auto push = [](const Elements& x, const Elements&, const Elements& tangents) {
    const Element mean = WeightedMeanTangent(x, tangents);
    Elements pushed;
    for (const Element& tangent : tangents) pushed.push_back(tangent - mean);
    return absl::StatusOr<Elements>(pushed);
  };
  return WithJointRule(std::move(result), lane, {.pull = pull, .push = push});
}

}  // namespace lockstep::reference
