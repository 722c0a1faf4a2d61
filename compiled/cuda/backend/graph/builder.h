#pragma once

#include <cstdint>
#include <vector>

#include "compiled/cuda/backend/graph/graph.h"

namespace lockstep::cuda::prim {

// Appends nodes and infers their types; see Op for what each means. Dimensions count from 0 and are
// never negative. The first malformed node sets status(), and later calls stay safe, so callers
// check once at the end. Operands may be repeated or unused freely: the passes clean up.
class Builder {
 public:
  const Graph& graph() const { return graph_; }
  const absl::Status& status() const { return status_; }
  // By value, since appending moves the nodes.
  Node node(ValueId id) const { return graph_.node(id); }
  TensorType type(ValueId id) const { return graph_.type(id); }
  Shape shape(ValueId id) const { return graph_.type(id).shape; }
  DType dtype(ValueId id) const { return graph_.type(id).dtype; }
  int rank(ValueId id) const { return graph_.type(id).rank(); }
  int64_t elements(ValueId id) const { return graph_.type(id).elements(); }

  // A copy of the graph so far, with these outputs. Building may go on.
  absl::StatusOr<Graph> Finish(std::vector<ValueId> outputs) const;

  // Any node but a parameter, such as a copy of another with new operands.
  ValueId Append(Node node);

  // One primitive each, or none where it would be the identity.
  ValueId Parameter(TensorType type);  // Numbered in the order of the calls.
  ValueId Splat(TensorType type, double value);
  ValueId SplatInt(TensorType type, int64_t value);
  ValueId SplatBits(TensorType type, Bits bits);
  ValueId Literal(HostTensor tensor);
  ValueId Iota(int64_t size);
  ValueId Unary(Fn fn, ValueId x);
  ValueId Binary(Fn fn, ValueId x, ValueId y);
  ValueId Select(ValueId condition, ValueId if_true, ValueId if_false);
  ValueId Convert(ValueId x, DType dtype);
  ValueId Bitcast(ValueId x, DType dtype);
  ValueId Barrier(ValueId x);
  ValueId Reshape(ValueId x, Shape shape);
  ValueId Transpose(ValueId x, Dims permutation);
  ValueId Slice(ValueId x, Dims starts, Dims steps, Shape shape);
  ValueId UpdateSlice(ValueId base, ValueId update, Dims starts, Dims steps);
  ValueId StridedRead(ValueId x, Layout layout);
  ValueId StridedWrite(ValueId base, ValueId update, Layout layout);
  ValueId Gather(ValueId x, ValueId indices);
  ValueId Scan(Combiner combiner, ValueId x, int64_t dim);
  ValueId ArgSort(ValueId x, int64_t dim, bool descending);
  ValueId Matmul(ValueId a, ValueId b);

  // Made of a few primitives.
  ValueId Broadcast(ValueId x, const Shape& shape);  // Also adds leading dimensions.
  ValueId Reduce(Combiner combiner, ValueId x, Dims dims, bool keep_dims);  // Dims in any order.
  // Sums and products of half types accumulate in fp32.
  ValueId Scatter(Combiner combiner, ValueId base, ValueId indices, ValueId updates);
  ValueId IotaAlong(const Shape& shape, int64_t dim);  // Each element's position along `dim`.
  ValueId SliceAlong(ValueId x, int64_t dim, int64_t start, int64_t size, int64_t step = 1);
  ValueId UpdateAlong(ValueId base, ValueId update, int64_t dim, int64_t start, int64_t step = 1);
  ValueId Reverse(ValueId x, const Dims& dims);
  ValueId Concat(const std::vector<ValueId>& parts, int64_t dim);
  // One amount a dimension; a negative one crops. `fill` has rank 0.
  ValueId Pad(ValueId x, ValueId fill, const Dims& before, const Dims& after);
  // The position of the first NaN, or else of the first greatest (kMax) or least (kMin) element.
  ValueId ArgReduce(Combiner combiner, ValueId x, int64_t dim, bool keep_dims);
  // The flat indices into `shape` of the positions of `indices`, with the coordinate along `dim`
  // replaced by the element: what torch.gather reads and torch.scatter writes.
  ValueId FlatIndicesAlong(const Shape& shape, int64_t dim, ValueId indices);
  // Every flat index of the layout, as int64 of layout.sizes.
  ValueId LayoutIndices(const Layout& layout);

 private:
  // False, after recording an error, if `dim` is not a dimension of `shape`.
  bool CheckDim(const Shape& shape, int64_t dim);
  void Fail(const absl::Status& status);

  Graph graph_;
  absl::Status status_;
};

}  // namespace lockstep::cuda::prim
