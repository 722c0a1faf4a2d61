#include "compiled/cuda/frontend/differentiate/rules.h"

#include <algorithm>
#include <utility>

namespace lockstep::cuda {
namespace {

using P = const Primal&;
using prim::Op;

// The primitive with `value` for operand `wrt`, and zeros for its other float operands.
Expr Linear(P p, int wrt, Expr value) {
  prim::Node node = p.node;
  for (size_t i = 0; i < p.x.size(); ++i) {
    if (i != wrt && IsFloating(p.x[i].dtype())) node.operands[i] = p.x[i].Filled(0).id();
  }
  node.operands[wrt] = value.id();
  return value.With(value.trace().Append(std::move(node)));
}

Expr Pointwise(P p, int wrt, Expr g) { return PartialOf(p.node.fn)({g, p.x, p.y, wrt}); }

Expr BroadcastAdjoint(P p, int, Expr g) {
  Dims grown;
  for (int d = 0; d < g.rank(); ++d) {
    if (p.x[0].size(d) != g.size(d)) grown.push_back(d);
  }
  return g.Sum(grown, /*keep_dims=*/true);
}

Dims Inverse(const Dims& permutation) {
  Dims inverse(permutation.size());
  for (size_t d = 0; d < permutation.size(); ++d) inverse[permutation[d]] = d;
  return inverse;
}

// For a slice or a strided read: elements that were read several times get the sum.
Expr ReadAdjoint(P p, int, Expr g) {
  Trace& trace = g.trace();
  Layout layout = prim::AccessLayout(trace.graph(), p.node);
  Dims repeated;
  for (int d = 0; d < layout.rank(); ++d) {
    if (layout.strides[d] != 0 || layout.sizes[d] <= 1) continue;
    repeated.push_back(d);
    layout.sizes[d] = 1;
  }
  g = g.Sum(repeated, /*keep_dims=*/true);
  const Expr zeros = p.x[0].Filled(0);
  if (prim::NestingOrder(layout)) return g.With(trace.StridedWrite(zeros.id(), g.id(), layout));
  return zeros.Scatter(Combiner::kAdd, g.With(trace.LayoutIndices(layout)), g);
}

// For an update_slice or a strided write: what was overwritten gets nothing.
Expr WriteAdjoint(P p, int wrt, Expr g) {
  return wrt == 0 ? Linear(p, 0, g) : g.Read(prim::AccessLayout(g.trace().graph(), p.node));
}

Expr Transposed(Expr matrix) { return matrix.MoveDim(matrix.rank() - 1, matrix.rank() - 2); }

// Moves elements `steps` places along `dim`, towards its end if positive; `fill` enters.
Expr Shifted(Expr x, int64_t dim, int64_t steps, double fill) {
  const int64_t kept = x.size(dim) - std::abs(steps);
  const Expr filled = x.Filled(fill);
  if (kept <= 0) return filled;
  const Expr part = x.Slice(dim, std::max<int64_t>(0, -steps), kept);
  return x.With(x.trace().UpdateAlong(filled.id(), part.id(), dim, std::max<int64_t>(0, steps)));
}

// For each element, the product of the others that it is reduced with. Zeros forbid dividing.
Expr ProductOfOthers(Expr x, const Dims& reduced) {
  Dims order;
  int64_t rows = 1;
  int64_t columns = 1;
  for (int d = 0; d < x.rank(); ++d) {
    const bool is_reduced = std::binary_search(reduced.begin(), reduced.end(), d);
    (is_reduced ? columns : rows) *= x.size(d);
    if (!is_reduced) order.push_back(d);
  }
  order.insert(order.end(), reduced.begin(), reduced.end());
  const Expr moved = x.Transpose(order);
  const Expr matrix = moved.Reshape({rows, columns});
  const Expr before = Shifted(matrix, 1, 1, 1).Scan(Combiner::kMul, 1);
  const Expr after = Shifted(matrix.Reverse({1}), 1, 1, 1).Scan(Combiner::kMul, 1).Reverse({1});
  return (before * after).Reshape(moved.shape()).Transpose(Inverse(order));
}

Expr Attains(Expr x, Expr extreme) { return (x == extreme) | (IsNan(x) & IsNan(extreme)); }

// Scales a derivative by d(result)/d(element), for a reduction other than a sum.
Expr WeighReduced(P p, Expr g) {
  if (p.node.combiner == Combiner::kMul) return g * ProductOfOthers(p.x[0], p.node.dims);
  const Expr attains = (p.x[0] == p.y).To(g.dtype());
  return g / attains.Sum(p.node.dims, /*keep_dims=*/true) * attains;
}

// Solves h[i] = factor[i] * h[i - direction] + term[i] along `dim`, by doubling.
Expr Recurrence(Expr factor, Expr term, int64_t dim, int direction) {
  for (int64_t reach = 1; reach < term.size(dim); reach *= 2) {
    const Expr position = term.Positions(dim);
    const Expr has_source = direction > 0 ? position >= reach : position < term.size(dim) - reach;
    term = term + Where(has_source, factor * Shifted(term, dim, direction * reach, 0), 0);
    factor = factor * Shifted(factor, dim, direction * reach, 1);
  }
  return term;
}

Expr ProductScanForward(P p, int, Expr t) {
  const int64_t dim = p.node.dims[0];
  return Recurrence(p.x[0], Shifted(p.y, dim, 1, 1) * t, dim, 1);
}

Expr ProductScanReverse(P p, int, Expr g) {
  const int64_t dim = p.node.dims[0];
  return Shifted(p.y, dim, 1, 1) * Recurrence(Shifted(p.x[0], dim, -1, 1), g, dim, -1);
}

// d(result)/d(element) for the base or the updates of a scatter by product, max or min.
Expr ScatterWeight(P p, int wrt) {
  const Expr base = p.x[0];
  const Expr indices = p.x[1];
  const Expr updates = p.x[2];
  const DType dtype = base.dtype();
  const auto at_element = [&](Expr per_result) {
    return wrt == 0 ? per_result : per_result.Gather(indices);
  };
  if (p.node.combiner != Combiner::kMul) {
    const Expr base_attains = Attains(base, p.y).To(dtype);
    const Expr update_attains = Attains(updates, p.y.Gather(indices)).To(dtype);
    const Expr ties = base_attains.Scatter(Combiner::kAdd, indices, update_attains);
    return (wrt == 0 ? base_attains : update_attains) / Max(at_element(ties), ties.Constant(1));
  }
  if (wrt == 0) return base.Filled(1).Scatter(Combiner::kMul, indices, updates);
  const Expr is_zero = updates == 0;
  const Expr nonzero = Where(is_zero, 1, updates);
  const Expr zeros = at_element(base.Filled(0).Scatter(Combiner::kAdd, indices, is_zero.To(dtype)));
  const Expr product = at_element(base.Scatter(Combiner::kMul, indices, nonzero));
  // A lone zero among the others makes the weight 0, but the weight still varies with it.
  const Expr own_zero = Where(is_zero, updates, 0);
  const Expr lone_zero =
      at_element(base.Filled(0).Scatter(Combiner::kAdd, indices, own_zero)) - own_zero;
  const Expr other_zeros = zeros - is_zero.To(dtype);
  const Expr others = product / nonzero;
  return Where(other_zeros == 0, others, Where(other_zeros == 1, others * lone_zero, 0));
}

DerivativeRule ScatterRule(Combiner combiner) {
  if (combiner == Combiner::kSet) {
    return {Linear,
            [](P p, int wrt, Expr g) { return wrt == 0 ? Linear(p, 0, g) : g.Gather(p.x[1]); }};
  }
  if (combiner == Combiner::kAdd) {
    return {Linear, [](P p, int wrt, Expr g) { return wrt == 0 ? g : g.Gather(p.x[1]); }};
  }
  return {[](P p, int wrt, Expr t) {
            const Expr term = t * ScatterWeight(p, wrt);
            return wrt == 0 ? term : p.y.Filled(0).Scatter(Combiner::kAdd, p.x[1], term);
          },
          [](P p, int wrt, Expr g) {
            const Expr weight = ScatterWeight(p, wrt);
            return (wrt == 0 ? g : g.Gather(p.x[1])) * weight;
          }};
}

DerivativeRule ReduceRule(Combiner combiner) {
  if (combiner == Combiner::kAdd) {
    return {Linear, [](P p, int, Expr g) { return g.BroadcastTo(p.x[0].shape()); }};
  }
  return {[](P p, int, Expr t) { return WeighReduced(p, t).Sum(p.node.dims, /*keep_dims=*/true); },
          [](P p, int, Expr g) { return WeighReduced(p, g); }};
}

Expr NoDerivative(P p, int, Expr g) {
  g.trace().Reject(Internal("no derivative for this ", prim::OpName(p.node.op)));
  return g;
}

DerivativeRule ScanRule(Combiner combiner) {
  if (combiner == Combiner::kMul) return {ProductScanForward, ProductScanReverse};
  if (combiner != Combiner::kAdd) return {NoDerivative, NoDerivative};
  return {Linear, [](P p, int, Expr g) {
            return Linear(p, 0, g.Reverse(p.node.dims)).Reverse(p.node.dims);
          }};
}

}  // namespace

DerivativeRule RuleFor(const prim::Node& node) {
  switch (node.op) {
    case Op::kPointwise:
      return {Pointwise, Pointwise};
    case Op::kSelect:
    case Op::kBarrier:
      return {Linear, Linear};
    case Op::kConvert:
      return {Linear, [](P p, int, Expr g) { return g.To(p.x[0].dtype()); }};
    case Op::kReshape:
      return {Linear, [](P p, int, Expr g) { return g.Reshape(p.x[0].shape()); }};
    case Op::kBroadcast:
      return {Linear, BroadcastAdjoint};
    case Op::kTranspose:
      return {Linear, [](P p, int, Expr g) { return g.Transpose(Inverse(p.node.dims)); }};
    case Op::kSlice:
    case Op::kStridedRead:
      return {Linear, ReadAdjoint};
    case Op::kUpdateSlice:
    case Op::kStridedWrite:
      return {Linear, WriteAdjoint};
    case Op::kGather:
      return {Linear,
              [](P p, int, Expr g) { return p.x[0].Filled(0).Scatter(Combiner::kAdd, p.x[1], g); }};
    case Op::kScatter:
      return ScatterRule(node.combiner);
    case Op::kReduce:
      return ReduceRule(node.combiner);
    case Op::kScan:
      return ScanRule(node.combiner);
    case Op::kMatmul:
      return {[](P p, int wrt, Expr t) { return wrt == 0 ? Matmul(t, p.x[1]) : Matmul(p.x[0], t); },
              [](P p, int wrt, Expr g) {
                return wrt == 0 ? Matmul(g, Transposed(p.x[1])) : Matmul(Transposed(p.x[0]), g);
              }};
    default:
      return {NoDerivative, NoDerivative};
  }
}

}  // namespace lockstep::cuda
