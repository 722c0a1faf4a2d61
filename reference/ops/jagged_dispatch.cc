#include <algorithm>
#include <utility>

#include "program/op_spec.h"
#include "reference/interpreter.h"
#include "reference/ops/jagged.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

const Value& First(const OpCall& call) { return call.args().front(); }

absl::Status ReturnJagged(OpCall& call, const absl::StatusOr<Values>& results, const Value& like) {
  RETURN_IF_ERROR(results.status());
  for (const Value& result : *results) {
    Tensor values = result.tensor;
    values.trust = LayoutTrust::kUnknown;
    RETURN_IF_ERROR(call.ReturnValue(Value::Jagged(std::move(values), like.rows)));
  }
  return absl::OkStatus();
}

// The op's arguments with `first` in front.
Values ArgsWith(const OpCall& call, const Tensor& first) {
  Values args = call.args();
  args.front() = Value::Of(first);
  return args;
}

absl::StatusOr<Values> Invoke(OpCall& call, Values args) {
  return call.interpreter().Invoke(call.spec().name, std::move(args));
}

absl::StatusOr<Tensor> Row(const Value& jagged, int64_t row) {
  const int64_t start = jagged.rows->starts[row];
  return ViewOf(jagged.tensor, [&](const Layout& layout) {
    return Sliced(layout, 0, start, start + jagged.rows->lengths[row]);
  });
}

// A dimension after the ragged one, as a dimension of the values.
absl::StatusOr<int> ValuesDim(int64_t dim, int rank) {
  ASSIGN_OR_RETURN(const int wrapped, WrapDim(dim, rank));
  if (wrapped < 2) return Invalid("the dimension must come after the ragged one");
  return wrapped - 1;
}

// A dense operand of shape (B or 1, 1, ...) or shorter, made to broadcast with the values.
absl::StatusOr<Value> AlignDense(OpCall& call, const Tensor& dense, const Value& jagged) {
  const int extra = dense.rank() - jagged.tensor.rank();
  if (extra < 0) return Value::Of(dense);
  if (extra > 1 || dense.sizes()[extra] != 1)
    return Invalid("a dense operand must have size 1 in the ragged dimension");
  if (extra == 0) return Value::Of(dense);
  ASSIGN_OR_RETURN(const Tensor by_row,
                   ViewOf(dense, [](const Layout& layout) { return Selected(layout, 1, 0); }));
  if (dense.sizes()[0] == 1) return Value::Of(by_row);
  const Rows& rows = *jagged.rows;
  if (dense.sizes()[0] != rows.count() || rows.has_holes) {
    return Invalid("a dense operand that varies by row needs an entry for each row, and no holes");
  }
  Array row_of{DType::kInt64, {jagged.tensor.sizes()[0]}};
  for (int64_t row = 0; row < rows.count(); ++row)
    row_of.elements.insert(row_of.elements.end(), rows.lengths[row], Integer(row));
  return call.interpreter().InvokeOne(
      "index_select",
      {Value::Of(by_row), Value::Int(0), Value::Of(call.machine().Allocate(std::move(row_of)))});
}

absl::Status Pointwise(OpCall& call) {
  const Value& jagged = *std::find_if(call.args().begin(), call.args().end(),
                                      [](const Value& arg) { return arg.is_jagged(); });
  if (call.in_place() && !First(call).is_jagged())
    return Invalid("a jagged result does not fit a dense tensor");
  Values args = call.args();
  for (Value& arg : args) {
    if (arg.is_jagged()) {
      if (arg.rows->id != jagged.rows->id || arg.rows->starts != jagged.rows->starts ||
          arg.tensor.rank() != jagged.tensor.rank()) {
        return Invalid("jagged operands must have one rank and the same offsets object");
      }
      arg = Value::Of(arg.tensor);
    } else if (arg.is_tensor()) {
      ASSIGN_OR_RETURN(arg, AlignDense(call, arg.tensor, jagged));
    }
  }
  return ReturnJagged(call, Invoke(call, std::move(args)), jagged);
}

absl::Status OnValues(OpCall& call) {
  return ReturnJagged(call, Invoke(call, ArgsWith(call, call.self())), First(call));
}

