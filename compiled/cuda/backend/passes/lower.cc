#include "compiled/cuda/backend/passes/lower.h"

#include <optional>
#include <utility>

#include "compiled/cuda/backend/passes/rebuild.h"

namespace lockstep::cuda::prim {
namespace {

std::optional<ValueId> LowerEmpty(Builder& b, const Node& node) {
  if (node.type.elements() == 0) return b.SplatBits(node.type, 0);
  for (ValueId operand : node.operands) {
    if (b.elements(operand) != 0) continue;
    if (node.op == Op::kReduce) {
      return b.SplatBits(node.type, CombinerIdentity(node.combiner, node.type.dtype));
    }
    if (node.op == Op::kGather || node.op == Op::kMatmul) return b.SplatBits(node.type, 0);
    return node.operands[0];  // A write or scatter of nothing.
  }
  return std::nullopt;
}

ValueId LowerWrite(Builder& b, const Node& node) {
  Layout layout = AccessLayout(b.graph(), node);
  if (NestingOrder(layout)) {
    return b.StridedWrite(node.operands[0], node.operands[1], std::move(layout));
  }
  return b.Scatter(Combiner::kSet, node.operands[0], b.LayoutIndices(layout), node.operands[1]);
}

ValueId LowerRowOp(Builder& b, Node node) {
  const Shape shape = b.shape(node.operands[0]);
  const Shape result_shape = node.type.shape;
  const Dims dims = std::exchange(node.dims, {1});
  int64_t length = 1;
  for (int64_t dim : dims) length *= shape[dim];
  const Layout rows = RowsLayout(shape, dims);
  node.operands[0] =
      b.Reshape(b.StridedRead(node.operands[0], rows), {rows.elements() / length, length});
  const ValueId result = b.Append(node);
  if (node.op == Op::kReduce) return b.Reshape(result, result_shape);

  Dims strides = RowMajorStrides(rows.sizes);
  strides.pop_back();
  strides.insert(strides.begin() + dims[0], 1);
  return b.StridedRead(result, {shape, std::move(strides), 0});
}

ValueId LowerMatmul(Builder& b, const Node& node) {
  const Shape& shape = node.type.shape;
  const int64_t m = shape[shape.size() - 2];
  const int64_t n = shape.back();
  const int64_t k = b.shape(node.operands[0]).back();
  const int64_t batch = node.type.elements() / (m * n);
  if (IsFloating(node.type.dtype)) {
    const ValueId left = b.Reshape(node.operands[0], {batch, m, k});
    const ValueId right = b.Reshape(node.operands[1], {batch, k, n});
    return b.Reshape(b.Matmul(left, right), shape);
  }
  // cuBLAS has no wrapping integer product. Fusion keeps the terms out of memory.
  const Shape terms = {batch, m, n, k};
  const ValueId left = b.StridedRead(node.operands[0], {terms, {m * k, k, 0, 1}, 0});
  const ValueId right = b.StridedRead(node.operands[1], {terms, {k * n, 0, 1, n}, 0});
  const ValueId rows = b.Reshape(b.Binary(Fn::kMul, left, right), {batch * m * n, k});
  return b.Reshape(b.Reduce(Combiner::kAdd, rows, {1}, /*keep_dims=*/true), shape);
}

ValueId LowerNode(Builder& b, Node node) {
  if (const std::optional<ValueId> trivial = LowerEmpty(b, node)) return *trivial;
  switch (node.op) {
    case Op::kBroadcast:
    case Op::kTranspose:
    case Op::kSlice:
      return b.StridedRead(node.operands[0], AccessLayout(b.graph(), node));
    case Op::kUpdateSlice:
    case Op::kStridedWrite:
      return LowerWrite(b, node);
    case Op::kReduce:
    case Op::kScan:
    case Op::kArgSort:
      return LowerRowOp(b, std::move(node));
    case Op::kMatmul:
      return LowerMatmul(b, node);
    default:
      return b.Append(std::move(node));
  }
}

}  // namespace

absl::StatusOr<Graph> Lower(const Graph& graph) {
  Builder builder;
  return Rebuild(graph, builder, [&](Node node) { return LowerNode(builder, std::move(node)); });
}

}  // namespace lockstep::cuda::prim
