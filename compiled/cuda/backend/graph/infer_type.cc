#include <algorithm>
#include <utility>

#include "compiled/cuda/backend/graph/graph.h"

namespace lockstep::cuda::prim {
namespace {

using Inferred = absl::StatusOr<TensorType>;

// A node whose operands are known to exist.
struct Typing {
  const Graph& graph;
  const Node& node;

  const TensorType& operand(int i) const { return graph.type(node.operands[i]); }
  const Shape& shape() const { return node.type.shape; }
  TensorType WithShape(Shape shape) const { return {operand(0).dtype, std::move(shape)}; }
};

Inferred Malformed(const char* why) { return absl::InternalError(why); }

bool IsShape(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](int64_t size) { return size >= 0; });
}

bool AreRisingDims(const Dims& dims, int rank) {
  int64_t previous = -1;
  for (int64_t dim : dims) {
    if (dim <= previous || dim >= rank) return false;
    previous = dim;
  }
  return true;
}

bool WindowFits(const Node& node, const Shape& window, const Shape& whole) {
  const size_t rank = whole.size();
  if (window.size() != rank || node.starts.size() != rank || node.steps.size() != rank) {
    return false;
  }
  for (size_t d = 0; d < rank; ++d) {
    if (node.steps[d] == 0) return false;
    if (window[d] == 0) continue;
    const int64_t last = node.starts[d] + (window[d] - 1) * node.steps[d];
    if (std::min(node.starts[d], last) < 0 || std::max(node.starts[d], last) >= whole[d]) {
      return false;
    }
  }
  return true;
}

bool LayoutFits(const Layout& layout, int64_t elements) {
  if (layout.sizes.size() != layout.strides.size() || !IsShape(layout.sizes)) return false;
  return layout.elements() == 0 || (LowestIndex(layout) >= 0 && HighestIndex(layout) < elements);
}

Inferred Parameter(const Typing& t) {
  if (t.node.index < 0 || t.node.index >= t.graph.parameters.size()) {
    return Malformed("no such parameter");
  }
  return t.graph.parameters[t.node.index];
}

Inferred Splat(const Typing& t) { return t.node.type; }

Inferred Literal(const Typing& t) {
  const HostTensor* literal = t.node.literal.get();
  if (literal == nullptr || literal->bytes.size() != literal->type.bytes()) {
    return Malformed("the data does not fit the type");
  }
  return literal->type;
}

Inferred Iota(const Typing& t) {
  if (t.shape().size() != 1) return Malformed("the rank must be 1");
  return TensorType{DType::kInt64, t.shape()};
}

Inferred Pointwise(const Typing& t) {
  const TensorType& x = t.operand(0);
  if (Arity(t.node.fn) == 2 && t.operand(1) != x) return Malformed("the operand types differ");
  if (!Accepts(t.node.fn, x.dtype)) return Malformed("not defined for this dtype");
  return IsComparison(t.node.fn) ? TensorType{DType::kBool, x.shape} : x;
}

Inferred Select(const Typing& t) {
  if (t.operand(1) != t.operand(2)) return Malformed("the branch types differ");
  if (t.operand(0) != TensorType{DType::kBool, t.operand(1).shape}) {
    return Malformed("the condition must be bool, shaped as the branches");
  }
  return t.operand(1);
}

Inferred Convert(const Typing& t) { return TensorType{t.node.type.dtype, t.operand(0).shape}; }

Inferred Bitcast(const Typing& t) {
  TensorType result{t.node.type.dtype, t.operand(0).shape};
  const int from = ByteWidth(t.operand(0).dtype);
  const int to = ByteWidth(result.dtype);
  if (from == to) return result;
  if (result.rank() == 0 || result.shape.back() * from % to != 0) {
    return Malformed("the last dimension does not hold whole elements");
  }
  result.shape.back() = result.shape.back() * from / to;
  return result;
}

Inferred Barrier(const Typing& t) { return t.operand(0); }

Inferred Reshape(const Typing& t) {
  if (ElementCount(t.shape()) != t.operand(0).elements()) {
    return Malformed("the element counts differ");
  }
  return t.WithShape(t.shape());
}

Inferred Broadcast(const Typing& t) {
  const Shape& from = t.operand(0).shape;
  if (from.size() != t.shape().size()) return Malformed("the ranks differ");
  for (size_t d = 0; d < from.size(); ++d) {
    if (from[d] != 1 && from[d] != t.shape()[d]) return Malformed("only size 1 can grow");
  }
  return t.WithShape(t.shape());
}

Inferred Transpose(const Typing& t) {
  const TensorType& x = t.operand(0);
  Dims sorted = t.node.dims;
  std::sort(sorted.begin(), sorted.end());
  if (sorted.size() != x.rank() || !AreRisingDims(sorted, x.rank())) {
    return Malformed("not a permutation");
  }
  Shape shape;
  for (int64_t dim : t.node.dims) shape.push_back(x.shape[dim]);
  return t.WithShape(std::move(shape));
}

Inferred Slice(const Typing& t) {
  if (!WindowFits(t.node, t.shape(), t.operand(0).shape)) return Malformed("out of bounds");
  return t.WithShape(t.shape());
}

