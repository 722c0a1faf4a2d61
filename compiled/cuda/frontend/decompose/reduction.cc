#include <algorithm>
#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

// "dim" is one dimension, a list of them, or None for all.
Dims DimsOf(const OpArgs& args) { return args.ReducedDims("dim", args.Input().rank()); }

Expr ReduceAsAsked(const OpArgs& args, Combiner combiner, Expr x) {
  return x.Reduce(combiner, DimsOf(args), args.Bool("keepdim"));
}

DType TotalType(Expr x) { return IsFloating(x.dtype()) ? x.dtype() : DType::kInt64; }

Results Sum(const OpArgs& args) {
  const Expr x = args.Input().To(args.TypeOr("dtype", TotalType(args.Input())));
  return {ReduceAsAsked(args, Combiner::kAdd, x)};
}

Results Average(const OpArgs& args) {
  const DType dtype = args.TypeOr("dtype", args.Input().dtype());
  return {Mean(args.Input().To(dtype).Widened(), DimsOf(args), args.Bool("keepdim")).To(dtype)};
}

Results Product(const OpArgs& args) {
  const DType dtype = TotalType(args.Input());
  return {ReduceAsAsked(args, Combiner::kMul, args.Input().To(dtype).Widened()).To(dtype)};
}

template <Combiner kCombiner>
Results Extreme(const OpArgs& args) {
  return {ReduceAsAsked(args, kCombiner, args.Input().Widened()).To(args.Input().dtype())};
}

// Unlike amax and amin, this counts NaNs as ties when it shares out the gradient.
template <Combiner kCombiner>
Results ExtremeOfAll(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  const Dims dims = AllDims(x.rank());
  const Expr extreme = x.Reduce(kCombiner, dims, false);
  if (!IsFloating(x.dtype())) return {extreme};
  const Expr tied = (x == extreme) | IsNan(x);
  const Expr shared = Where(tied, x, 0).Sum(dims, false) / tied.To(x.dtype()).Sum(dims, false);
  return {WithDerivativeOf(extreme, shared).To(args.Input().dtype())};
}

template <Combiner kCombiner>
Results ExtremeWithIndex(const OpArgs& args) {
  const bool flat = args.IsNone("dim");
  const Expr x = flat ? args.Input().Reshape({args.Input().elements()}) : AtLeast1d(args.Input());
  const int64_t dim = flat ? 0 : args.Dim("dim", x.rank());
  const Expr index = ArgExtreme(kCombiner, x, dim);
  const Shape shape = ReducedShape(args.Input().shape(), DimsOf(args), args.Bool("keepdim"));
  return {x.GatherAlong(dim, index).Reshape(shape), index.Reshape(shape)};
}

template <Combiner kCombiner>
Results IndexOfExtreme(const OpArgs& args) {
  return {ExtremeWithIndex<kCombiner>(args)[1]};
}

// Alone among reductions, any and all take an empty list to mean no dimension.
template <Combiner kCombiner>
Results Quantifier(const OpArgs& args) {
  const Expr x = args.Input();
  const bool none = !args.IsNone("dim") && args.Ints("dim").empty();
  const Expr truth =
      x.To(DType::kBool).Reduce(kCombiner, none ? Dims() : DimsOf(args), args.Bool("keepdim"));
  return {x.dtype() == DType::kUInt8 ? truth.To(DType::kUInt8) : truth};
}

Expr Variance(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  const Expr terms = SquaredDeviations(x, Mean(x, DimsOf(args), true));
  const double freedom = ReducedCount(x, DimsOf(args)) - args.Real("correction");
  return ReduceAsAsked(args, Combiner::kAdd, terms) / std::max(0.0, freedom);
}

Results LogSumExp(const OpArgs& args) {
  const Expr x = args.Input().Widened();
  const Expr finite = Where(IsInf(x), -INFINITY, StopGradient(x));
  const Expr largest = finite.Reduce(Combiner::kMax, DimsOf(args), true);
  const Expr shift = Where(IsInf(largest), 0, largest);
  const Expr sum = ReduceAsAsked(args, Combiner::kAdd, Exp(x - shift));
  return {(Log(sum) + shift.Reshape(sum.shape())).To(args.Input().dtype())};
}

Results CountNonzero(const OpArgs& args) {
  return {args.Input().To(DType::kBool).To(DType::kInt64).Sum(DimsOf(args), false)};
}

Results Norm(const OpArgs& args) {
  const Expr x = args.Input();
  return {
      VectorNorm(x.Widened(), args.Real("ord"), DimsOf(args), args.Bool("keepdim")).To(x.dtype())};
}

template <Expr (*kNormalize)(Expr, int64_t)>
Results AlongDim(const OpArgs& args) {
  const Expr x = args.Input();
  return {kNormalize(AtLeast1d(x).Widened(), args.Dim("dim", x.rank()))
              .Reshape(x.shape())
              .To(x.dtype())};
}

}  // namespace

Decompositions ReductionDecompositions() {
  return {
      {"sum", Sum},
      {"mean", Average},
      {"prod", Product},
      {"amax", Extreme<Combiner::kMax>},
      {"amin", Extreme<Combiner::kMin>},
      {"max", ExtremeWithIndex<Combiner::kMax>},
      {"min", ExtremeWithIndex<Combiner::kMin>},
      {"max_all", ExtremeOfAll<Combiner::kMax>},
      {"min_all", ExtremeOfAll<Combiner::kMin>},
      {"argmax", IndexOfExtreme<Combiner::kMax>},
      {"argmin", IndexOfExtreme<Combiner::kMin>},
      {"any", Quantifier<Combiner::kMax>},
      {"all", Quantifier<Combiner::kMin>},
      {"var", [](const OpArgs& args) { return Results{Variance(args).To(args.Input().dtype())}; }},
      {"std",
       [](const OpArgs& args) {
         return Results{SqrtWithFiniteSlope(Variance(args)).To(args.Input().dtype())};
       }},
      {"logsumexp", LogSumExp},
      {"count_nonzero", CountNonzero},
      {"vector_norm", Norm},
      {"softmax", AlongDim<Softmax>},
      {"log_softmax", AlongDim<LogSoftmax>},
  };
}

}  // namespace lockstep::cuda
