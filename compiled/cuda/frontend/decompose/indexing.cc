#include "compiled/cuda/frontend/decompose/indexing.h"

#include <algorithm>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

using A = const OpArgs&;

Expr Flat(Expr x) { return x.Reshape({x.elements()}); }

// For each true element of `mask`, how many come before it; -1 for the others.
Expr RanksOfTrue(Expr mask) {
  const Expr ranks = Flat(mask).To(DType::kInt64).Scan(Combiner::kAdd, 0) - 1;
  return Where(mask, ranks.Reshape(mask.shape()), -1);
}

// The flat indices of the true elements. The host reads their number, which fixes the shape.
Expr TruePositions(Expr mask) {
  Trace& trace = mask.trace();
  const Expr total = Flat(mask).To(DType::kInt64).Sum({0}, /*keep_dims=*/false);
  const int64_t count =
      std::clamp<int64_t>(trace.ReadBack(total.id()).ToInts()[0], 0, mask.elements());
  const Expr ranks = RanksOfTrue(Flat(mask));
  return Full(trace, DType::kInt64, {count}, 0).Scatter(Combiner::kSet, ranks, ranks.Positions(0));
}

Expr FromTheFront(Expr index, int64_t size) {
  index = index.To(DType::kInt64);
  return Where(index < 0, index + size, index);
}

// The flat index of each element of x[indices]. The dimensions of the indices take the place of
// those that they index if these are adjacent, and otherwise go in front.
Expr IndexedPlaces(Expr x, const TensorIndices& indices) {
  Trace& trace = x.trace();
  const Layout whole = Layout::RowMajor(x.shape());
  Layout rest;
  Expr picked = Full(trace, DType::kInt64, {}, 0);
  std::optional<int> position;
  int dim = 0;
  for (size_t i = 0; i < indices.size() || dim < x.rank(); ++i) {
    const std::optional<Expr> index = i < indices.size() ? indices[i] : std::nullopt;
    const bool is_mask = index && IsMaskType(index->dtype());
    dim += is_mask ? index->rank() : 1;
    if (dim > x.rank()) {
      trace.Reject(Invalid("too many indices"));
      return picked;
    }
    const int64_t stride = dim == 0 ? 0 : whole.strides[dim - 1];
    if (!index) {
      rest.sizes.push_back(whole.sizes[dim - 1]);
      rest.strides.push_back(stride);
      continue;
    }
    const Expr steps = is_mask ? TruePositions(index->To(DType::kBool))
                               : FromTheFront(*index, whole.sizes[dim - 1]);
    picked = picked + steps * stride;
    position = position.value_or(rest.rank()) == rest.rank() ? rest.rank() : -1;
  }
  const int at = std::max(0, position.value_or(0));
  Shape spread = picked.shape();
  spread.insert(spread.end(), rest.rank() - at, 1);
  rest.sizes.insert(rest.sizes.begin() + at, picked.rank(), 1);
  rest.strides.insert(rest.strides.begin() + at, picked.rank(), 0);
  const Expr others = x.With(trace.LayoutIndices(rest));
  return picked.Reshape(spread) + others;
}

// The flat indices of the slices that index_select takes along `dim`.
Expr SlicePlaces(A a, Expr x) {
  TensorIndices indices(a.Dim("dim", x.rank()));
  indices.push_back(Flat(a.As("index", DType::kInt64)));
  return IndexedPlaces(AtLeast1d(x), indices);
}

Results IndexSelect(A a) {
  const Expr x = a.Input();
  const Expr slices = x.Gather(SlicePlaces(a, x));
  return {x.rank() == 0 ? slices.Reshape({}) : slices};
}

template <Combiner kCombiner>
Results WriteSlices(A a) {
  const Expr x = a.Input();
  const Expr places = SlicePlaces(a, x);
  const Expr source = a.Tensor("source").Reshape(places.shape());
  if (kCombiner == Combiner::kSet) return {x.Scatter(kCombiner, places, source)};
  const Expr wide = source.Widened();
  const Expr scaled = wide * a.As("alpha", wide.dtype());
  return {x.Widened().Scatter(kCombiner, places, scaled).To(x.dtype())};
}

Results IndexFill(A a) {
  const Expr x = a.Input();
  const Expr places = SlicePlaces(a, x);
  return {x.Scatter(Combiner::kSet, places, a.As("value", x.dtype()))};
}

// The flat indices that gather reads and scatter writes. An empty index may have any rank.
Expr ElementPlaces(A a, Expr x) {
  const Expr index = a.As("index", DType::kInt64);
  if (index.elements() == 0) return index;
  const int64_t dim = a.Dim("dim", x.rank());
  const ValueId places =
      a.trace().FlatIndicesAlong(AtLeast1d(x).shape(), dim, AtLeast1d(index).id());
  return x.With(places).Reshape(index.shape());
}

