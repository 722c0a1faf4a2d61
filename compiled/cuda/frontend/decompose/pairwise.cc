#include <algorithm>
#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

// Ops that compare every row of one matrix with every row of another.
namespace lockstep::cuda {
namespace {

Expr Distance(Expr x, Expr y, double p) {
  const Expr difference = x - y;
  const Dims last = {difference.rank() - 1};
  if (p != INFINITY || difference.elements() == 0) {
    return VectorNorm(difference, p == INFINITY ? 1 : p, last, false);
  }
  // Unlike a norm, a distance gives its whole gradient to each of the tied coordinates.
  const Expr gaps = Abs(difference);
  const Expr widest = gaps.Reduce(Combiner::kMax, last, true);
  return WithDerivativeOf(widest, Where(gaps == widest, gaps, 0).Sum(last, true)).Squeeze(last[0]);
}

Results CrossDistances(const OpArgs& args) {
  const Expr x = args.Tensor("x1");
  const Expr y = args.Tensor("x2");
  return {Distance(x.Unsqueeze(x.rank() - 1), y.Unsqueeze(y.rank() - 2), args.Real("p"))};
}

Results PairDistances(const OpArgs& args) {
  const Expr x = args.Input();
  std::vector<int64_t> firsts, seconds;
  for (int64_t i = 0, rows = x.size(0); i < rows; ++i) {
    for (int64_t j = i + 1; j < rows; ++j) {
      firsts.push_back(i);
      seconds.push_back(j);
    }
  }
  const Shape pairs = {static_cast<int64_t>(firsts.size())};
  return {Distance(TakeAlong(x, 0, IntLiteral(x.trace(), pairs, firsts)),
                   TakeAlong(x, 0, IntLiteral(x.trace(), pairs, seconds)), args.Real("p"))};
}

Results Attention(const OpArgs& args) {
  const Expr query = args.Tensor("query").Widened();
  const Expr key = args.Tensor("key").Widened();
  const double scale = args.IsNone("scale")
                           ? 1 / std::sqrt(std::max<double>(1, query.size(query.rank() - 1)))
                           : args.Real("scale");
  Expr scores = Matmul(query, key.MoveDim(key.rank() - 1, key.rank() - 2)) * scale;
  if (const std::optional<Expr> mask = args.OptionalTensor("attn_mask")) {
    scores = mask->dtype() == DType::kBool ? Where(*mask, scores, -INFINITY)
                                           : scores + mask->To(scores.dtype());
  }
  const int last = scores.rank() - 1;
  if (args.Bool("is_causal")) {
    scores = Where(scores.Positions(last) <= scores.Positions(last - 1), scores, -INFINITY);
  }
  // A query that may see nothing gives zeros, where softmax would give NaN.
  const Expr blind = (scores == -INFINITY).Reduce(Combiner::kMin, {last}, true);
  const Expr weights = Where(blind, 0, Softmax(Where(blind, 0, scores), last));
  return {Matmul(weights, args.Tensor("value").Widened()).To(args.Input().dtype())};
}

}  // namespace

Decompositions PairwiseDecompositions() {
  return {
      {"cdist", CrossDistances},
      {"pdist", PairDistances},
      {"scaled_dot_product_attention", Attention},
  };
}

}  // namespace lockstep::cuda
