#include "compiled/cuda/frontend/functionalise/access.h"

#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/functionalise/strides.h"

namespace lockstep::cuda {

Access Access::FromIndices(const Shape& sizes, std::vector<int64_t> indices) {
  const Layout positions = Layout::RowMajor(sizes);
  if (indices.empty()) return {positions};
  Layout guess{sizes, Dims(sizes.size(), 0), indices[0]};
  for (int d = 0; d < guess.rank(); ++d) {
    if (sizes[d] > 1) guess.strides[d] = indices[positions.strides[d]] - indices[0];
  }
  if (prim::LowestIndex(guess) >= 0 && prim::FlatIndices(guess) == indices) return {guess};
  return {positions, std::make_shared<std::vector<int64_t>>(std::move(indices))};
}

std::vector<int64_t> Access::Indices() const {
  std::vector<int64_t> indices = prim::FlatIndices(layout);
  if (table == nullptr) return indices;
  for (int64_t& index : indices) {
    index = index >= 0 && index < table->size() ? (*table)[index] : kNoElement;
  }
  return indices;
}

Access Access::Reshaped(const Shape& sizes) const {
  if (std::optional<Layout> reshaped = cuda::Reshaped(layout, sizes)) return {*reshaped, table};
  return FromIndices(sizes, Indices());
}

Access Access::Then(const Access& inner) const {
  if (inner.table == nullptr && layout.elements() > 0) {
    if (std::optional<Layout> both = prim::Compose(layout, inner.layout)) return {*both, table};
  }
  const std::vector<int64_t> own = Indices();
  std::vector<int64_t> indices = inner.Indices();
  for (int64_t& index : indices) index = index >= 0 && index < own.size() ? own[index] : kNoElement;
  return FromIndices(inner.layout.sizes, std::move(indices));
}

Access Access::Repeated(int64_t count, int64_t distance) const {
  const Layout repeated = WithDim(layout, 0, count, distance);
  if (table == nullptr) return {repeated};
  const std::vector<int64_t> once = Indices();
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t index : once) indices.push_back(index < 0 ? kNoElement : index + i * distance);
  }
  return FromIndices(repeated.sizes, std::move(indices));
}

Expr Access::Read(Expr whole) const {
  if (table != nullptr) return whole.Gather(IntLiteral(whole.trace(), layout.sizes, Indices()));
  if (prim::IsIdentity(layout, whole.elements())) return whole.Reshape(layout.sizes);
  return whole.Read(layout);
}

// Even a write of every element keeps the old value as an operand, since PyTorch gives that a
// gradient of zeros. The backend removes the copy.
Expr Access::Write(Expr whole, Expr part) const {
  Trace& trace = whole.trace();
  if (table == nullptr) return whole.With(trace.StridedWrite(whole.id(), part.id(), layout));
  return whole.Scatter(Combiner::kSet, IntLiteral(trace, layout.sizes, Indices()), part);
}

}  // namespace lockstep::cuda
