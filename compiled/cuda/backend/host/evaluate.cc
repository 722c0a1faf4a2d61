#include "compiled/cuda/backend/host/evaluate.h"

#include <algorithm>
#include <numeric>

#include "compiled/cuda/backend/host/arithmetic.h"

namespace lockstep::cuda::prim {
namespace {

struct Evaluation {
  const Graph& graph;
  const Node& node;
  const std::vector<const HostTensor*>& operands;

  const HostTensor& operand(int i) const { return *operands[i]; }

  template <typename ElementAt>
  HostTensor Tabulate(ElementAt element_at) const {
    HostTensor result = HostTensor::Zeros(node.type);
    for (int64_t i = 0, count = node.type.elements(); i < count; ++i) result.Set(i, element_at(i));
    return result;
  }
};

// The operand of a reduction, scan or sort, as rows of flat indices.
class Rows {
 public:
  explicit Rows(const Evaluation& e)
      : indices_(FlatIndices(RowsLayout(e.operand(0).type.shape, e.node.dims))) {
    for (int64_t dim : e.node.dims) length_ *= e.operand(0).type.shape[dim];
  }

  int64_t length() const { return length_; }
  int64_t count() const { return length_ == 0 ? 0 : indices_.size() / length_; }
  int64_t Index(int64_t row, int64_t position) const { return indices_[row * length_ + position]; }

 private:
  std::vector<int64_t> indices_;
  int64_t length_ = 1;
};

class Accumulator {
 public:
  Accumulator(Combiner combiner, DType dtype)
      : fn_(CombinerFn(combiner)),
        dtype_(dtype),
        wide_(AccumulatorType(dtype)),
        total_(CombinerIdentity(combiner, wide_)) {}

  void Add(Bits x) { total_ = Apply(fn_, wide_, total_, Widen(x)); }
  void AddProduct(Bits x, Bits y) {
    total_ = Apply(fn_, wide_, total_, Apply(Fn::kMul, wide_, Widen(x), Widen(y)));
  }
  Bits total() const { return ConvertBits(wide_, dtype_, total_); }

 private:
  Bits Widen(Bits x) const { return ConvertBits(dtype_, wide_, x); }