absl::Status Linear(OpCall& call) {
  if (call.self().rank() < 2 || call.TensorArg("weight").rank() != 2)
    return Invalid("it needs a last dimension and a matrix");
  return OnValues(call);
}

absl::Status Contiguous(OpCall& call) {
  if (First(call).rows->has_holes) return Invalid("a value with holes cannot be made contiguous");
  return OnValues(call);
}

absl::Status Unsqueeze(OpCall& call) {
  ASSIGN_OR_RETURN(const int dim, ValuesDim(call.Int("dim"), call.self().rank() + 2));
  return ReturnJagged(call, Invoke(call, {Value::Of(call.self()), Value::Int(dim)}), First(call));
}

// PyTorch stores a row's sum in the result's dtype before it divides, and so the row's length.
absl::StatusOr<Value> RowMean(OpCall& call, const Values& args) {
  const DType dtype = call.DTypeOr(call.self().dtype);
  if (!IsFloating(dtype)) return Invalid("`dtype` must be a float");
  ASSIGN_OR_RETURN(const Value sum, call.interpreter().InvokeOne("sum", args));
  const int64_t terms = ElementCount(args.front().tensor.sizes()) /
                        std::max<int64_t>(ElementCount(sum.tensor.sizes()), 1);
  return call.interpreter().InvokeOne("div", {sum, Value::Int(terms)});
}

// The op on each row, with the results joined by `join` along dimension 0.
absl::StatusOr<Value> ByRow(OpCall& call, Values args, const char* join) {
  Values results;
  for (int64_t row = 0; row < First(call).rows->count(); ++row) {
    ASSIGN_OR_RETURN(args.front().tensor, Row(First(call), row));
    const std::string& name = call.spec().name;
    ASSIGN_OR_RETURN(results.emplace_back(), name == "mean"
                                                 ? RowMean(call, args)
                                                 : call.interpreter().InvokeOne(name, args));
  }
  ASSIGN_OR_RETURN(Value joined,
                   call.interpreter().InvokeOne(join, {Value::List(std::move(results))}));
  joined.tensor.trust = LayoutTrust::kUnknown;
  // PyTorch has one op here, which may save the joined result.
  if (call.machine().Tracked(joined.tensor) != 0)
    call.machine().Save(joined.tensor.history->step, joined.tensor);
  return joined;
}

absl::StatusOr<Value> WithoutHoles(OpCall& call) {
  Values rows;
  for (int64_t row = 0; row < First(call).rows->count(); ++row) {
    ASSIGN_OR_RETURN(const Tensor part, Row(First(call), row));
    rows.push_back(Value::Of(part));
  }
  return call.interpreter().InvokeOne("cat", {Value::List(std::move(rows))});
}

absl::Status Reduce(OpCall& call) {
  ASSIGN_OR_RETURN(std::vector<bool> along, DimMask(call.Ints("dim"), call.self().rank() + 1));
  if (call.Ints("dim").empty()) along.flip();
  std::vector<int64_t> dims;
  for (size_t dim = 1; dim < along.size(); ++dim) {
    if (along[dim]) dims.push_back(dim - 1);
  }
  Values args = ArgsWith(call, call.self());
  args[1] = Value::Ints(dims);
  if (!along[1]) {
    if (along[0]) return Invalid("the rows cannot be reduced without the ragged dimension");
    return ReturnJagged(call, Invoke(call, std::move(args)), First(call));
  }
  if (!along[0]) return call.ReturnValue(ByRow(call, std::move(args), "stack"));
  ASSIGN_OR_RETURN(args.front(), WithoutHoles(call));
  ASSIGN_OR_RETURN(const Value reduced,
                   call.interpreter().InvokeOne(call.spec().name, std::move(args)));
  if (!call.Bool("keepdim")) return call.ReturnValue(reduced);
  return call.ReturnValue(call.interpreter().InvokeOne("unsqueeze", {reduced, Value::Int(0)}));
}

