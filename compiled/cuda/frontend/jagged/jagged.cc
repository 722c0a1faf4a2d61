#include "compiled/cuda/frontend/jagged/jagged.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiled/cuda/frontend/functionalise/views.h"
#include "compiled/cuda/frontend/jagged/rows.h"
#include "program/op_spec.h"

// Dimension d of a jagged tensor is dimension d - 1 of its values, from the ragged one on.
namespace lockstep::cuda {
namespace {

using A = const OpArgs&;
using SharedRows = std::shared_ptr<const Rows>;

constexpr int64_t kRagged = 1;

struct Jagged {
  View values;
  SharedRows rows;

  int rank() const { return values.rank() + 1; }
  int64_t total() const { return values.rank() == 0 ? 0 : values.sizes()[0]; }
};

Jagged Split(Memory& memory, const Value& value) {
  View values = ViewOf(memory, value);
  SharedRows rows = std::exchange(values.rows, nullptr);
  if (rows == nullptr) {
    memory.trace().Reject(Invalid("expected a jagged tensor"));
    rows = RowsOfLengths(memory, {});
  }
  return {std::move(values), std::move(rows)};
}

Jagged Input(A a) { return Split(a.memory(), a.values().front()); }

Values WithRows(Values results, const SharedRows& rows) {
  for (Value& result : results) {
    if (result.tensor) result.tensor->rows = rows;
  }
  return results;
}

// The same op on a dense first argument, and with another `dim` if one is given.
Values Dense(A a, const View& input, std::optional<Value> dim = std::nullopt) {
  Values arguments = a.values();
  arguments.front() = Value(input);
  if (dim) arguments[a.spec().ParamIndex("dim")] = *std::move(dim);
  return ApplyOp(a.memory(), a.spec().name, std::move(arguments));
}

Values OnValues(A a) {
  const Jagged x = Input(a);
  return WithRows(Dense(a, x.values), x.rows);
}

// A dense operand so that it broadcasts against the values as it would against the jagged tensor.
View Aligned(Memory& memory, View dense, const Jagged& like) {
  while (dense.rank() > like.rank()) dense = Selected(dense, 0, 0);
  if (dense.rank() < like.rank()) return dense;
  if (dense.sizes()[kRagged] != 1) {
    const Expr padded = memory.Read(dense);
    Shape shape = dense.sizes();
    shape[0] = like.rows->count();
    return memory.Fresh(like.rows->Unpadded(padded.BroadcastTo(shape), like.total()));
  }
  dense = Selected(dense, kRagged, 0);
  if (dense.sizes()[0] == 1) return dense;
  return memory.Fresh(TakeRows(memory.Read(dense), like.rows->RowOfEach(like.total())));
}

Values Pointwise(A a) {
  Values arguments = a.values();
  const auto is_jagged = [](const Value& value) { return value.tensor && value.tensor->rows; };
  const auto first = std::find_if(arguments.begin(), arguments.end(), is_jagged);
  const Jagged like = Split(a.memory(), first == arguments.end() ? arguments.front() : *first);
  for (Value& argument : arguments) {
    if (!argument.tensor) continue;
    argument = Value(is_jagged(argument) ? Split(a.memory(), argument).values
                                         : Aligned(a.memory(), *argument.tensor, like));
  }
  return WithRows(ApplyOp(a.memory(), a.spec().name, std::move(arguments)), like.rows);
}

// An infinity ties with the padding, which must not take a share of the gradient.
Expr ExtremeOfEachRow(Combiner combiner, const Rows& rows, Expr values, int64_t width,
                      const Dims& dims, bool keep_dims) {
  const DType dtype = values.dtype();
  const Expr neutral =
      values.With(values.trace().SplatBits({dtype, {}}, prim::CombinerIdentity(combiner, dtype)));
  const Expr padded = rows.Padded(values, width, neutral);
  const Expr extreme = padded.Reduce(combiner, dims, keep_dims);
  if (!IsFloating(dtype)) return extreme;
  const Expr is_held = rows.Padded(values.Filled(1), width, values.Constant(0)) == 1;
  const Expr attains = is_held & (padded == padded.Reduce(combiner, dims, /*keep_dims=*/true));
  const Expr count = attains.To(dtype).Widened();
  const Expr share = count / count.Sum(dims, /*keep_dims=*/true);
  return WithDerivativeOf(extreme, (padded.Widened() * share).Sum(dims, keep_dims).To(dtype));
}

Values ReduceEachRow(A a, const Jagged& x, const Dims& dims) {
  Memory& memory = a.memory();
  const std::string& op = a.spec().name;
  const Expr values = memory.Read(x.values);
  const int64_t width = std::max<int64_t>(1, x.rows->longest());
  if (op == "amax" || op == "amin") {
    return One(memory.Fresh(ExtremeOfEachRow(op == "amax" ? Combiner::kMax : Combiner::kMin,
                                             *x.rows, values, width, dims, a.Bool("keepdim"))));
  }
  const Expr padded = x.rows->Padded(values, width, values.Constant(0));
  if (op == "sum") return Dense(a, memory.Fresh(padded), IntList(dims));
  const DType dtype = a.TypeOr("dtype", values.dtype());
  const Expr sum = padded.To(dtype).Widened().Sum(dims, a.Bool("keepdim"));
  Shape column(std::max(sum.rank(), 1), 1);
  column[0] = x.rows->count();
  Expr count = IntLiteral(a.trace(), column, x.rows->lengths);
  for (int64_t dim : dims) count = count * (dim == kRagged ? 1 : padded.size(dim));
  return One(memory.Fresh((sum / count.To(sum.dtype())).To(dtype)));
}

Values Reduce(A a) {
  const Jagged x = Input(a);
  const Dims dims = a.ReducedDims("dim", x.rank());
  if (dims.front() == kRagged) return ReduceEachRow(a, x, dims);
  Dims of_values;
  for (int64_t dim : dims) {
    if (dim > 0) of_values.push_back(dim - 1);
  }
  if (dims.front() > kRagged) return WithRows(Dense(a, x.values, IntList(of_values)), x.rows);
  const View packed = a.memory().Fresh(x.rows->Packed(a.memory().Read(x.values)));
  Values results = Dense(a, packed, IntList(of_values));
  if (!a.Bool("keepdim") || results.empty()) return results;
  return One(Unsqueezed(ViewOf(a.memory(), results[0]), 0));
}

Values Softmax(A a) {
  Memory& memory = a.memory();
  const Jagged x = Input(a);
  const int64_t dim = a.Dim("dim", x.rank());
  if (dim != kRagged) return WithRows(Dense(a, x.values, Value(Arg::Int(dim - 1))), x.rows);
  const Expr values = memory.Read(x.values);
  const Expr padded = x.rows->Padded(values, x.rows->longest(), values.Constant(-INFINITY));
  Values results = Dense(a, memory.Fresh(padded));
  for (Value& result : results) {
    result = Value(memory.Fresh(x.rows->Unpadded(memory.Read(*result.tensor), x.total())));
  }
  return WithRows(std::move(results), x.rows);
}

Values Cat(A a) {
  Memory& memory = a.memory();
  std::vector<Jagged> parts;
  Values values;
  for (const Value& item : a["tensors"].items) {
    parts.push_back(Split(memory, item));
    values.emplace_back(parts.back().values);
  }
  const int64_t dim = a.Dim("dim", parts[0].rank());
  const Value along(Arg::Int(std::max<int64_t>(0, dim - 1)));
  const Values joined = ApplyOp(memory, "cat", {Value(std::move(values)), along});
  if (dim > kRagged || joined.empty()) return WithRows(joined, parts[0].rows);

  std::vector<std::vector<int64_t>> rows;  // The places of each row's values in `joined`.
  int64_t base = 0;
  for (const Jagged& part : parts) {
    const size_t first = dim == kRagged ? 0 : rows.size();
    rows.resize(std::max<size_t>(rows.size(), first + part.rows->count()));
    for (int64_t row = 0; row < part.rows->count(); ++row) {
      for (int64_t i = 0; i < part.rows->lengths[row]; ++i) {
        rows[first + row].push_back(base + part.rows->starts[row] + i);
      }
    }
    base += part.total();
  }
  std::vector<int64_t> places, lengths;
  for (const std::vector<int64_t>& row : rows) {
    places.insert(places.end(), row.begin(), row.end());
    lengths.push_back(row.size());
  }
  const View result = memory.Fresh(TakeRows(memory.Read(*joined[0].tensor), places));
  return WithRows(One(result), RowsOfLengths(memory, std::move(lengths)));
}

Values Unsqueeze(A a) {
  const Jagged x = Input(a);
  return WithRows(Dense(a, x.values, Value(Arg::Int(a.Dim("dim", x.rank() + 1) - 1))), x.rows);
}

Values Unbind(A a) {
  const Jagged x = Input(a);
  Values rows;
  for (int64_t row = 0; row < x.rows->count(); ++row) {
    const int64_t start = x.rows->starts[row];
    const Values slice = ApplyOp(a.memory(), "narrow",
                                 {Value(x.values), Value(Arg::Int(0)), Value(Arg::Int(start)),
                                  Value(Arg::Int(x.rows->lengths[row]))});
    rows.insert(rows.end(), slice.begin(), slice.end());
  }
  return rows;
}

// Any other op that takes jagged tensors is pointwise.
constexpr Handler kRules[] = {
    {"embedding", OnValues}, {"linear", OnValues},     {"sum", Reduce},      {"mean", Reduce},
    {"amax", Reduce},        {"amin", Reduce},         {"softmax", Softmax}, {"cat", Cat},
    {"unbind", Unbind},      {"unsqueeze", Unsqueeze},
};

// `values` and its inverse are views, which under `no_grad` pass no gradient on.
Values AliasOf(A a, const View& values) { return ApplyOp(a.memory(), "alias", One(values)); }

Values FromValues(A a) {
  Memory& memory = a.memory();
  const View values = InputView(a);
  if (!HasDim(values, 0)) return {};
  return WithRows(AliasOf(a, values), ReadRows(memory, ViewOf(memory, a["offsets"]),
                                               a["lengths"].tensor, values.sizes()[0]));
}

Values FromPadded(A a) {
  Memory& memory = a.memory();
  const Expr padded = a.Input();
  const int64_t total =
      std::clamp<int64_t>(a.Int("total_length"), 0, padded.size(0) * padded.size(1));
  const SharedRows rows = ReadRows(memory, ViewOf(memory, a["offsets"]), std::nullopt, total);
  return WithRows(One(memory.Fresh(rows->Unpadded(padded, total))), rows);
}

Values ToPadded(A a) {
  const Jagged x = Input(a);
  const Shape sizes = a.Ints("output_size");
  if (sizes.size() != x.rank()) {
    a.trace().Reject(Invalid("output_size needs one size a dimension"));
    return {};
  }
  const Expr fill = a.As("padding", x.values.dtype());
  return One(a.memory().Fresh(x.rows->Padded(a.memory().Read(x.values), sizes[kRagged], fill)));
}

}  // namespace

Values ApplyToJagged(const OpArgs& args) {
  for (const Handler& rule : kRules) {
    if (args.spec().name == rule.op) return rule.apply(args);
  }
  return Pointwise(args);
}

Handlers JaggedHandlers() {
  return {
      {"nested_tensor_from_jagged", FromValues},
      {"nested_from_padded", FromPadded},
      {"values", [](A a) { return AliasOf(a, Input(a).values); }},
      {"offsets", [](A a) { return One(Input(a).rows->offsets); }},
      {"to_padded_tensor", ToPadded},
  };
}

}  // namespace lockstep::cuda