Inferred UpdateSlice(const Typing& t) {
  if (t.operand(0).dtype != t.operand(1).dtype) return Malformed("the dtypes differ");
  if (!WindowFits(t.node, t.operand(1).shape, t.operand(0).shape)) {
    return Malformed("out of bounds");
  }
  return t.operand(0);
}

Inferred StridedRead(const Typing& t) {
  if (!LayoutFits(t.node.layout, t.operand(0).elements())) return Malformed("out of bounds");
  return t.WithShape(t.node.layout.sizes);
}

Inferred StridedWrite(const Typing& t) {
  if (!LayoutFits(t.node.layout, t.operand(0).elements())) return Malformed("out of bounds");
  if (t.operand(1) != t.WithShape(t.node.layout.sizes)) {
    return Malformed("the update does not fit the layout");
  }
  return t.operand(0);
}

Inferred Gather(const Typing& t) {
  if (t.operand(1).dtype != DType::kInt64) return Malformed("indices must be int64");
  return t.WithShape(t.operand(1).shape);
}

Inferred Scatter(const Typing& t) {
  ASSIGN_OR_RETURN(const TensorType updates, Gather(t));
  if (t.operand(2) != updates) return Malformed("the updates do not fit the indices and the base");
  return t.operand(0);
}

Inferred Reduce(const Typing& t) {
  TensorType result = t.operand(0);
  if (t.node.combiner == Combiner::kSet) return Malformed("only a scatter can set");
  if (!AreRisingDims(t.node.dims, result.rank())) return Malformed("bad dimensions");
  for (int64_t dim : t.node.dims) result.shape[dim] = 1;
  return result;
}

Inferred Scan(const Typing& t) {
  if (t.node.dims.size() != 1) return Malformed("needs one dimension");
  RETURN_IF_ERROR(Reduce(t).status());
  return t.operand(0);
}

Inferred ArgSort(const Typing& t) {
  RETURN_IF_ERROR(Scan(t).status());
  return TensorType{DType::kInt64, t.operand(0).shape};
}

Inferred Matmul(const Typing& t) {
  const TensorType& a = t.operand(0);
  const TensorType& b = t.operand(1);
  if (a.dtype != b.dtype || a.dtype == DType::kBool) return Malformed("bad dtypes");
  if (a.rank() < 2 || a.rank() != b.rank() || a.shape.back() != b.shape[b.rank() - 2] ||
      !std::equal(a.shape.begin(), a.shape.end() - 2, b.shape.begin())) {
    return Malformed("the shapes do not fit");
  }
  TensorType result = a;
  result.shape.back() = b.shape.back();
  return result;
}

struct OpInfo {
  const char* name;
  int operands;  // A pointwise op has as many as its function.
  Inferred (*infer)(const Typing&);
};

// In the order of Op.
constexpr OpInfo kOps[kOpCount] = {
    {"parameter", 0, Parameter},
    {"splat", 0, Splat},
    {"literal", 0, Literal},
    {"iota", 0, Iota},
    {"pointwise", -1, Pointwise},
    {"select", 3, Select},
    {"convert", 1, Convert},
    {"bitcast", 1, Bitcast},
    {"barrier", 1, Barrier},
    {"reshape", 1, Reshape},
    {"broadcast", 1, Broadcast},
    {"transpose", 1, Transpose},
    {"slice", 1, Slice},
    {"update_slice", 2, UpdateSlice},
    {"strided_read", 1, StridedRead},
    {"strided_write", 2, StridedWrite},
    {"gather", 2, Gather},
    {"scatter", 3, Scatter},
    {"reduce", 1, Reduce},
    {"scan", 1, Scan},
    {"arg_sort", 1, ArgSort},
    {"matmul", 2, Matmul},
};

}  // namespace

const char* OpName(Op op) { return kOps[static_cast<int>(op)].name; }

absl::StatusOr<TensorType> InferType(const Graph& graph, const Node& node) {
  const OpInfo& info = kOps[static_cast<int>(node.op)];
  const int operands = node.op == Op::kPointwise ? Arity(node.fn) : info.operands;
  if (node.operands.size() != operands) return Malformed("wrong number of operands");
  for (ValueId operand : node.operands) {
    if (operand < 0 || operand >= graph.size()) return Malformed("an operand does not exist");
  }
  Inferred type = info.infer({graph, node});
  if (type.ok() && !IsShape(type->shape)) return Malformed("a size is negative");
  if (type.ok() && type->dtype == DType::kComplex64) return Malformed("complex is not primitive");
  return type;
}

absl::Status Verify(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    Inferred type = InferType(graph, node);
    if (type.ok() && *type != node.type) type = Malformed("the recorded type is wrong");
    for (ValueId operand : node.operands) {
      if (operand >= id) type = Malformed("an operand is defined later");
    }
    if (!type.ok()) return WithContext(type.status(), NodeToString(graph, id));
  }
  for (ValueId output : graph.outputs) {
    if (output < 0 || output >= graph.size())
      return Internal("output %", output, " does not exist");
  }
  return absl::OkStatus();
}

}  // namespace lockstep::cuda::prim
