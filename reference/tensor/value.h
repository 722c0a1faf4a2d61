#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "reference/tensor/tensor.h"

namespace lockstep::reference {

// How a jagged value's rows lie in its values tensor.
struct Rows {
  Tensor offsets;
  std::vector<int64_t> starts;
  std::vector<int64_t> lengths;
  int id = 0;  // The object of the lengths if there are holes, else of the offsets.
  bool has_holes = false;

  int64_t count() const { return static_cast<int64_t>(starts.size()); }
};

// A named value of a program, or an argument with its references resolved.
struct Value {
  enum class Kind : uint8_t {
    kNone,
    kTensor,
    kJagged,
    kNumber,
    kString,
    kDType,
    kList,
    kSlice,
    kEllipsis,
  };

  static Value Of(Tensor tensor);
  static Value Jagged(Tensor values, std::shared_ptr<const Rows> rows);
  // A Python bool, int or float is an element of dtype bool, int64 or float64.
  static Value Number(const Element& number);
  static Value Int(int64_t number);
  static Value Bool(bool flag);
  static Value Ints(const std::vector<int64_t>& numbers);
  static Value List(std::vector<Value> items);

  // Out of line: these would otherwise be compiled into every op.
  Value();
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  bool is_none() const { return kind == Kind::kNone; }
  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_jagged() const { return kind == Kind::kJagged; }
  bool is_number() const { return kind == Kind::kNumber; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_exact_int() const {
    return is_number() && number.dtype == DType::kInt64 && number.exact();
  }

  Kind kind = Kind::kNone;
  Tensor tensor;                     // kTensor; the values of kJagged
  std::shared_ptr<const Rows> rows;  // kJagged
  Element number;                    // kNumber
  DType dtype = DType::kFloat32;     // kDType
  std::string text;                  // kString
  std::vector<Value> items;          // kList; kSlice holds start, stop and step
};

using Values = std::vector<Value>;

}  // namespace lockstep::reference
