#include "compiled/cuda/frontend/runtime/guard.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "program/data.h"

namespace lockstep::cuda {

std::string GuardKey(const Call& call) {
  std::string key = absl::StrCat("cotangents ", CotangentPattern(call).size(), "\n");
  for (const Storage& storage : call.storages) {
    absl::StrAppend(&key, "storage ", DTypeName(storage.dtype), " ", storage.size, "\n");
  }
  // Storages go by position, which covers overlap and which inputs share their offsets.
  for (const Binding& binding : call.bindings) {
    absl::StrAppend(&key, "input in ", call.StorageIndex(binding.storage), " sizes ",
                    absl::StrJoin(binding.sizes, ","), " strides ",
                    absl::StrJoin(binding.strides, ","), " offset ", binding.offset,
                    binding.requires_grad ? " grad" : "");
    absl::StrAppend(&key, " rows ", call.StorageIndex(binding.offsets), " ",
                    call.StorageIndex(binding.lengths));
    absl::StrAppend(&key, " scalar ", static_cast<int>(binding.scalar.kind), " ",
                    binding.scalar.integer, " ", std::bit_cast<uint64_t>(binding.scalar.real),
                    "\n");
  }
  return key;
}

}  // namespace lockstep::cuda
