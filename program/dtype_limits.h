#pragma once

#include <cstdint>
#include <limits>

#include "program/dtype.h"

namespace lockstep {

struct FloatFormat {
  int precision;     // Significant bits, the hidden one included.
  int min_exponent;  // Of the smallest normal number.
  double largest;
};

// Complex64 gives the format of its parts.
constexpr FloatFormat FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return {11, -14, 65504};
    case DType::kBFloat16:
      return {8, -126, 0x1.fep127};
    case DType::kFloat64:
      return {53, -1022, std::numeric_limits<double>::max()};
    default:
      return {24, -126, std::numeric_limits<float>::max()};
  }
}

struct IntegerRange {
  int64_t lowest;
  int64_t highest;
};

constexpr IntegerRange RangeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return {0, 1};
    case DType::kUInt8:
      return {0, UINT8_MAX};
    case DType::kInt8:
      return {INT8_MIN, INT8_MAX};
    case DType::kInt32:
      return {INT32_MIN, INT32_MAX};
    default:
      return {INT64_MIN, INT64_MAX};
  }
}

}  // namespace lockstep
