#include "compiled/cuda/backend/graph/graph.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace lockstep::cuda::prim {
namespace {

std::string List(const char* name, const Dims& values) {
  return absl::StrCat(" ", name, "=[", absl::StrJoin(values, ","), "]");
}

std::string ElementToString(DType dtype, Bits bits) {
  return IsFloating(dtype) ? absl::StrCat(BitsToDouble(dtype, bits))
                           : absl::StrCat(BitsToInt(dtype, bits));
}

std::string LiteralToString(const HostTensor& literal) {
  constexpr int64_t kMostShown = 8;
  const int64_t held = literal.bytes.size() / ByteWidth(literal.type.dtype);
  std::string text = " {";
  for (int64_t i = 0; i < std::min(held, kMostShown); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", ElementToString(literal.type.dtype, literal.Get(i)));
  }
  return text + (held > kMostShown ? ", ...}" : "}");
}

std::string Attributes(const Node& node) {
  switch (node.op) {
    case Op::kParameter:
      return absl::StrCat(" ", node.index);
    case Op::kSplat:
      return " " + ElementToString(node.type.dtype, node.bits);
    case Op::kLiteral:
      return node.literal != nullptr ? LiteralToString(*node.literal) : "";
    case Op::kTranspose:
      return List("dims", node.dims);
    case Op::kSlice:
    case Op::kUpdateSlice:
      return List("starts", node.starts) + List("steps", node.steps);
    case Op::kStridedRead:
    case Op::kStridedWrite:
      return " " + ToString(node.layout);
    case Op::kScatter:
      return absl::StrCat(" ", CombinerName(node.combiner));
    case Op::kReduce:
    case Op::kScan:
      return absl::StrCat(" ", CombinerName(node.combiner), List("dims", node.dims));
    case Op::kArgSort:
      return List("dims", node.dims) + (node.descending ? " descending" : "");
    default:
      return "";
  }
}

}  // namespace

std::string ValuesToString(const std::vector<ValueId>& values) {
  return values.empty() ? "" : "%" + absl::StrJoin(values, ", %");
}

std::string NodeToString(const Graph& graph, ValueId id) {
  const Node& node = graph.node(id);
  std::string text =
      absl::StrCat("%", id, " = ", node.op == Op::kPointwise ? FnName(node.fn) : OpName(node.op));
  if (!node.operands.empty()) absl::StrAppend(&text, "(", ValuesToString(node.operands), ")");
  return absl::StrCat(text, Attributes(node), " : ", ToString(node.type));
}

std::string ToString(const Graph& graph) {
  std::string text;
  for (ValueId id = 0; id < graph.size(); ++id) {
    absl::StrAppend(&text, NodeToString(graph, id), "\n");
  }
  return absl::StrCat(text, "return ", ValuesToString(graph.outputs), "\n");
}

Layout AccessLayout(const Graph& graph, const Node& node) {
  if (node.op == Op::kStridedRead || node.op == Op::kStridedWrite) return node.layout;
  if (node.op == Op::kReshape) return Layout::RowMajor(node.type.shape);
  const Shape& whole = graph.type(node.operands[0]).shape;
  const Dims strides = RowMajorStrides(whole);
  const Shape& sizes =
      node.op == Op::kUpdateSlice ? graph.type(node.operands[1]).shape : node.type.shape;
  Layout layout{sizes, strides, 0};
  for (int d = 0; d < layout.rank(); ++d) {
    if (node.op == Op::kBroadcast) {
      if (whole[d] != sizes[d]) layout.strides[d] = 0;
    } else if (node.op == Op::kTranspose) {
      layout.strides[d] = strides[node.dims[d]];
    } else {
      layout.strides[d] *= node.steps[d];
      layout.offset += node.starts[d] * strides[d];
    }
  }
  return layout;
}

Layout RowsLayout(const Shape& shape, const Dims& row_dims) {
  const Dims strides = RowMajorStrides(shape);
  Layout layout;
  for (bool within_row : {false, true}) {
    for (size_t d = 0; d < shape.size(); ++d) {
      if ((std::find(row_dims.begin(), row_dims.end(), d) != row_dims.end()) != within_row)
        continue;
      layout.sizes.push_back(shape[d]);
      layout.strides.push_back(strides[d]);
    }
  }
  return layout;
}

}  // namespace lockstep::cuda::prim
