#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "compiled/cuda/backend/graph/function.h"
#include "compiled/cuda/backend/graph/host_tensor.h"
#include "compiled/cuda/backend/graph/layout.h"
#include "compiled/cuda/backend/graph/tensor_type.h"
#include "program/status.h"

// The primitive graph: purely functional, statically shaped, one result a node. Nothing broadcasts
// or promotes implicitly, and ops that only move data keep every bit.
namespace lockstep::cuda::prim {

// The position of a node in its graph.
using ValueId = int;

// Each comment gives the operands, then the attributes that the op reads. `shape` and `dtype` are
// those of Node::type, where the operands do not determine them.
enum class Op : uint8_t {
  kParameter,  // (); index, dtype, shape
  kSplat,      // (); bits, dtype, shape
  kLiteral,    // (); literal
  kIota,       // (); shape, of rank 1. Gives int64 0, 1, 2...

  kPointwise,  // (x) or (x, y) of one type; fn
  kSelect,     // (bool condition, if_true, if_false), of one shape
  kConvert,    // (x); dtype. As Tensor.to: by way of fp32 to half types, and int64 to integers.
  kBitcast,    // (x); dtype. The same bytes; the last dimension is rescaled if the widths differ.
  kBarrier,    // (x). The identity, stored in memory: nothing fuses or simplifies across it.

  kReshape,       // (x); shape
  kBroadcast,     // (x); shape, of the same rank. Dimensions of size 1 grow. Adjoint: kReduce.
  kTranspose,     // (x); dims. Result dimension d is operand dimension dims[d].
  kSlice,         // (x); starts, steps, shape. result[p] = x[starts + p * steps]; steps are not 0.
  kUpdateSlice,   // (base, update); starts, steps. base, with that slice replaced.
  kStridedRead,   // (x of any shape); layout, over x's flat indices. The shape is layout.sizes.
  kStridedWrite,  // (base of any shape, update of layout.sizes); layout. The last write wins.

  // Indices are int64 and flat. One that is out of range, such as -1, means "no element".
  kGather,   // (x of any shape, indices). Has the shape of the indices; "no element" reads zero.
  kScatter,  // (base, indices, updates shaped as indices); combiner. Applied in row-major order.

  kReduce,   // (x); combiner, dims in rising order. They stay, with size 1. Adjoint: kBroadcast.
  kScan,     // (x); combiner, dims = {dimension}. Inclusive.
  kArgSort,  // (x); dims = {dimension}, descending. Stable, int64; NaN is the greatest.
  kMatmul,   // (a[batch..., m, k], b[batch..., k, n]), of one dtype other than bool
};

inline constexpr int kOpCount = static_cast<int>(Op::kMatmul) + 1;

const char* OpName(Op op);

struct Node {
  Op op = Op::kSplat;
  std::vector<ValueId> operands;
  TensorType type;

  Fn fn = Fn::kNeg;
  Combiner combiner = Combiner::kAdd;
  bool descending = false;
  int index = 0;
  Bits bits = 0;
  Dims dims;
  Dims starts;
  Dims steps;
  Layout layout;
  std::shared_ptr<const HostTensor> literal;

  // Literals compare by address.
  bool operator==(const Node&) const = default;
};

struct Graph {
  std::vector<Node> nodes;  // Operands come before their users.
  // What a run must be given. Unused parameters stay here after their nodes are removed.
  std::vector<TensorType> parameters;
  std::vector<ValueId> outputs;  // Any values, repeated or not.

  int size() const { return static_cast<int>(nodes.size()); }
  const Node& node(ValueId id) const { return nodes[id]; }
  const TensorType& type(ValueId id) const { return nodes[id].type; }
};

// The type that `node` has when its operands are values of `graph`, or why it is malformed.
absl::StatusOr<TensorType> InferType(const Graph& graph, const Node& node);

// Fails with kInternal, naming the first malformed node.
absl::Status Verify(const Graph& graph);

// One line a node, such as "%2 = add(%0, %1) : float32[2,3]".
std::string ToString(const Graph& graph);
std::string NodeToString(const Graph& graph, ValueId id);
std::string ValuesToString(const std::vector<ValueId>& values);

// For a reshape, broadcast, transpose, slice or strided read: the flat indices that it reads. For
// an update_slice or strided write: those that it writes.
Layout AccessLayout(const Graph& graph, const Node& node);

// Reads `shape` with `row_dims` moved last, so that each row of a reduction, scan or sort is a run.
Layout RowsLayout(const Shape& shape, const Dims& row_dims);

}  // namespace lockstep::cuda::prim
