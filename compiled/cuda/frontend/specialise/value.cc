#include "compiled/cuda/frontend/specialise/value.h"

#include <algorithm>

#include "compiled/cuda/frontend/functionalise/memory.h"

namespace lockstep::cuda {

Value::Value() = default;
Value::Value(Arg known) : literal(std::move(known)) {}
Value::Value(View view) : tensor(std::move(view)) {}
Value::Value(std::vector<Value> list) : literal(Arg::List({})), items(std::move(list)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

View ViewOf(Memory& memory, const Value& value) {
  if (value.tensor) return *value.tensor;
  memory.trace().Reject(Invalid("expected a tensor"));
  return memory.Fresh(Full(memory.trace(), DType::kFloat32, {1}, 0));
}

int64_t IntOf(Trace& trace, const Value& value) {
  if (value.is(Arg::Kind::kInt) || value.is(Arg::Kind::kBool)) return value.literal.integer;
  trace.Reject(Invalid("expected an int"));
  return 1;
}

std::optional<int64_t> OptionalIntOf(Trace& trace, const Value& value) {
  if (value.is(Arg::Kind::kNone)) return std::nullopt;
  return IntOf(trace, value);
}

Expr Converted(Memory& memory, const Value& value, DType dtype) {
  Trace& trace = memory.trace();
  if (!value.is_number()) return memory.Read(ViewOf(memory, value)).To(dtype);
  if (value.is(Arg::Kind::kFloat)) return Full(trace, dtype, {}, value.literal.real);
  return {trace, trace.SplatInt({dtype, {}}, value.literal.integer)};
}

Value IntList(const std::vector<int64_t>& ints) {
  Values items;
  for (int64_t value : ints) items.emplace_back(Arg::Int(value));
  return Value(std::move(items));
}

Values One(View view) {
  Values values;
  values.emplace_back(std::move(view));
  return values;
}

int64_t WrapDim(Trace& trace, int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  if (dim >= -count && dim < count) return dim < 0 ? dim + count : dim;
  trace.Reject(Invalid("dimension ", dim, " is out of range for rank ", rank));
  return 0;
}

}  // namespace lockstep::cuda
