#include "compiled/cuda/frontend/trace/expr.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"

namespace lockstep::cuda {
namespace {

bool CheckDim(Trace& trace, int64_t dim, int rank) {
  if (dim >= 0 && dim < rank) return true;
  trace.Reject(Invalid("dimension ", dim, " is out of range for rank ", rank));
  return false;
}

}  // namespace

int64_t Expr::size(int64_t dim) const {
  return CheckDim(*trace_, dim, rank()) ? trace_->graph().type(id_).shape[dim] : 1;
}

Expr Expr::Filled(double value) const { return With(trace_->Splat(type(), value)); }
Expr Expr::Constant(double value) const { return Full(*trace_, dtype(), {}, value); }
Expr Expr::To(DType to) const { return With(trace_->Convert(id_, to)); }
Expr Expr::Widened() const { return To(prim::AccumulatorType(dtype())); }
Expr Expr::Reshape(Shape to) const { return With(trace_->Reshape(id_, std::move(to))); }
Expr Expr::BroadcastTo(const Shape& to) const { return With(trace_->Broadcast(id_, to)); }

Expr Expr::Transpose(Dims permutation) const {
  return With(trace_->Transpose(id_, std::move(permutation)));
}

Expr Expr::MoveDim(int64_t from, int64_t to) const {
  if (!CheckDim(*trace_, from, rank()) || !CheckDim(*trace_, to, rank())) return *this;
  Dims order = AllDims(rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(std::move(order));
}

Expr Expr::Unsqueeze(int64_t dim) const {
  if (!CheckDim(*trace_, dim, rank() + 1)) return *this;
  Shape sizes = shape();
  sizes.insert(sizes.begin() + dim, 1);
  return Reshape(std::move(sizes));
}

Expr Expr::Squeeze(int64_t dim) const {
  if (!CheckDim(*trace_, dim, rank())) return *this;
  Shape sizes = shape();
  sizes.erase(sizes.begin() + dim);
  return Reshape(std::move(sizes));
}

Expr Expr::Slice(int64_t dim, int64_t start, int64_t count, int64_t step) const {
  return With(trace_->SliceAlong(id_, dim, start, count, step));
}

Expr Expr::Select(int64_t dim, int64_t index) const { return Slice(dim, index, 1).Squeeze(dim); }
Expr Expr::Reverse(const Dims& dims) const { return With(trace_->Reverse(id_, dims)); }
Expr Expr::Read(Layout layout) const { return With(trace_->StridedRead(id_, std::move(layout))); }
Expr Expr::Gather(Expr flat_indices) const { return With(trace_->Gather(id_, flat_indices.id_)); }

Expr Expr::GatherAlong(int64_t dim, Expr indices) const {
  return Gather(With(trace_->FlatIndicesAlong(shape(), dim, indices.id_)));
}

Expr Expr::Scatter(Combiner combiner, Expr flat_indices, Expr updates) const {
  updates = updates.BroadcastTo(flat_indices.shape());
  return With(trace_->Scatter(combiner, id_, flat_indices.id_, updates.id_));
}

Expr Expr::Positions(int64_t dim) const { return With(trace_->IotaAlong(shape(), dim)); }

Expr Expr::Reduce(Combiner combiner, const Dims& dims, bool keep_dims) const {
  return With(trace_->Reduce(combiner, id_, dims, keep_dims));
}

Expr Expr::Sum(const Dims& dims, bool keep_dims) const {
  return Reduce(Combiner::kAdd, dims, keep_dims);
}

Expr Expr::Scan(Combiner combiner, int64_t dim) const {
  return With(trace_->Scan(combiner, id_, dim));
}

Shape BroadcastShapes(Trace& trace, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t d = 0; d < shorter.size(); ++d) {
    int64_t& size = result[result.size() - shorter.size() + d];
    if (size == 1) size = shorter[d];
    if (shorter[d] != 1 && shorter[d] != size) {
      trace.Reject(Invalid("cannot broadcast [", absl::StrJoin(a, ","), "] with [",
                           absl::StrJoin(b, ","), "]"));
    }
  }
  return result;
}

Dims AllDims(int rank) {
  Dims dims(std::max(rank, 0));
  std::iota(dims.begin(), dims.end(), 0);
  return dims;
}

Expr Full(Trace& trace, DType dtype, Shape shape, double value) {
  return {trace, trace.Splat({dtype, std::move(shape)}, value)};
}

Expr Iota(Trace& trace, int64_t size) { return {trace, trace.Iota(size)}; }

Expr IntLiteral(Trace& trace, Shape shape, const std::vector<int64_t>& values) {
  if (prim::ElementCount(shape) != values.size()) {
    trace.Reject(Internal("a literal does not fit its shape"));
    return Full(trace, DType::kInt64, std::move(shape), 0);
  }
  return {trace,
          trace.Literal(prim::HostTensor::FromInts({DType::kInt64, std::move(shape)}, values))};
}

Expr Apply(Fn fn, Expr x) { return x.With(x.trace().Unary(fn, x.id())); }

Expr Apply(Fn fn, Expr x, Expr y) {
  const Shape shape = BroadcastShapes(x.trace(), x.shape(), y.shape());
  x = x.BroadcastTo(shape);
  y = y.BroadcastTo(shape);
  return x.With(x.trace().Binary(fn, x.id(), y.id()));
}

Expr Where(Expr condition, Expr if_true, Expr if_false) {
  Trace& trace = condition.trace();
  const Shape shape = BroadcastShapes(trace, condition.shape(),
                                      BroadcastShapes(trace, if_true.shape(), if_false.shape()));
  for (Expr* operand : {&condition, &if_true, &if_false}) *operand = operand->BroadcastTo(shape);
  return condition.With(trace.Select(condition.id(), if_true.id(), if_false.id()));
}

Expr Where(Expr condition, Expr if_true, double if_false) {
  return Where(condition, if_true, if_true.Constant(if_false));
}

Expr Where(Expr condition, double if_true, Expr if_false) {
  return Where(condition, if_false.Constant(if_true), if_false);
}

Expr Concat(const std::vector<Expr>& parts, int64_t dim) {
  std::vector<ValueId> ids;
  for (Expr part : parts) ids.push_back(part.id());
  return parts[0].With(parts[0].trace().Concat(ids, dim));
}

Expr Stack(const std::vector<Expr>& parts, int64_t dim) {
  std::vector<Expr> slices;
  for (Expr part : parts) slices.push_back(part.Unsqueeze(dim));
  return Concat(slices, dim);
}

Expr Matmul(Expr a, Expr b) {
  if (!CheckDim(a.trace(), 1, std::min(a.rank(), b.rank()))) return a;
  const auto batch_of = [](Expr x) {
    Shape shape = x.shape();
    shape.resize(shape.size() - 2);
    return shape;
  };
  const Shape batch = BroadcastShapes(a.trace(), batch_of(a), batch_of(b));
  for (Expr* operand : {&a, &b}) {
    Shape shape = batch;
    shape.push_back(operand->size(operand->rank() - 2));
    shape.push_back(operand->size(operand->rank() - 1));
    *operand = operand->BroadcastTo(shape);
  }
  return a.With(a.trace().Matmul(a.id(), b.id()));
}

Expr IsNan(Expr x) { return Apply(Fn::kNe, x, x); }

Expr IsInf(Expr x) {
  return IsFloating(x.dtype()) ? Abs(x) == INFINITY : Full(x.trace(), DType::kBool, x.shape(), 0);
}

Expr Sign(Expr x) {
  if (x.dtype() == DType::kBool) return x;
  return (x > 0).To(x.dtype()) - (x < 0).To(x.dtype());
}

Expr StopGradient(Expr x) {
  if (!IsFloating(x.dtype())) return x;
  return x.With(x.trace().Annotate(x.id(), {.hidden_below = kEveryPass}));
}

Expr WithDerivativeOf(Expr value, Expr surrogate) {
  if (value.type() != surrogate.type()) {
    value.trace().Reject(Internal("a surrogate must have the type of its value"));
  }
  return value.With(
      value.trace().Annotate(value.id(), {.inputs = {surrogate.id()}, .hidden_below = kEveryPass}));
}

Expr WithPartials(Expr value, const std::vector<Expr>& inputs, Partial partial) {
  if (!IsFloating(value.dtype())) return value;
  Note note{.kind = Note::Kind::kPointwise, .partial = partial};
  for (Expr input : inputs) note.inputs.push_back(input.BroadcastTo(value.shape()).id());
  return value.With(value.trace().Annotate(value.id(), std::move(note)));
}

}  // namespace lockstep::cuda
