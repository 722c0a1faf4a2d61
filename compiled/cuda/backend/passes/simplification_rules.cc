#include <algorithm>
#include <utility>

#include "compiled/cuda/backend/host/arithmetic.h"
#include "compiled/cuda/backend/host/evaluate.h"
#include "compiled/cuda/backend/passes/simplify.h"

namespace lockstep::cuda::prim {
namespace {

using Rewrite = std::optional<ValueId>;

// Larger constants are cheaper to compute in a kernel than to hold and upload.
constexpr int64_t kMostFoldedElements = 1 << 14;

ValueId AddSplat(Rewriter& r, const TensorType& type, Bits bits) {
  return r.Add({.op = Op::kSplat, .type = type, .bits = bits});
}

bool IsSplatOf(const Node& node, double value) {
  return node.op == Op::kSplat && node.bits == BitsFromDouble(node.type.dtype, value);
}

bool SameIndices(const Layout& a, const Layout& b) { return Coalesce(a) == Coalesce(b); }

Rewrite FoldSplats(Rewriter& r, const Node& node) {
  if (node.operands.empty()) return std::nullopt;
  const Node& x = r.node(node.operands.front());
  const Node& y = r.node(node.operands.back());
  if (x.op != Op::kSplat || y.op != Op::kSplat) return std::nullopt;
  switch (node.op) {
    case Op::kReshape:
    case Op::kStridedRead:
      return AddSplat(r, node.type, x.bits);
    case Op::kConvert:
      return AddSplat(r, node.type, ConvertBits(x.type.dtype, node.type.dtype, x.bits));
    case Op::kPointwise:
      return AddSplat(r, node.type, Apply(node.fn, x.type.dtype, x.bits, y.bits));
    default:
      return std::nullopt;
  }
}

// Mostly the index arithmetic of decompositions, which then stays out of the kernels.
Rewrite FoldConstants(Rewriter& r, const Node& node) {
  if (node.operands.empty() || node.op == Op::kBarrier || node.op == Op::kMatmul ||
      node.type.elements() > kMostFoldedElements) {
    return std::nullopt;
  }
  for (ValueId id : node.operands) {
    const Node& operand = r.node(id);
    if (operand.op != Op::kSplat && operand.op != Op::kLiteral && operand.op != Op::kIota) {
      return std::nullopt;
    }
    if (operand.type.elements() > kMostFoldedElements) return std::nullopt;
  }
  std::vector<HostTensor> values;
  for (ValueId id : node.operands) values.push_back(EvaluateNode(r.graph(), r.node(id), {}));
  std::vector<const HostTensor*> operands;
  for (const HostTensor& value : values) operands.push_back(&value);
  return r.Add({.op = Op::kLiteral,
                .literal = std::make_shared<HostTensor>(EvaluateNode(r.graph(), node, operands))});
}

Rewrite UniformLiteralToSplat(Rewriter& r, const Node& node) {
  if (node.op != Op::kLiteral) return std::nullopt;
  const std::vector<uint8_t>& bytes = node.literal->bytes;
  if (!std::equal(bytes.begin() + ByteWidth(node.type.dtype), bytes.end(), bytes.begin())) {
    return std::nullopt;
  }
  return AddSplat(r, node.type, node.literal->Get(0));
}

Rewrite CollapseReshapes(Rewriter& r, const Node& node) {
  if (node.op != Op::kReshape) return std::nullopt;
  const ValueId source = SkipReshapes(r.graph(), node.operands[0]);
  if (r.node(source).type == node.type) return source;
  if (source == node.operands[0]) return std::nullopt;
  return r.Reshape(source, node.type.shape);
}

Rewrite CollapseReads(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedRead) return std::nullopt;
  const ValueId source = SkipReshapes(r.graph(), node.operands[0]);
  const Node& inner = r.node(source);
  if (IsIdentity(node.layout, inner.type.elements())) return r.Reshape(source, node.type.shape);
  if (inner.op == Op::kStridedRead) {
    if (std::optional<Layout> both = Compose(inner.layout, node.layout)) {
      return r.Read(inner.operands[0], *std::move(both));
    }
  }
  if (source == node.operands[0]) return std::nullopt;
  return r.Read(source, node.layout);
}

// A read of just what a write wrote, or of nothing that it wrote, need not wait for the write.
Rewrite ForwardWrites(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedRead) return std::nullopt;
  const Node& write = r.node(node.operands[0]);
  if (write.op != Op::kStridedWrite) return std::nullopt;
  if (SameIndices(write.layout, node.layout)) return r.Reshape(write.operands[1], node.type.shape);
  if (HighestIndex(write.layout) < LowestIndex(node.layout) ||
      HighestIndex(node.layout) < LowestIndex(write.layout)) {
    return r.Read(write.operands[0], node.layout);
  }
  return std::nullopt;
}

// For a write that covers its whole base: where in the update each element comes from.
Layout Invert(const Layout& layout) {
  const Dims strides = RowMajorStrides(layout.sizes);
  const std::vector<int> order = *NestingOrder(layout);
  Layout inverse;
  for (int d : order) {
    const bool reversed = layout.strides[d] < 0;
    inverse.sizes.push_back(layout.sizes[d]);
    inverse.strides.push_back(reversed ? -strides[d] : strides[d]);
    if (reversed) inverse.offset += (layout.sizes[d] - 1) * strides[d];
  }
  return inverse;
}

