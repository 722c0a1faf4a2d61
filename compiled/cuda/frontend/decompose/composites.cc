#include "compiled/cuda/frontend/decompose/composites.h"

#include <algorithm>
#include <cmath>

namespace lockstep::cuda {
namespace {

// So that no exponential overflows. The shift cancels, and so needs no derivative.
Expr MinusMaximum(Expr x, int64_t dim) {
  return x - StopGradient(x).Reduce(Combiner::kMax, {dim}, true);
}

// x^exponent for a constant exponent, with a derivative of 0 where x or the result is 0.
Expr PowWithFiniteSlope(Expr x, double exponent) {
  const Expr constant = x.Constant(exponent);
  return WithPartials(Pow(x, constant), {x, constant}, [](const PartialArgs& p) {
    const Expr flat = (p.x[0] == 0) | (p.y == 0);
    return Where(flat, 0, p.g * p.x[1] * Pow(p.x[0], p.x[1] - 1));
  });
}

}  // namespace

Expr AtLeast1d(Expr x) { return x.rank() == 0 ? x.Reshape({1}) : x; }

int64_t ReducedCount(Expr x, const Dims& dims) {
  int64_t count = 1;
  for (int64_t dim : dims) count *= x.size(dim);
  return count;
}

Expr Sigmoid(Expr x) {
  return WithPartials(1 / (1 + Exp(-x)), {x},
                      [](const PartialArgs& p) { return p.g * (1 - p.y) * p.y; });
}

Expr LogSigmoid(Expr x) {
  const Expr value = Min(x, x.Constant(0)) - Apply(Fn::kLog1p, Exp(-Abs(x)));
  return WithPartials(value, {x}, [](const PartialArgs& p) { return p.g * Sigmoid(-p.x[0]); });
}

Expr SqrtWithFiniteSlope(Expr x) {
  return WithPartials(Sqrt(x), {x},
                      [](const PartialArgs& p) { return Where(p.y == 0, 0, p.g / (2 * p.y)); });
}

Expr Mean(Expr x, const Dims& dims, bool keep_dims) {
  return x.Sum(dims, keep_dims) / ReducedCount(x, dims);
}

Expr SquaredDeviations(Expr x, Expr mean) {
  const Expr centred = x - mean;
  // Deviations sum to 0, so the path through the mean would add nothing but rounding error.
  return WithPartials(centred * centred, {x, mean}, [](const PartialArgs& p) {
    return p.wrt == 0 ? p.g * 2 * (p.x[0] - p.x[1]) : p.g.Filled(0);
  });
}

Expr Softmax(Expr x, int64_t dim) {
  const Expr exponentials = Exp(MinusMaximum(x, dim));
  return exponentials / exponentials.Sum({dim}, true);
}

Expr LogSoftmax(Expr x, int64_t dim) {
  const Expr shifted = MinusMaximum(x, dim);
  return shifted - Log(Exp(shifted).Sum({dim}, true));
}

Expr VectorNorm(Expr x, double order, const Dims& dims, bool keep_dims) {
  if (order == 0) return Where(x != 0, x.Filled(1), 0).Sum(dims, keep_dims);
  if (order == 1 || ReducedCount(x, dims) == 1) return Abs(x).Sum(dims, keep_dims);
  if (order == 2) return SqrtWithFiniteSlope((x * x).Sum(dims, keep_dims));
  if (std::isinf(order))
    return Abs(x).Reduce(order > 0 ? Combiner::kMax : Combiner::kMin, dims, keep_dims);
  return PowWithFiniteSlope(PowWithFiniteSlope(Abs(x), order).Sum(dims, keep_dims), 1 / order);
}

Expr ArgExtreme(Combiner combiner, Expr x, int64_t dim) {
  return x.With(x.trace().ArgReduce(combiner, StopGradient(x).id(), dim, /*keep_dims=*/true));
}

Shape ReducedShape(const Shape& shape, const Dims& dims, bool keep_dims) {
  Shape reduced;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (std::find(dims.begin(), dims.end(), d) == dims.end()) {
      reduced.push_back(shape[d]);
    } else if (keep_dims) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

Expr TakeAlong(Expr x, int64_t dim, Expr index) {
  const int64_t size = x.size(dim);
  if (!x.trace().ok()) return x;
  const Shape shape = x.shape();
  const Shape before(shape.begin(), shape.begin() + dim);
  const Shape after(shape.begin() + dim + 1, shape.end());
  const int64_t outer = prim::ElementCount(before);
  const int64_t inner = prim::ElementCount(after);
  const Expr starts = x.With(x.trace().LayoutIndices({{outer, 1, inner}, {size * inner, 0, 1}, 0}));
  Shape result = index.shape();
  result.insert(result.begin(), before.begin(), before.end());
  result.insert(result.end(), after.begin(), after.end());
  return x.Gather(starts + index.Reshape({index.elements(), 1}) * inner).Reshape(result);
}

}  // namespace lockstep::cuda
