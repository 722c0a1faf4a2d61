#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "program/dtype.h"

namespace lockstep {

// One argument of an op: a literal, a reference to a named value, or a list or slice of those.
struct Arg {
  enum class Kind : uint8_t {
    kNone,
    kRef,
    kInt,
    kFloat,
    kBool,
    kString,
    kDType,
    kList,
    kSlice,
    kEllipsis,
  };

  static Arg None();
  static Arg Ref(std::string value_name);
  static Arg Int(int64_t value);
  static Arg Float(double value);
  static Arg Bool(bool value);
  static Arg String(std::string value);
  static Arg Type(DType value);
  static Arg List(std::vector<Arg> items);
  static Arg Ints(const std::vector<int64_t>& values);
  static Arg Refs(const std::vector<std::string>& value_names);
  static Arg Slice(Arg start, Arg stop, Arg step);
  static Arg Ellipsis();

  // Out of line: Arg is recursive, and its copy would otherwise be compiled into every file.
  Arg();
  Arg(const Arg&);
  Arg(Arg&&) noexcept;
  Arg& operator=(const Arg&);
  Arg& operator=(Arg&&) noexcept;
  ~Arg();

  bool is_none() const { return kind == Kind::kNone; }
  bool is_ref() const { return kind == Kind::kRef; }
  bool is_list() const { return kind == Kind::kList; }

  // Floats compare by their bits, so NaN equals itself and the zeros differ.
  bool operator==(const Arg& other) const;

  Kind kind = Kind::kNone;
  DType dtype = DType::kFloat32;  // kDType
  int64_t integer = 0;            // kInt, kBool
  double real = 0;                // kFloat
  std::string text;               // kRef, kString
  std::vector<Arg> items;         // kList; kSlice holds start, stop and step
  std::string keyword;            // Only on the arguments of an opaque call, and on config entries.
};

}  // namespace lockstep
