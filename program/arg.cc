#include "program/arg.h"

#include <bit>
#include <utility>

namespace lockstep {
namespace {

Arg OfKind(Arg::Kind kind) {
  Arg arg;
  arg.kind = kind;
  return arg;
}

}  // namespace

Arg::Arg() = default;
Arg::Arg(const Arg&) = default;
Arg::Arg(Arg&&) noexcept = default;
Arg& Arg::operator=(const Arg&) = default;
Arg& Arg::operator=(Arg&&) noexcept = default;
Arg::~Arg() = default;

Arg Arg::None() { return {}; }

Arg Arg::Ref(std::string value_name) {
  Arg arg = OfKind(Kind::kRef);
  arg.text = std::move(value_name);
  return arg;
}

Arg Arg::Int(int64_t value) {
  Arg arg = OfKind(Kind::kInt);
  arg.integer = value;
  return arg;
}

Arg Arg::Float(double value) {
  Arg arg = OfKind(Kind::kFloat);
  arg.real = value;
  return arg;
}

Arg Arg::Bool(bool value) {
  Arg arg = OfKind(Kind::kBool);
  arg.integer = value;
  return arg;
}

Arg Arg::String(std::string value) {
  Arg arg = OfKind(Kind::kString);
  arg.text = std::move(value);
  return arg;
}

Arg Arg::Type(DType value) {
  Arg arg = OfKind(Kind::kDType);
  arg.dtype = value;
  return arg;
}

Arg Arg::List(std::vector<Arg> items) {
  Arg arg = OfKind(Kind::kList);
  arg.items = std::move(items);
  return arg;
}

Arg Arg::Ints(const std::vector<int64_t>& values) {
  Arg arg = OfKind(Kind::kList);
  for (int64_t value : values) arg.items.push_back(Int(value));
  return arg;
}

Arg Arg::Refs(const std::vector<std::string>& value_names) {
  Arg arg = OfKind(Kind::kList);
  for (const std::string& name : value_names) arg.items.push_back(Ref(name));
  return arg;
}

Arg Arg::Slice(Arg start, Arg stop, Arg step) {
  Arg arg = OfKind(Kind::kSlice);
  arg.items = {std::move(start), std::move(stop), std::move(step)};
  return arg;
}

Arg Arg::Ellipsis() { return OfKind(Kind::kEllipsis); }

bool Arg::operator==(const Arg& other) const {
  return kind == other.kind && dtype == other.dtype && integer == other.integer &&
         std::bit_cast<uint64_t>(real) == std::bit_cast<uint64_t>(other.real) &&
         text == other.text && items == other.items && keyword == other.keyword;
}

}  // namespace lockstep
