#include <utility>

#include "compiled/cuda/frontend/batch/batching.h"

namespace lockstep::cuda {
namespace {

using prim::Node;
using prim::Op;

// The primitive as it is, on whole operands. Rules then adjust its attributes.
Node WithWholeOperands(const BatchedNode& b) {
  Node node = b.node;
  for (size_t i = 0; i < node.operands.size(); ++i) node.operands[i] = b.Whole(i).id();
  node.type.shape = b.WholeShape();
  return node;
}

Expr Append(const BatchedNode& b, Node node) {
  return b.operands[0].With(b.operands[0].trace().Append(std::move(node)));
}

Expr LeadingDimIsFree(const BatchedNode& b) { return Append(b, WithWholeOperands(b)); }

Expr ShiftDims(const BatchedNode& b) {
  Node node = WithWholeOperands(b);
  for (int64_t& dim : node.dims) ++dim;
  if (node.op == Op::kTranspose) node.dims.insert(node.dims.begin(), 0);
  return Append(b, std::move(node));
}

Expr ExtendSlice(const BatchedNode& b) {
  Node node = WithWholeOperands(b);
  node.starts.insert(node.starts.begin(), 0);
  node.steps.insert(node.steps.begin(), 1);
  return Append(b, std::move(node));
}

Expr ExtendLayout(const BatchedNode& b) {
  Node node = WithWholeOperands(b);
  node.layout.sizes.insert(node.layout.sizes.begin(), b.batching.size());
  node.layout.strides.insert(node.layout.strides.begin(), b.operands[0].elements());
  return Append(b, std::move(node));
}

// Operand 1 as indices into the whole of operand 0. "No element" must not reach the next entry.
Expr WholeIndices(const BatchedNode& b) {
  const auto count = static_cast<double>(b.operands[0].elements());
  const Expr indices = b.Whole(1);
  const Expr valid = indices >= 0;
  const Expr start = indices.Positions(0) * count;
  return Where(valid & (indices < count), indices + start, -1);
}

Expr Gather(const BatchedNode& b) {
  if (!b.Varies(0)) return b.operands[0].Gather(b.Whole(1));
  const Expr source = b.Whole(0);
  return source.Gather(WholeIndices(b));
}

Expr Scatter(const BatchedNode& b) {
  Node node = WithWholeOperands(b);
  node.operands[1] = WholeIndices(b).id();
  return Append(b, std::move(node));
}

// With one right-hand matrix for all, the entries become more rows of a single product.
Expr Matmul(const BatchedNode& b) {
  if (b.Varies(1) || b.operands[0].rank() != 2) return LeadingDimIsFree(b);
  const Expr rows =
      b.Whole(0).Reshape({b.batching.size() * b.operands[0].size(0), b.operands[0].size(1)});
  return cuda::Matmul(rows, b.operands[1]).Reshape(b.WholeShape());
}

}  // namespace

Expr ApplyBatchingRule(const BatchedNode& batched) {
  switch (batched.node.op) {
    case Op::kTranspose:
    case Op::kReduce:
    case Op::kScan:
    case Op::kArgSort:
      return ShiftDims(batched);
    case Op::kSlice:
    case Op::kUpdateSlice:
      return ExtendSlice(batched);
    case Op::kStridedRead:
    case Op::kStridedWrite:
      return ExtendLayout(batched);
    case Op::kGather:
      return Gather(batched);
    case Op::kScatter:
      return Scatter(batched);
    case Op::kMatmul:
      return Matmul(batched);
    default:
      return LeadingDimIsFree(batched);
  }
}

}  // namespace lockstep::cuda
