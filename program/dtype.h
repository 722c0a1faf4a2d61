#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace lockstep {

// Names and widths only. Promotion is implemented twice, by the reference and by the compiler.
enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
};

// The dtypes that a storage may have; complex64 arises only inside a program.
inline constexpr std::array kStorageDTypes = {DType::kBool,     DType::kUInt8,   DType::kInt8,
                                              DType::kInt32,    DType::kInt64,   DType::kFloat16,
                                              DType::kBFloat16, DType::kFloat32, DType::kFloat64};

constexpr bool IsFloating(DType dtype) {
  return dtype >= DType::kFloat16 && dtype <= DType::kFloat64;
}

constexpr bool IsHalf(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

// Excludes bool.
constexpr bool IsInteger(DType dtype) { return dtype >= DType::kUInt8 && dtype <= DType::kInt64; }

constexpr int ByteWidth(DType dtype) {
  constexpr std::array kWidths = {1, 1, 1, 4, 8, 2, 2, 4, 8, 8};
  return kWidths[static_cast<int>(dtype)];
}

// PyTorch's name without the `torch.` prefix, such as "float16".
const char* DTypeName(DType dtype);
std::optional<DType> DTypeFromName(absl::string_view name);

}  // namespace lockstep
