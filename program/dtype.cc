#include "program/dtype.h"

namespace lockstep {
namespace {

constexpr std::array kNames = {"bool",    "uint8",    "int8",    "int32",   "int64",
                               "float16", "bfloat16", "float32", "float64", "complex64"};

}  // namespace

const char* DTypeName(DType dtype) { return kNames[static_cast<int>(dtype)]; }

std::optional<DType> DTypeFromName(absl::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace lockstep
