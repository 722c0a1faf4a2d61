#pragma once

#include <string>
#include <vector>

#include "generators/extent.h"
#include "program/arg.h"
#include "reference/session.h"

namespace lockstep::gen {

// What the reference says of a named value, taken over all calls.
struct Value {
  using Kind = ValueInfo::Kind;

  std::string name;
  Kind kind = Kind::kNone;
  DType dtype = DType::kFloat32;
  Extents shape;   // Of a jagged value: rows, the ragged dimension, the rest.
  Extent integer;  // Of a Python int.
  Extent storage;
  Extent offset;
  Extent longest_row;
  Extent total_length;  // Of a jagged value's values, holes included.

  // Bounds on the finite elements, or on a Python number.
  double low = 0;
  double high = 0;
  double undecided = 0;
  bool all_finite = true;
  bool exact = true;

  bool contiguous = true;
  bool has_zero_stride = false;
  bool layout_fixed = false;
  bool in_input_storage = false;
  bool requires_grad = false;
  bool writable = false;
  bool has_holes = false;

  int depth = 0;  // Of the scope that defines it.
  bool is_input = false;
  bool shareable = false;     // An input whose storage another input may share.
  bool owns_storage = false;  // The result of an op that never aliases.
  bool data_sized = false;    // A compiler cannot know its size, or its value if it is a scalar.
  bool reserved = false;      // Offsets or a loop's counter: no other op may take it.
  bool read_only = false;     // A param whose storage the region may not write to.
  bool open = false;          // Nothing has read it since it was made or last written.

  bool is_dense() const { return kind == Kind::kTensor; }
  bool is_jagged() const { return kind == Kind::kJagged; }
  bool is_tensor() const { return is_dense() || is_jagged(); }
  bool is_number() const { return kind == Kind::kInt || kind == Kind::kFloat; }
  // Dense, of a dtype that every op knows, and of a size that a compiler knows.
  bool is_plain() const { return is_dense() && dtype != DType::kComplex64 && !data_sized; }
  bool is_plain_float() const { return is_plain() && IsFloating(dtype); }
  // In any call.
  bool SharesStorageWith(const Value& other) const {
    return is_tensor() && other.is_tensor() &&
           storage.Zip(other.storage, [](int64_t a, int64_t b) { return a == b; }).max() == 1;
  }
  int rank() const { return static_cast<int>(shape.size()); }
  Arg ref() const { return Arg::Ref(name); }
};

using Values = std::vector<Value*>;

std::vector<std::string> NamesOf(const Values& values);
Arg RefsTo(const Values& values);

// Fills in what the sessions know of `value.name`. False if its kind, dtype or rank differs between
// the calls, which no generated program may depend on.
bool Describe(const std::vector<Session>& sessions, Value& value);

}  // namespace lockstep::gen
