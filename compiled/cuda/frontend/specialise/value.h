#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "compiled/cuda/frontend/functionalise/view.h"
#include "program/arg.h"

namespace lockstep::cuda {

class Memory;

// An argument or result while a call is traced. Everything but the elements of tensors is known.
struct Value {
  // Out of line: Value is recursive, and its copy would otherwise be compiled into every file.
  Value();
  explicit Value(Arg known);
  explicit Value(View view);
  explicit Value(std::vector<Value> list);
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  bool is(Arg::Kind kind) const { return !tensor && literal.kind == kind; }
  bool is_number() const {
    return is(Arg::Kind::kInt) || is(Arg::Kind::kFloat) || is(Arg::Kind::kBool);
  }
  double real() const {
    return is(Arg::Kind::kFloat) ? literal.real : static_cast<double>(literal.integer);
  }

  std::optional<View> tensor;
  Arg literal;               // Unless it is a tensor. Of a list or slice, only the kind.
  std::vector<Value> items;  // Of a list or slice.
};

using Values = std::vector<Value>;

// These reject the trace if the value is of another kind, and give a stand-in.
View ViewOf(Memory& memory, const Value& value);
int64_t IntOf(Trace& trace, const Value& value);
std::optional<int64_t> OptionalIntOf(Trace& trace, const Value& value);
// A tensor or a number, as `dtype`.
Expr Converted(Memory& memory, const Value& value, DType dtype);

Value IntList(const std::vector<int64_t>& ints);
Values One(View view);

// `dim` counted from the front. Rank 0 has the one dimension 0, as in PyTorch.
int64_t WrapDim(Trace& trace, int64_t dim, int rank);

}  // namespace lockstep::cuda
