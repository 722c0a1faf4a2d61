#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

// Reductions over groups that an index tensor chooses.
namespace lockstep::cuda {
namespace {

Combiner CombinerNamed(const std::string& reduce) {
  if (reduce == "prod") return Combiner::kMul;
  if (reduce == "amax") return Combiner::kMax;
  return reduce == "amin" ? Combiner::kMin : Combiner::kAdd;
}

// For integers, rounds down. `count` is positive.
Expr DivideByCount(Expr sum, Expr count) {
  if (IsFloating(sum.dtype())) return sum / count.To(sum.dtype());
  const Expr wide = sum.To(DType::kInt64);
  return wide / count - (wide % count < 0).To(DType::kInt64);
}

// The identity that stands in for an excluded element may equal the extreme, but takes no share.
Expr ShareAmongSources(Expr extremes, Expr untouched, Expr targets, Expr source) {
  const Expr tied = source == extremes.Gather(targets);
  const Expr zeros = extremes.Filled(0);
  const Expr ties = zeros.Scatter(Combiner::kAdd, targets, tied.To(source.dtype()));
  const Expr shares = Where(tied, source, 0) / ties.Gather(targets);
  return WithDerivativeOf(extremes, untouched.Scatter(Combiner::kAdd, targets, shares));
}

Results ScatterReduce(const OpArgs& args) {
  Trace& trace = args.trace();
  const Expr input = args.Input();
  const Expr index = AtLeast1d(args.Tensor("index")).To(DType::kInt64);
  if (index.elements() == 0) {
    // Nothing is scattered, but `src` still gets a gradient of zeros.
    const Expr none = index.Reshape({0});
    return {input.Scatter(Combiner::kSet, none, args.Tensor("src").Gather(none))};
  }
  Expr base = AtLeast1d(input).Widened();
  Expr source = AtLeast1d(args.Tensor("src")).Widened();
  for (int d = 0; d < index.rank(); ++d) source = source.Slice(d, 0, index.size(d));
  const Expr targets =
      index.With(trace.FlatIndicesAlong(base.shape(), args.Dim("dim", base.rank()), index.id()));

  const Combiner combiner = CombinerNamed(args.String("reduce"));
  const bool include_self = args.Bool("include_self");
  const Expr hits = Full(trace, DType::kInt64, base.shape(), 0)
                        .Scatter(Combiner::kAdd, targets, targets.Filled(1));
  if (!include_self) {
    const prim::Bits identity = prim::CombinerIdentity(combiner, base.dtype());
    base = Where(hits > 0, base.With(trace.SplatBits(base.type(), identity)), base);
  }
  Expr result = base.Scatter(combiner, targets, source);
  const bool extreme = combiner == Combiner::kMax || combiner == Combiner::kMin;
  if (extreme && !include_self && IsFloating(base.dtype())) {
    result = ShareAmongSources(result, base, targets, source);
  }
  if (args.String("reduce") == "mean") {
    result = DivideByCount(result, include_self ? hits + 1 : Max(hits, hits.Constant(1)));
  }
  return {result.Reshape(input.shape()).To(input.dtype())};
}

// bool [bags, indices]: whether each index is in each bag.
Expr BagMembers(const OpArgs& args) {
  const Expr indices = args.Input();
  if (args.IsNone("offsets")) return indices.To(DType::kBool).Filled(1);
  const Expr starts = args.Tensor("offsets").To(DType::kInt64);
  const Expr end = Full(args.trace(), DType::kInt64, {1}, indices.elements());
  const Expr ends = Concat({starts, end}, 0).Slice(0, 1, starts.size(0));
  const Expr positions = Iota(args.trace(), indices.elements());
  return (starts.Unsqueeze(1) <= positions) & (positions < ends.Unsqueeze(1));
}

// An empty bag gives zeros in every mode.
Results EmbeddingBag(const OpArgs& args) {
  const Expr weight = args.Tensor("weight");
  const Expr rows = TakeAlong(weight.Widened(), 0, args.Input().To(DType::kInt64));
  const Expr members = BagMembers(args).Unsqueeze(2);
  const Expr counts = members.To(DType::kInt64).Sum({1}, false);
  const std::string mode = args.String("mode");
  if (mode == "max" && members.size(1) > 0) {
    const Expr candidates = Where(members, rows, -INFINITY);
    const Expr first = ArgExtreme(Combiner::kMax, candidates, 1);
    return {Where(counts > 0, candidates.GatherAlong(1, first).Squeeze(1), 0).To(weight.dtype())};
  }
  const Expr sums = Where(members, rows, 0).Sum({1}, false);
  return {(mode == "mean" ? DivideByCount(sums, Max(counts, counts.Constant(1))) : sums)
              .To(weight.dtype())};
}

}  // namespace

Decompositions GroupedReductionDecompositions() {
  return {{"scatter_reduce", ScatterReduce}, {"embedding_bag", EmbeddingBag}};
}

}  // namespace lockstep::cuda
