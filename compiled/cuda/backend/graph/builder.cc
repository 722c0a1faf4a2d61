#include "compiled/cuda/backend/graph/builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"

namespace lockstep::cuda::prim {

absl::StatusOr<Graph> Builder::Finish(std::vector<ValueId> outputs) const {
  RETURN_IF_ERROR(status_);
  Graph graph = graph_;
  graph.outputs = std::move(outputs);
  return graph;
}

void Builder::Fail(const absl::Status& status) { status_.Update(status); }

bool Builder::CheckDim(const Shape& shape, int64_t dim) {
  if (dim >= 0 && dim < shape.size()) return true;
  Fail(Internal("[", absl::StrJoin(shape, ","), "] has no dimension ", dim));
  return false;
}

ValueId Builder::Append(Node node) {
  absl::StatusOr<TensorType> inferred = InferType(graph_, node);
  const ValueId id = graph_.size();
  if (inferred.ok()) {
    node.type = *std::move(inferred);
    graph_.nodes.push_back(std::move(node));
    return id;
  }
  graph_.nodes.push_back(node);
  std::string context = "malformed primitive " + NodeToString(graph_, id);
  // Leave a well-formed stand-in, of a likely type, for callers that look at it.
  graph_.nodes[id] = {.op = Op::kSplat};
  for (ValueId operand : node.operands) {
    if (operand < 0 || operand >= id) continue;
    absl::StrAppend(&context, ", %", operand, " is ", ToString(graph_.type(operand)));
    if (operand == node.operands[0]) graph_.nodes[id].type = graph_.type(operand);
  }
  Fail(WithContext(inferred.status(), context));
  return id;
}

ValueId Builder::Parameter(TensorType type) {
  graph_.parameters.push_back(std::move(type));
  return Append({.op = Op::kParameter, .index = static_cast<int>(graph_.parameters.size()) - 1});
}

ValueId Builder::Splat(TensorType type, double value) {
  const Bits bits = BitsFromDouble(type.dtype, value);
  return SplatBits(std::move(type), bits);
}

ValueId Builder::SplatInt(TensorType type, int64_t value) {
  const Bits bits = BitsFromInt(type.dtype, value);
  return SplatBits(std::move(type), bits);
}

ValueId Builder::SplatBits(TensorType type, Bits bits) {
  return Append({.op = Op::kSplat, .type = std::move(type), .bits = bits});
}

ValueId Builder::Literal(HostTensor tensor) {
  return Append({.op = Op::kLiteral, .literal = std::make_shared<HostTensor>(std::move(tensor))});
}

ValueId Builder::Iota(int64_t size) { return Append({.op = Op::kIota, .type = {.shape = {size}}}); }

ValueId Builder::Unary(Fn fn, ValueId x) {
  return Append({.op = Op::kPointwise, .operands = {x}, .fn = fn});
}

ValueId Builder::Binary(Fn fn, ValueId x, ValueId y) {
  return Append({.op = Op::kPointwise, .operands = {x, y}, .fn = fn});
}

ValueId Builder::Select(ValueId condition, ValueId if_true, ValueId if_false) {
  return Append({.op = Op::kSelect, .operands = {condition, if_true, if_false}});
}

ValueId Builder::Convert(ValueId x, DType to) {
  if (dtype(x) == to) return x;
  return Append({.op = Op::kConvert, .operands = {x}, .type = {.dtype = to}});
}

ValueId Builder::Bitcast(ValueId x, DType to) {
  if (dtype(x) == to) return x;
  return Append({.op = Op::kBitcast, .operands = {x}, .type = {.dtype = to}});
}

ValueId Builder::Barrier(ValueId x) { return Append({.op = Op::kBarrier, .operands = {x}}); }

ValueId Builder::Reshape(ValueId x, Shape to) {
  if (graph_.type(x).shape == to) return x;
  return Append({.op = Op::kReshape, .operands = {x}, .type = {.shape = std::move(to)}});
}

ValueId Builder::Transpose(ValueId x, Dims permutation) {
  bool identity = permutation.size() == rank(x);
  for (size_t d = 0; d < permutation.size(); ++d) identity &= permutation[d] == d;
  if (identity) return x;
  return Append({.op = Op::kTranspose, .operands = {x}, .dims = std::move(permutation)});
}

ValueId Builder::Slice(ValueId x, Dims starts, Dims steps, Shape sizes) {
  if (sizes == graph_.type(x).shape && starts == Dims(rank(x), 0) && steps == Dims(rank(x), 1)) {
    return x;
  }
  return Append({.op = Op::kSlice,
                 .operands = {x},
                 .type = {.shape = std::move(sizes)},
                 .starts = std::move(starts),
                 .steps = std::move(steps)});
}

ValueId Builder::UpdateSlice(ValueId base, ValueId update, Dims starts, Dims steps) {
  return Append({.op = Op::kUpdateSlice,
                 .operands = {base, update},
                 .starts = std::move(starts),
                 .steps = std::move(steps)});
}

ValueId Builder::StridedRead(ValueId x, Layout layout) {
  return Append({.op = Op::kStridedRead, .operands = {x}, .layout = std::move(layout)});
}

ValueId Builder::StridedWrite(ValueId base, ValueId update, Layout layout) {
  return Append({.op = Op::kStridedWrite, .operands = {base, update}, .layout = std::move(layout)});
}

ValueId Builder::Gather(ValueId x, ValueId indices) {
  return Append({.op = Op::kGather, .operands = {x, indices}});
}

ValueId Builder::Scan(Combiner combiner, ValueId x, int64_t dim) {
  return Append({.op = Op::kScan, .operands = {x}, .combiner = combiner, .dims = {dim}});
}

ValueId Builder::ArgSort(ValueId x, int64_t dim, bool descending) {
  return Append({.op = Op::kArgSort, .operands = {x}, .descending = descending, .dims = {dim}});
}

ValueId Builder::Matmul(ValueId a, ValueId b) {
  return Append({.op = Op::kMatmul, .operands = {a, b}});
}

ValueId Builder::Broadcast(ValueId x, const Shape& to) {
  Shape padded = shape(x);
  if (padded.size() < to.size()) padded.insert(padded.begin(), to.size() - padded.size(), 1);
  x = Reshape(x, padded);
  if (padded == to) return x;
  return Append({.op = Op::kBroadcast, .operands = {x}, .type = {.shape = to}});
}

ValueId Builder::Reduce(Combiner combiner, ValueId x, Dims dims, bool keep_dims) {
  if (dims.empty()) return x;
  std::sort(dims.begin(), dims.end());
  const ValueId kept =
      Append({.op = Op::kReduce, .operands = {x}, .combiner = combiner, .dims = dims});
  if (keep_dims) return kept;
  Shape remaining;
  for (int d = 0; d < rank(x); ++d) {
    if (!std::binary_search(dims.begin(), dims.end(), d)) {
      remaining.push_back(graph_.type(x).shape[d]);
    }
  }
  return Reshape(kept, std::move(remaining));
}

ValueId Builder::Scatter(Combiner combiner, ValueId base, ValueId indices, ValueId updates) {
  const DType stored = dtype(base);
  if ((combiner == Combiner::kAdd || combiner == Combiner::kMul) && dtype(updates) == stored) {
    base = Convert(base, AccumulatorType(stored));
    updates = Convert(updates, AccumulatorType(stored));
  }
  return Convert(
      Append({.op = Op::kScatter, .operands = {base, indices, updates}, .combiner = combiner}),
      stored);
}

ValueId Builder::IotaAlong(const Shape& to, int64_t dim) {
  if (!CheckDim(to, dim)) return SplatInt({DType::kInt64, to}, 0);
  Shape line(to.size(), 1);
  line[dim] = to[dim];
  return Broadcast(Reshape(Iota(to[dim]), std::move(line)), to);
}

ValueId Builder::SliceAlong(ValueId x, int64_t dim, int64_t start, int64_t size, int64_t step) {
  Shape sizes = shape(x);
  if (!CheckDim(sizes, dim)) return x;
  Dims starts(sizes.size(), 0);
  Dims steps(sizes.size(), 1);
  starts[dim] = start;
  steps[dim] = step;
  sizes[dim] = size;
  return Slice(x, std::move(starts), std::move(steps), std::move(sizes));
}

ValueId Builder::UpdateAlong(ValueId base, ValueId update, int64_t dim, int64_t start,
                             int64_t step) {
  if (!CheckDim(shape(base), dim)) return base;
  Dims starts(rank(base), 0);
  Dims steps(rank(base), 1);
  starts[dim] = start;
  steps[dim] = step;
  return UpdateSlice(base, update, std::move(starts), std::move(steps));
}

ValueId Builder::Reverse(ValueId x, const Dims& dims) {
  const Shape sizes = shape(x);
  for (int64_t dim : dims) {
    if (CheckDim(sizes, dim)) x = SliceAlong(x, dim, sizes[dim] - 1, sizes[dim], -1);
  }
  return x;
}

ValueId Builder::Concat(const std::vector<ValueId>& parts, int64_t dim) {
  if (parts.empty()) {
    Fail(Internal("nothing to concatenate"));
    return Splat({}, 0);
  }
  if (parts.size() == 1) return parts[0];
  int64_t length = 0;
  for (ValueId part : parts) {
    if (!CheckDim(shape(part), dim)) return part;
    length += shape(part)[dim];
  }
  TensorType whole = type(parts[0]);
  whole.shape[dim] = length;
  ValueId result = SplatBits(whole, 0);
  int64_t start = 0;
  for (ValueId part : parts) {
    whole.shape[dim] = shape(part)[dim];
    if (type(part) != whole) Fail(Internal("cannot concatenate ", ToString(type(part))));
    result = UpdateAlong(result, part, dim, start);
    start += whole.shape[dim];
  }
  return result;
}

ValueId Builder::Pad(ValueId x, ValueId fill, const Dims& before, const Dims& after) {
  const Shape sizes = shape(x);
  if (before.size() != sizes.size() || after.size() != sizes.size()) {
    Fail(Internal("padding needs one amount a dimension"));
    return x;
  }
  Shape padded, kept;
  Dims read_starts, write_starts;
  for (size_t d = 0; d < sizes.size(); ++d) {
    padded.push_back(sizes[d] + before[d] + after[d]);
    read_starts.push_back(std::max<int64_t>(0, -before[d]));
    write_starts.push_back(std::max<int64_t>(0, before[d]));
    kept.push_back(
        std::max<int64_t>(0, sizes[d] - read_starts[d] + std::min<int64_t>(0, after[d])));
  }
  const Dims steps(sizes.size(), 1);
  const ValueId cropped = Slice(x, read_starts, steps, kept);
  if (kept == padded) return cropped;
  return UpdateSlice(Broadcast(fill, padded), cropped, write_starts, steps);
}

ValueId Builder::ArgReduce(Combiner combiner, ValueId x, int64_t dim, bool keep_dims) {
  const Shape sizes = shape(x);
  if (!CheckDim(sizes, dim)) return x;
  // A NaN makes the extreme NaN, which nothing equals, so only NaNs are then candidates.
  const ValueId extreme = Broadcast(Reduce(combiner, x, {dim}, /*keep_dims=*/true), sizes);
  ValueId candidate = Binary(Fn::kEq, x, extreme);
  if (IsFloating(dtype(x))) candidate = Binary(Fn::kOr, candidate, Binary(Fn::kNe, x, x));
  const ValueId position = IotaAlong(sizes, dim);
  const ValueId past_end = SplatInt({DType::kInt64, sizes}, sizes[dim]);
  return Reduce(Combiner::kMin, Select(candidate, position, past_end), {dim}, keep_dims);
}

ValueId Builder::FlatIndicesAlong(const Shape& whole, int64_t dim, ValueId indices) {
  if (!CheckDim(whole, dim)) return indices;
  if (rank(indices) != whole.size()) {
    Fail(Internal("indices must have the rank of what they index"));
    return indices;
  }
  Layout others{shape(indices), RowMajorStrides(whole), 0};
  const ValueId stride = SplatInt(type(indices), std::exchange(others.strides[dim], 0));
  const ValueId along = Binary(Fn::kMul, indices, stride);
  return Binary(Fn::kAdd, along, LayoutIndices(others));
}

ValueId Builder::LayoutIndices(const Layout& layout) {
  const TensorType result{DType::kInt64, layout.sizes};
  if (layout.elements() <= 0 || layout.strides.size() != layout.sizes.size()) {
    if (layout.elements() != 0) Fail(Internal("malformed layout ", ToString(layout)));
    return SplatInt(result, 0);
  }
  const int64_t lowest = std::min<int64_t>(0, LowestIndex(layout));
  const Layout shifted{layout.sizes, layout.strides, layout.offset - lowest};
  const ValueId indices = StridedRead(Iota(HighestIndex(shifted) + 1), shifted);
  return lowest == 0 ? indices : Binary(Fn::kAdd, indices, SplatInt(result, lowest));
}

}  // namespace lockstep::cuda::prim
