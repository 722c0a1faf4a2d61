#include <algorithm>

#include "compiled/cuda/frontend/decompose/decomposition.h"
#include "compiled/cuda/frontend/decompose/promotion.h"
#include "compiled/cuda/frontend/functionalise/memory.h"
#include "program/op_spec.h"

namespace lockstep::cuda {
namespace {

// None is no item, and a lone number is one.
Values ItemsOf(const Value& value) { return value.is_number() ? Values{value} : value.items; }

double RealOf(Trace& trace, const Value& value) {
  if (!value.is_number()) trace.Reject(Invalid("expected a number"));
  return value.real();
}

}  // namespace

Trace& OpArgs::trace() const { return memory_.trace(); }

const Value& OpArgs::operator[](const char* name) const {
  const int index = spec_.ParamIndex(name);
  if (index < 0) trace().Reject(Internal(spec_.name, " has no parameter ", name));
  return values_[std::max(index, 0)];
}

bool OpArgs::IsNone(const char* name) const { return (*this)[name].is(Arg::Kind::kNone); }
bool OpArgs::IsTensor(const char* name) const { return (*this)[name].tensor.has_value(); }
Expr OpArgs::Input() const { return memory_.Read(ViewOf(memory_, values_.front())); }
Expr OpArgs::Tensor(const char* name) const { return memory_.Read(ViewOf(memory_, (*this)[name])); }

std::optional<Expr> OpArgs::OptionalTensor(const char* name) const {
  if (IsNone(name)) return std::nullopt;
  return Tensor(name);
}

std::vector<Expr> OpArgs::Tensors(const char* name) const {
  std::vector<Expr> tensors;
  for (const Value& item : (*this)[name].items) {
    tensors.push_back(memory_.Read(ViewOf(memory_, item)));
  }
  return tensors;
}

Expr OpArgs::As(const char* name, DType dtype) const {
  return Converted(memory_, (*this)[name], dtype);
}

DType OpArgs::Promote(std::initializer_list<const char*> names) const {
  std::vector<const Value*> operands;
  for (const char* name : names) {
    operands.push_back(&(*this)[name]);
    for (const Value& item : (*this)[name].items) operands.push_back(&item);
  }
  return ResultType(trace(), operands);
}

int64_t OpArgs::Int(const char* name) const { return IntOf(trace(), (*this)[name]); }
double OpArgs::Real(const char* name) const { return RealOf(trace(), (*this)[name]); }
bool OpArgs::Bool(const char* name) const { return !IsNone(name) && Int(name) != 0; }
std::string OpArgs::String(const char* name) const { return (*this)[name].literal.text; }

DType OpArgs::TypeOr(const char* name, DType if_none) const {
  const Value& value = (*this)[name];
  return value.is(Arg::Kind::kDType) ? value.literal.dtype : if_none;
}

std::vector<int64_t> OpArgs::Ints(const char* name) const {
  std::vector<int64_t> ints;
  for (const Value& item : ItemsOf((*this)[name])) ints.push_back(IntOf(trace(), item));
  return ints;
}

std::vector<double> OpArgs::Reals(const char* name) const {
  std::vector<double> reals;
  for (const Value& item : ItemsOf((*this)[name])) reals.push_back(RealOf(trace(), item));
  return reals;
}

int64_t OpArgs::Dim(const char* name, int rank) const { return WrapDim(trace(), Int(name), rank); }

Dims OpArgs::ReducedDims(const char* name, int rank) const {
  Dims dims = Ints(name);
  if (dims.empty() || rank == 0) return AllDims(rank);
  for (int64_t& dim : dims) dim = WrapDim(trace(), dim, rank);
  std::sort(dims.begin(), dims.end());
  return dims;
}

void OpArgs::Write(const char* name, Expr value) const {
  View target = ViewOf(memory_, (*this)[name]);
  target.hidden_below = kEveryPass;
  memory_.Write(target, value);
}

}  // namespace lockstep::cuda
