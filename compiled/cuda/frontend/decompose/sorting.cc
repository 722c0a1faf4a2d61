#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

Expr Order(Expr x, int64_t dim, bool descending) {
  return x.With(x.trace().ArgSort(StopGradient(x).id(), dim, descending));
}

// The first `count` values in sorted order, and their positions.
Results Leading(const OpArgs& args, std::optional<int64_t> count, bool descending) {
  const Expr x = AtLeast1d(args.Input());
  const int64_t dim = args.Dim("dim", x.rank());
  const Expr order = Order(x, dim, descending);
  if (args.Input().rank() == 0) return {args.Input(), order.Reshape({})};
  const Expr kept = order.Slice(dim, 0, count.value_or(x.size(dim)));
  return {x.GatherAlong(dim, kept), kept};
}

Results Sort(const OpArgs& args) { return Leading(args, std::nullopt, args.Bool("descending")); }

Results Quantile(const OpArgs& args) {
  const bool whole = args.IsNone("dim");
  const Expr x = whole ? args.Input().Reshape({args.Input().elements()}) : AtLeast1d(args.Input());
  const int64_t dim = whole ? 0 : args.Dim("dim", x.rank());
  const int64_t last = x.size(dim) - 1;
  const Expr order = Order(x, dim, /*descending=*/false);
  const Expr has_nan = IsNan(x).Reduce(Combiner::kMax, {dim}, true);
  const Shape shape = ReducedShape(
      args.Input().shape(), whole ? AllDims(args.Input().rank()) : Dims{dim}, args.Bool("keepdim"));
  const auto at = [&](double rank) {
    const Expr position = Where(has_nan, order.Slice(dim, last, 1), order.Slice(dim, rank, 1));
    return x.GatherAlong(dim, position).Reshape(shape);
  };

  // The rank is computed in the dtype of the input, and its rounding can change the elements.
  const double q = args.Real("q");
  const double rank = x.dtype() == DType::kFloat64 ? q * last : static_cast<float>(q) * last;
  const std::string interpolation = args.String("interpolation");
  if (interpolation == "nearest") return {at(std::nearbyint(rank))};
  const Expr lower = at(std::floor(rank));
  const Expr higher = at(std::ceil(rank));
  if (interpolation == "lower") return {lower};
  if (interpolation == "higher") return {higher};
  const double weight = interpolation == "midpoint" ? 0.5 : rank - std::floor(rank);
  const Expr gap = higher - lower;
  return {weight < 0.5 ? lower + gap * weight : higher - gap * (1 - weight)};
}

}  // namespace

Decompositions SortingDecompositions() {
  return {
      {"sort", Sort, ResultLayout::kLikeInput},
      {"argsort", [](const OpArgs& args) { return Results{Sort(args)[1]}; },
       ResultLayout::kLikeInput},
      {"topk",
       [](const OpArgs& args) { return Leading(args, args.Int("k"), args.Bool("largest")); }},
      {"quantile", Quantile},
  };
}

}  // namespace lockstep::cuda
