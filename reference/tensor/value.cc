#include "reference/tensor/value.h"

#include <utility>

namespace lockstep::reference {

Value::Value() = default;
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::Of(Tensor tensor) {
  Value value;
  value.kind = Kind::kTensor;
  value.tensor = std::move(tensor);
  return value;
}

Value Value::Jagged(Tensor values, std::shared_ptr<const Rows> rows) {
  Value value = Of(std::move(values));
  value.kind = Kind::kJagged;
  value.rows = std::move(rows);
  return value;
}

Value Value::Number(const Element& number) {
  Value value;
  value.kind = Kind::kNumber;
  value.number = Detached(number);
  return value;
}

Value Value::Int(int64_t number) { return Number(Integer(number)); }

Value Value::Bool(bool flag) { return Number(Integer(flag, DType::kBool)); }

Value Value::Ints(const std::vector<int64_t>& numbers) {
  Values items;
  for (const int64_t number : numbers) items.push_back(Int(number));
  return List(std::move(items));
}

Value Value::List(Values items) {
  Value value;
  value.kind = Kind::kList;
  value.items = std::move(items);
  return value;
}

}  // namespace lockstep::reference