Results GatherOp(A a) {
  const Expr x = a.Input();
  return {x.Gather(ElementPlaces(a, x))};
}

template <Combiner kCombiner>
Results ScatterOp(A a) {
  const Expr x = a.Input();
  const Expr places = ElementPlaces(a, x);
  Expr source = a.As("src", x.dtype());
  if (places.elements() == 0) {
    source = Flat(source).Slice(0, 0, 0).Reshape(places.shape());
  } else if (source.rank() > 0) {
    const Expr box = AtLeast1d(places);
    for (int d = 0; d < source.rank(); ++d) source = source.Slice(d, 0, box.size(d));
    source = source.Reshape(places.shape());
  }
  return {x.Scatter(kCombiner, places, source)};
}

// The padding row gets no gradient, though its tangent is read like any other.
Results Embedding(A a) {
  const Expr index = a.As("input", DType::kInt64);
  const Expr weight = a.Tensor("weight");
  const Expr rows = Index(weight, {index});
  if (a.IsNone("padding_idx")) return {rows};
  const Expr padding = FromTheFront(a.As("padding_idx", DType::kInt64), weight.size(0));
  const Expr is_padding = (index == padding).Unsqueeze(index.rank());
  const Expr frozen = rows.With(a.trace().Annotate(rows.id(), {.hidden_below = kForwardPass}));
  return {Where(is_padding, frozen, rows)};
}

Results Nonzero(A a) {
  const Expr mask = a.As("input", DType::kBool);
  const Expr flat = TruePositions(mask).Unsqueeze(1);
  const Shape sizes = mask.shape();
  const Expr strides = IntLiteral(a.trace(), {mask.rank()}, prim::RowMajorStrides(sizes));
  return {flat / strides % IntLiteral(a.trace(), {mask.rank()}, sizes)};
}

Results MaskedSelect(A a) {
  const Expr x = a.Input();
  const Expr mask = a.As("mask", DType::kBool);
  const Shape shape = BroadcastShapes(a.trace(), x.shape(), mask.shape());
  const Expr places = TruePositions(mask.BroadcastTo(shape));
  return {x.BroadcastTo(shape).Gather(places)};
}

Results MaskedScatter(A a) {
  const Expr x = a.Input();
  Expr mask = a.As("mask", DType::kBool);
  mask = mask.BroadcastTo(BroadcastShapes(a.trace(), x.shape(), mask.shape()));
  const Expr ranks = RanksOfTrue(mask);
  return {Where(mask, a.Tensor("source").Gather(ranks), x)};
}

Results IndexPutOp(A a) {
  const std::vector<Expr> indices = a.Tensors("indices");
  const Expr x = a.Input();
  return {IndexPut(x, {indices.begin(), indices.end()}, a.As("values", x.dtype()),
                   a.Bool("accumulate"))};
}

}  // namespace

Expr Index(Expr x, const TensorIndices& indices) { return x.Gather(IndexedPlaces(x, indices)); }

Expr IndexPut(Expr x, const TensorIndices& indices, Expr values, bool accumulate) {
  // One number under one mask is a select, for which the host need not count.
  const auto is_tensor = [](const std::optional<Expr>& index) { return index.has_value(); };
  const auto first = std::find_if(indices.begin(), indices.end(), is_tensor);
  if (!accumulate && values.elements() == 1 &&
      std::count_if(indices.begin(), indices.end(), is_tensor) == 1 &&
      IsMaskType((*first)->dtype())) {
    Shape shape = (*first)->shape();
    shape.resize(std::max<int64_t>(shape.size(), x.rank() - (first - indices.begin())), 1);
    const Expr mask = (*first)->To(DType::kBool).Reshape(shape);
    return Where(mask, values.Reshape({}), x);
  }
  const Expr places = IndexedPlaces(x, indices);
  while (values.rank() > places.rank() && values.size(0) == 1) values = values.Squeeze(0);
  return x.Scatter(accumulate ? Combiner::kAdd : Combiner::kSet, places, values);
}

Decompositions IndexingDecompositions() {
  constexpr ResultLayout kLikeInput = ResultLayout::kLikeInput;
  return {
      {"index_select", IndexSelect},
      {"gather", GatherOp},
      {"embedding", Embedding},
      {"nonzero", Nonzero},
      {"masked_select", MaskedSelect},
      {"index_put", IndexPutOp, kLikeInput},
      {"scatter", ScatterOp<Combiner::kSet>},
      {"scatter_add", ScatterOp<Combiner::kAdd>},
      {"index_add", WriteSlices<Combiner::kAdd>},
      {"index_copy", WriteSlices<Combiner::kSet>},
      {"index_fill", IndexFill, kLikeInput},
      {"masked_scatter", MaskedScatter},
  };
}

}  // namespace lockstep::cuda