  Fn fn_;
  DType dtype_;
  DType wide_;
  Bits total_;
};

HostTensor Splat(const Evaluation& e) {
  return e.Tabulate([&](int64_t) { return e.node.bits; });
}

HostTensor Literal(const Evaluation& e) { return *e.node.literal; }

HostTensor Iota(const Evaluation& e) {
  return e.Tabulate([](int64_t i) { return i; });
}

HostTensor Pointwise(const Evaluation& e) {
  const HostTensor& x = e.operand(0);
  const HostTensor& y = *e.operands.back();
  return e.Tabulate([&](int64_t i) { return Apply(e.node.fn, x.type.dtype, x.Get(i), y.Get(i)); });
}

HostTensor Select(const Evaluation& e) {
  return e.Tabulate([&](int64_t i) { return e.operand(e.operand(0).Get(i) != 0 ? 1 : 2).Get(i); });
}

HostTensor Convert(const Evaluation& e) {
  const HostTensor& x = e.operand(0);
  return e.Tabulate(
      [&](int64_t i) { return ConvertBits(x.type.dtype, e.node.type.dtype, x.Get(i)); });
}

HostTensor SameBytes(const Evaluation& e) { return {e.node.type, e.operand(0).bytes}; }

HostTensor Read(const Evaluation& e) {
  const std::vector<int64_t> indices = FlatIndices(AccessLayout(e.graph, e.node));
  return e.Tabulate([&](int64_t i) { return e.operand(0).Get(indices[i]); });
}

HostTensor Write(const Evaluation& e) {
  const std::vector<int64_t> indices = FlatIndices(AccessLayout(e.graph, e.node));
  HostTensor result = e.operand(0);
  for (size_t i = 0; i < indices.size(); ++i) result.Set(indices[i], e.operand(1).Get(i));
  return result;
}

HostTensor Gather(const Evaluation& e) {
  const Bits count = e.operand(0).type.elements();
  return e.Tabulate([&](int64_t i) {
    const Bits index = e.operand(1).Get(i);
    return index < count ? e.operand(0).Get(index) : 0;
  });
}

HostTensor Scatter(const Evaluation& e) {
  HostTensor result = e.operand(0);
  const Bits count = result.type.elements();
  for (int64_t i = 0, updates = e.operand(1).type.elements(); i < updates; ++i) {
    const Bits index = e.operand(1).Get(i);
    if (index >= count) continue;
    Bits value = e.operand(2).Get(i);
    if (e.node.combiner != Combiner::kSet) {
      value = Apply(CombinerFn(e.node.combiner), result.type.dtype, result.Get(index), value);
    }
    result.Set(index, value);
  }
  return result;
}

HostTensor Reduce(const Evaluation& e) {
  const Rows rows(e);
  return e.Tabulate([&](int64_t row) {
    Accumulator accumulator(e.node.combiner, e.node.type.dtype);
    for (int64_t j = 0; j < rows.length(); ++j) {
      accumulator.Add(e.operand(0).Get(rows.Index(row, j)));
    }
    return accumulator.total();
  });
}

HostTensor Scan(const Evaluation& e) {
  const Rows rows(e);
  HostTensor result = HostTensor::Zeros(e.node.type);
  for (int64_t row = 0; row < rows.count(); ++row) {
    Accumulator accumulator(e.node.combiner, e.node.type.dtype);
    for (int64_t j = 0; j < rows.length(); ++j) {
      accumulator.Add(e.operand(0).Get(rows.Index(row, j)));
      result.Set(rows.Index(row, j), accumulator.total());
    }
  }
  return result;
}

bool SortsBefore(DType dtype, Bits x, Bits y) {
  const auto is_nan = [&](Bits bits) { return Apply(Fn::kNe, dtype, bits, bits) != 0; };
  return Apply(Fn::kLt, dtype, x, y) != 0 || (is_nan(y) && !is_nan(x));
}

HostTensor ArgSort(const Evaluation& e) {
  const Rows rows(e);
  const HostTensor& x = e.operand(0);
  HostTensor result = HostTensor::Zeros(e.node.type);
  std::vector<int64_t> order(rows.length());
  for (int64_t row = 0; row < rows.count(); ++row) {
    std::iota(order.begin(), order.end(), 0);
    const auto before = [&](int64_t a, int64_t b) {
      if (e.node.descending) std::swap(a, b);
      return SortsBefore(x.type.dtype, x.Get(rows.Index(row, a)), x.Get(rows.Index(row, b)));
    };
    std::sort(order.begin(), order.end(),
              [&](int64_t a, int64_t b) { return a < b ? !before(b, a) : before(a, b); });
    for (int64_t j = 0; j < rows.length(); ++j) result.Set(rows.Index(row, j), order[j]);
  }
  return result;
}

HostTensor Matmul(const Evaluation& e) {
  const Shape& a = e.operand(0).type.shape;
  const int64_t m = a[a.size() - 2];
  const int64_t k = a.back();
  const int64_t n = e.node.type.shape.back();
  return e.Tabulate([&](int64_t i) {
    const int64_t row = i / n;  // Counted over all batches.
    const int64_t column_start = row / m * k * n + i % n;
    Accumulator sum(Combiner::kAdd, e.node.type.dtype);
    for (int64_t j = 0; j < k; ++j) {
      sum.AddProduct(e.operand(0).Get(row * k + j), e.operand(1).Get(column_start + j * n));
    }
    return sum.total();
  });
}

// In the order of Op.
constexpr HostTensor (*kEvaluators[kOpCount])(const Evaluation&) = {
    /*parameter=*/nullptr,   Splat,  Literal, Iota,   Pointwise, Select,  Convert,
    /*bitcast=*/SameBytes,
    /*barrier=*/SameBytes,
    /*reshape=*/SameBytes,
    /*broadcast=*/Read,
    /*transpose=*/Read,
    /*slice=*/Read,
    /*update_slice=*/Write,
    /*strided_read=*/Read,
    /*strided_write=*/Write, Gather, Scatter, Reduce, Scan,      ArgSort, Matmul,
};

}  // namespace

HostTensor EvaluateNode(const Graph& graph, const Node& node,
                        const std::vector<const HostTensor*>& operands) {
  return kEvaluators[static_cast<int>(node.op)]({graph, node, operands});
}

void EvaluateNodes(const Graph& graph, const std::vector<ValueId>& nodes,
                   std::map<ValueId, HostTensor>& values) {
  for (ValueId id : nodes) {
    std::vector<const HostTensor*> operands;
    for (ValueId operand : graph.node(id).operands) operands.push_back(&values.at(operand));
    values[id] = EvaluateNode(graph, graph.node(id), operands);
  }
}

std::vector<HostTensor> Evaluate(const Graph& graph,
                                 const std::vector<const HostTensor*>& arguments) {
  std::vector<HostTensor> values(graph.size());
  std::vector<const HostTensor*> operands;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    operands.clear();
    for (ValueId operand : node.operands) operands.push_back(&values[operand]);
    values[id] =
        node.op == Op::kParameter ? *arguments[node.index] : EvaluateNode(graph, node, operands);
  }
  std::vector<HostTensor> outputs;
  for (ValueId output : graph.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace lockstep::cuda::prim