absl::Status Softmax(OpCall& call) {
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), call.self().rank() + 1));
  const Values args = {Value::Of(call.self()), Value::Int(dim - 1)};
  if (dim > 1) return ReturnJagged(call, Invoke(call, args), First(call));
  if (dim == 0 || First(call).rows->has_holes)
    return Invalid("it cannot run across the rows, or along rows with holes");
  ASSIGN_OR_RETURN(const Value values, ByRow(call, args, "cat"));

  return ReturnJagged(call, Values{values}, First(call));
}

absl::Status Cat(OpCall& call) {
  const Values& items = call.Arg("tensors").items;
  Values values;
  for (const Value& item : items) {
    if (!item.is_jagged() || item.rows->has_holes ||
        item.rows->lengths != items.front().rows->lengths) {
      return Invalid("all must be jagged, with equal offsets and no holes");
    }
    values.push_back(Value::Of(item.tensor));
  }
  ASSIGN_OR_RETURN(const int dim, ValuesDim(call.Int("dim"), items.front().tensor.rank() + 1));
  return ReturnJagged(call, Invoke(call, {Value::List(std::move(values)), Value::Int(dim)}),
                      items.front());
}

absl::Status Unbind(OpCall& call) {
  if (call.Int("dim") != 0) return Invalid("a jagged value unbinds only into its rows");
  for (int64_t row = 0; row < First(call).rows->count(); ++row) {
    ASSIGN_OR_RETURN(Tensor part, Row(First(call), row));
    if (!part.valid_at_version) part.valid_at_version = part.memory().version;
    RETURN_IF_ERROR(call.ReturnView(std::move(part)));
  }
  return absl::OkStatus();
}

absl::Status ToPadded(OpCall& call) {
  const Rows& rows = *First(call).rows;
  const Shape sizes = call.Ints("output_size");
  Shape least = call.self().sizes();
  least[0] = *std::max_element(rows.lengths.begin(), rows.lengths.end());
  least.insert(least.begin(), rows.count());
  if (sizes.size() == least.size()) least[1] = std::max(least[1], sizes[1]);
  if (sizes != least)
    return Invalid("`output_size` must be ", ShapeText(least), ", or longer in dimension 1");
  ASSIGN_OR_RETURN(const Element padding, NumberAs(call.Number("padding"), call.self().dtype));
  const Array values = call.machine().Read(call.self());
  return call.Return(Tabulate(values.dtype, sizes, [&](const Shape& index) {
    if (index[1] >= rows.lengths[index[0]]) return padding;
    Shape source(index.begin() + 1, index.end());
    source[0] += rows.starts[index[0]];
    return values.at(source);
  }));
}

absl::Status ValuesOf(OpCall& call) {
  return call.ReturnView(ViewOf(call.self(), [](const Layout& layout) { return layout; }));
}

constexpr OpEntry kRules[] = {
    {"values", ValuesOf},
    {"offsets",
     [](OpCall& call) { return call.ReturnValue(Value::Of(First(call).rows->offsets)); }},
    {"to_padded_tensor", ToPadded},
    {"to", OnValues},
    {"clone", OnValues},
    {"contiguous", Contiguous},
    {"embedding", OnValues},
    {"linear", Linear},
    {"unsqueeze", Unsqueeze},
    {"unbind", Unbind},
    {"cat", Cat},
    {"sum", Reduce},
    {"mean", Reduce},
    {"amax", Reduce},
    {"amin", Reduce},
    {"softmax", Softmax},
};

}  // namespace

absl::Status RunOnJagged(OpCall& call) {
  const OpSpec& spec = call.spec();
  if (!spec.jagged) return Invalid("it does not take jagged values");
  if (call.Batched() != 0) return Invalid("a jagged value cannot be batched");
  for (const OpEntry& rule : kRules) {
    if (spec.name != rule.name) continue;
    const bool only_first = std::none_of(call.args().begin() + 1, call.args().end(),
                                         [](const Value& arg) { return arg.is_jagged(); });
    return only_first ? rule.run(call) : Invalid("only the first argument may be jagged");
  }
  if (spec.category == "jagged") return Invalid("it takes dense tensors");
  return Pointwise(call);
}

}  // namespace lockstep::reference
