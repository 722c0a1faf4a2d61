#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

Results Accumulate(const OpArgs& args, Combiner combiner) {
  const Expr input = args.Input();
  const DType dtype = IsFloating(input.dtype()) ? input.dtype() : DType::kInt64;
  const Expr x = AtLeast1d(input).To(dtype).Widened();
  return {x.Scan(combiner, args.Dim("dim", x.rank())).Reshape(input.shape()).To(dtype)};
}

// Of equal elements, and of NaNs, the latest is the one reported.
Results RunningExtreme(const OpArgs& args, Combiner combiner) {
  const Expr x = AtLeast1d(args.Input());
  const int64_t dim = args.Dim("dim", x.rank());
  const Expr is_record = (x == StopGradient(x).Scan(combiner, dim)) | (x != x);
  const Expr latest = Where(is_record, x.Positions(dim), 0).Scan(Combiner::kMax, dim);
  const Shape shape = args.Input().shape();
  return {x.GatherAlong(dim, latest).Reshape(shape), latest.Reshape(shape)};
}

Expr LogOfSummedExps(Expr x, Expr y) {
  const Expr larger = Max(x, y);
  const Expr value = larger + Apply(Fn::kLog1p, Exp(Min(x, y) - larger));
  return WithPartials(Where(IsInf(larger), larger, value), {x, y}, [](const PartialArgs& p) {
    // Two equal infinities must not leave a NaN that later rounds multiply by 0.
    const Expr same_infinity = IsInf(p.y) & (p.x[0] == p.x[1]);
    return p.g * Sigmoid(Where(same_infinity, 0, p.x[p.wrt] - p.x[1 - p.wrt]));
  });
}

// No combiner does this, so each round doubles the number of elements that a position has seen.
Results LogCumSumExp(const OpArgs& args) {
  Expr x = AtLeast1d(args.Input()).Widened();
  const int64_t dim = args.Dim("dim", x.rank());
  const int64_t size = x.size(dim);
  for (int64_t seen = 1; seen < size; seen *= 2) {
    const Expr joined =
        LogOfSummedExps(x.Slice(dim, 0, size - seen), x.Slice(dim, seen, size - seen));
    x = x.With(x.trace().UpdateAlong(x.id(), joined.id(), dim, seen));
  }
  return {x.Reshape(args.Input().shape()).To(args.Input().dtype())};
}

}  // namespace

Decompositions CumulativeDecompositions() {
  return {
      {"cumsum", [](const OpArgs& args) { return Accumulate(args, Combiner::kAdd); }},
      {"cumprod", [](const OpArgs& args) { return Accumulate(args, Combiner::kMul); }},
      {"cummax", [](const OpArgs& args) { return RunningExtreme(args, Combiner::kMax); }},
      {"cummin", [](const OpArgs& args) { return RunningExtreme(args, Combiner::kMin); }},
      {"logcumsumexp", LogCumSumExp},
  };
}

}  // namespace lockstep::cuda
