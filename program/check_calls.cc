#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "program/check_parts.h"
#include "program/dtype_limits.h"
#include "program/limits.h"
#include "program/listing.h"
#include "program/places.h"
#include "program/shape.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

absl::Status CheckData(const Data& data) {
  if (!data.reals.empty() && !data.ints.empty()) return Invalid("data has both reals and ints");
  if (!std::isfinite(data.high - data.low) || data.low > data.high) {
    return Invalid("low and high must be finite, with low at most high");
  }
  return absl::OkStatus();
}

absl::Status CheckIntegerLiterals(const Storage& storage) {
  const IntegerRange range = RangeOf(storage.dtype);
  for (int64_t value : storage.data.ints) {
    if (value < range.lowest || value > range.highest) {
      return Invalid(value, " does not fit in ", DTypeName(storage.dtype));
    }
  }
  for (double value : storage.data.reals) {
    if (value != std::trunc(value) || value < static_cast<double>(range.lowest) ||
        value > static_cast<double>(range.highest)) {
      return Invalid(FloatText(value), " does not fit in ", DTypeName(storage.dtype));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckStorage(const Call& call, size_t index) {
  const Storage& storage = call.storages[index];
  RETURN_IF_ERROR(CheckName(storage.name));
  if (call.StorageIndex(storage.name) != index) return Invalid("defined twice");
  if (storage.dtype == DType::kComplex64) return Invalid("a storage cannot be complex");
  if (storage.size < 0) return Invalid("the size is negative");
  if (storage.size > kMaxStoredElements) {
    return Invalid(storage.size, " elements are past the limit of ", kMaxStoredElements);
  }
  const Data& data = storage.data;
  RETURN_IF_ERROR(CheckData(data));
  if (const size_t count = data.reals.size() + data.ints.size();
      count > std::max<int64_t>(storage.size, 1)) {
    return Invalid("data has ", count, " elements, but the size is ", storage.size);
  }
  if (data.bytes && data.bytes->size() != storage.size * ByteWidth(storage.dtype)) {
    return Invalid("data has ", data.bytes->size(), " bytes, but the storage needs ",
                   storage.size * ByteWidth(storage.dtype));
  }
  return IsFloating(storage.dtype) ? absl::OkStatus() : CheckIntegerLiterals(storage);
}

absl::StatusOr<const Storage*> FindStorage(const Call& call, const std::string& name) {
  if (const int index = call.StorageIndex(name); index >= 0) return &call.storages[index];
  std::vector<std::string> known;
  for (const Storage& storage : call.storages) known.push_back(storage.name);
  return Invalid("no storage is named '", name, "'", DidYouMean(name, known));
}

absl::Status CheckView(const Binding& binding, const Storage& storage) {
  if (binding.sizes.size() > kMaxRank) return Invalid("the rank is past the limit of ", kMaxRank);
  if (binding.strides.size() != binding.sizes.size()) {
    return Invalid(binding.sizes.size(), " sizes but ", binding.strides.size(), " strides");
  }
  Shape extents = binding.sizes;
  for (size_t dim = 0; dim < extents.size(); ++dim) {
    if (extents[dim] < 0 || binding.strides[dim] < 0)
      return Invalid("a size or stride is negative");
    extents[dim] = std::max<int64_t>(extents[dim], 1);
  }
  if (binding.offset < 0) return Invalid("the offset is negative");
  if (ElementCount(extents) > kMaxStoredElements) {
    return Invalid("sizes [", absl::StrJoin(binding.sizes, ", "), "] are past the limit of ",
                   kMaxStoredElements, " elements");
  }
  const int64_t needed = RequiredStorageSize(binding.sizes, binding.strides, binding.offset);
  if (needed > storage.size && ElementCount(binding.sizes) > 0) {
    return Invalid("the view needs ", needed, " elements, but storage '", storage.name, "' has ",
                   storage.size);
  }
  const auto huge = [](int64_t step) { return step > kMaxStoredElements; };
  if (huge(binding.offset) || std::any_of(binding.strides.begin(), binding.strides.end(), huge)) {
    return Invalid("a stride or the offset is past the limit of ", kMaxStoredElements);
  }
  if (binding.requires_grad && !IsFloating(storage.dtype)) {
    return Invalid("a tensor of ", DTypeName(storage.dtype), " cannot require a gradient");
  }
  return absl::OkStatus();
}

absl::Status CheckJagged(const Call& call, const Binding& binding) {
  if (binding.sizes.empty()) return Invalid("jagged values need at least one dimension");
  if (binding.offsets.empty()) return Invalid("a jagged input needs offsets");
  ASSIGN_OR_RETURN(const Storage* offsets, FindStorage(call, binding.offsets));
  if (offsets->dtype != DType::kInt64 || offsets->size == 0) {
    return Invalid("offsets must be a non-empty int64 storage");
  }
  if (binding.lengths.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Storage* lengths, FindStorage(call, binding.lengths));
  if (lengths->dtype != DType::kInt64 || lengths->size != offsets->size - 1) {
    return Invalid("lengths must be an int64 storage, one shorter than the offsets");
  }
  return absl::OkStatus();
}

absl::Status CheckModuleState(const Program& program, const Call& call, size_t input) {
  const Binding& binding = call.bindings[input];
  for (const Binding& other : call.bindings) {
    if (&other != &binding &&
        (other.storage == binding.storage || other.offsets == binding.storage ||
         other.lengths == binding.storage)) {
      return Invalid("a parameter or buffer needs a storage to itself");
    }
  }
  const Call& first_call = program.calls.front();
  const Binding& first = first_call.bindings[input];
  const Storage& storage = call.storages[call.StorageIndex(binding.storage)];
  const Storage& first_storage = first_call.storages[first_call.StorageIndex(first.storage)];
  if (binding.sizes != first.sizes || binding.strides != first.strides ||
      binding.offset != first.offset || binding.requires_grad != first.requires_grad ||
      storage.dtype != first_storage.dtype || storage.size != first_storage.size) {
    return Invalid("a parameter or buffer keeps its dtype and view in every call");
  }
  return absl::OkStatus();
}

absl::Status CheckScalar(Input::Kind kind, const Binding& binding) {
  if (!binding.storage.empty()) return Invalid("only a tensor input has a storage");
  const auto expect = [&](Arg::Kind wanted, const char* what) {
    return binding.scalar.kind == wanted ? absl::OkStatus() : Invalid("the binding needs ", what);
  };
  switch (kind) {
    case Input::Kind::kInt:
      return expect(Arg::Kind::kInt, "an 'int'");
    case Input::Kind::kFloat:
      return expect(Arg::Kind::kFloat, "a 'float'");
    case Input::Kind::kBool:
      return expect(Arg::Kind::kBool, "a 'bool'");
    default:
      return expect(Arg::Kind::kNone, "no value");
  }
}

absl::Status CheckBinding(const Program& program, const Call& call, size_t index) {
  const Input& input = program.inputs[index];
  const Binding& binding = call.bindings[index];
  if (!input.has_storage()) return CheckScalar(input.kind, binding);
  if (!binding.scalar.is_none())
    return Invalid("a scalar is bound, but the input's kind is a tensor");
  ASSIGN_OR_RETURN(const Storage* storage, FindStorage(call, binding.storage));
  RETURN_IF_ERROR(CheckView(binding, *storage));
  for (int64_t dim : input.dynamic_dims) {
    if (dim < 0 || dim >= binding.sizes.size())
      return Invalid("no dimension ", dim, " to be dynamic");
  }
  if (input.kind == Input::Kind::kJagged) return CheckJagged(call, binding);
  if (!binding.offsets.empty() || !binding.lengths.empty()) {
    return Invalid("only a JAGGED input has offsets or lengths");
  }
  return input.kind == Input::Kind::kTensor ? absl::OkStatus()
                                            : CheckModuleState(program, call, index);
}

}  // namespace

absl::Status CheckCalls(const Program& program) {
  if (program.calls.empty()) return Invalid("the program has no calls");
  if (program.calls.size() > kMaxCalls) return Invalid("more than ", kMaxCalls, " calls");
  for (size_t index = 0; index < program.calls.size(); ++index) {
    const Call& call = program.calls[index];
    if (call.bindings.size() != program.inputs.size()) {
      return Invalid(place::OfCall(index), ": it must bind every input");
    }
    if (call.storages.size() > kMaxOps) return Invalid(place::OfCall(index), ": too many storages");
    if (call.cotangent.bytes) return Invalid(place::OfCall(index), ": a cotangent cannot be bytes");
    if (const absl::Status status = CheckData(call.cotangent); !status.ok()) {
      return WithContext(status, place::OfCall(index));
    }
    for (size_t i = 0; i < call.storages.size(); ++i) {
      if (const absl::Status status = CheckStorage(call, i); !status.ok()) {
        return WithContext(status, place::OfStorage(index, call.storages[i].name));
      }
    }
    for (size_t i = 0; i < call.bindings.size(); ++i) {
      if (const absl::Status status = CheckBinding(program, call, i); !status.ok()) {
        return WithContext(status, place::OfBinding(index, program.inputs[i].name));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