Rewrite RemoveNeedlessWrites(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedWrite) return std::nullopt;
  if (node.layout.elements() == node.type.elements()) {
    return r.Reshape(r.Read(node.operands[1], Invert(node.layout)), node.type.shape);
  }
  const Node& base = r.node(node.operands[0]);
  const Node& update = r.node(SkipReshapes(r.graph(), node.operands[1]));
  const bool writes_back = update.op == Op::kStridedRead &&
                           update.operands[0] == SkipReshapes(r.graph(), node.operands[0]) &&
                           SameIndices(update.layout, node.layout);
  if (writes_back) return node.operands[0];
  if (base.op == Op::kStridedWrite && SameIndices(base.layout, node.layout)) {
    Node overwrite = node;
    overwrite.operands[0] = base.operands[0];
    return r.Add(std::move(overwrite));
  }
  return std::nullopt;
}

// x + 0.0 is not among these: it turns -0.0 into 0.0. Nor is x * 0, because of NaN.
Rewrite RemoveNeutralOperands(Rewriter& r, const Node& node) {
  struct Neutral {
    Fn fn;
    double value;
    bool on_either_side;
  };
  constexpr Neutral kNeutrals[] = {
      {Fn::kAdd, -0.0, true}, {Fn::kMul, 1, true}, {Fn::kSub, 0, false}, {Fn::kDiv, 1, false},
      {Fn::kPow, 1, false},   {Fn::kOr, 0, true},  {Fn::kAnd, -1, true}};
  if (node.op != Op::kPointwise) return std::nullopt;
  for (const auto& [fn, value, on_either_side] : kNeutrals) {
    if (node.fn != fn) continue;
    if (IsSplatOf(r.node(node.operands[1]), value)) return node.operands[0];
    if (on_either_side && IsSplatOf(r.node(node.operands[0]), value)) return node.operands[1];
  }
  return std::nullopt;
}

Rewrite CancelInvolutions(Rewriter& r, const Node& node) {
  if (node.op != Op::kPointwise || (node.fn != Fn::kNeg && node.fn != Fn::kNot)) {
    return std::nullopt;
  }
  const Node& inner = r.node(node.operands[0]);
  if (inner.op != Op::kPointwise || inner.fn != node.fn) return std::nullopt;
  return inner.operands[0];
}

Rewrite DecideSelect(Rewriter& r, const Node& node) {
  if (node.op != Op::kSelect) return std::nullopt;
  if (node.operands[1] == node.operands[2]) return node.operands[1];
  const Node& condition = r.node(node.operands[0]);
  if (condition.op != Op::kSplat) return std::nullopt;
  return node.operands[condition.bits != 0 ? 1 : 2];
}

bool HoldsEveryValue(DType wide, DType narrow) {
  if (narrow == DType::kBool) return true;
  return IsFloating(wide) == IsFloating(narrow) && ByteWidth(wide) > ByteWidth(narrow);
}

Rewrite SkipExactConversions(Rewriter& r, const Node& node) {
  if (node.op != Op::kConvert) return std::nullopt;
  const Node& inner = r.node(node.operands[0]);
  if (inner.type == node.type) return node.operands[0];
  if (inner.op != Op::kConvert ||
      !HoldsEveryValue(inner.type.dtype, r.node(inner.operands[0]).type.dtype)) {
    return std::nullopt;
  }
  Node direct = node;
  direct.operands = inner.operands;
  return r.Add(std::move(direct));
}

Rewrite CancelBitcasts(Rewriter& r, const Node& node) {
  if (node.op != Op::kBitcast) return std::nullopt;
  const Node& inner = r.node(SkipReshapes(r.graph(), node.operands[0]));
  if (inner.op != Op::kBitcast || r.node(inner.operands[0]).type.dtype != node.type.dtype) {
    return std::nullopt;
  }
  return r.Reshape(inner.operands[0], node.type.shape);
}

Rewrite RemoveSingleElementRows(Rewriter& r, const Node& node) {
  if (node.op != Op::kReduce && node.op != Op::kScan) return std::nullopt;
  // A sum starts from 0.0, and so loses the sign of -0.0.
  if (node.combiner == Combiner::kAdd && IsFloating(node.type.dtype)) return std::nullopt;
  if (r.node(node.operands[0]).type.shape[1] != 1) return std::nullopt;
  return node.operands[0];
}

// Constants first, since the other rules look for splats.
constexpr Rule kRules[] = {
    {"FoldSplats", FoldSplats},
    {"FoldConstants", FoldConstants},
    {"UniformLiteralToSplat", UniformLiteralToSplat},
    {"CollapseReshapes", CollapseReshapes},
    {"CollapseReads", CollapseReads},
    {"ForwardWrites", ForwardWrites},
    {"RemoveNeedlessWrites", RemoveNeedlessWrites},
    {"RemoveNeutralOperands", RemoveNeutralOperands},
    {"CancelInvolutions", CancelInvolutions},
    {"DecideSelect", DecideSelect},
    {"SkipExactConversions", SkipExactConversions},
    {"CancelBitcasts", CancelBitcasts},
    {"RemoveSingleElementRows", RemoveSingleElementRows},
};

}  // namespace

std::span<const Rule> SimplificationRules() { return kRules; }

}  // namespace lockstep::cuda::prim
