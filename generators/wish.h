#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "generators/value.h"

namespace lockstep::gen {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

using DTypeMask = uint32_t;
constexpr DTypeMask MaskOf(DType dtype) { return 1U << static_cast<int>(dtype); }
inline constexpr DTypeMask kRealDTypes = MaskOf(DType::kComplex64) - 1;
inline constexpr DTypeMask kFloatingDTypes = MaskOf(DType::kComplex64) - MaskOf(DType::kFloat16);

// What an operand should be, apart from its sizes.
struct Wish {
  DTypeMask dtypes = kRealDTypes;
  int min_rank = 0;
  int max_rank = 6;
  bool nonempty = false;
  bool may_be_dense = true;
  bool may_be_jagged = false;
  bool fixed_layout = false;
  bool no_gradient = false;
  bool to_be_written = false;

  // Where its elements lie.
  double low = -kInfinity;
  double high = kInfinity;
  bool nonzero = false;
  std::optional<Extent> index_bound;  // They are indices into a dimension of this size.
  bool negative_indices = false;
  std::optional<int> unique_along;

  static Wish Of(DType dtype) { return {.dtypes = MaskOf(dtype)}; }

  bool restricts_elements() const {
    return low > -kInfinity || high < kInfinity || nonzero || index_bound;
  }
  bool Allows(DType dtype) const { return (dtypes & MaskOf(dtype)) != 0; }

  // Whether its form is right. The dtype and the elements can be mended; see Adapt.
  bool AdmitsForm(const Value& value) const {
    return (value.is_dense() ? may_be_dense : value.is_jagged() && may_be_jagged) &&
           value.rank() >= min_rank && value.rank() <= max_rank &&
           (!nonempty || Product(value.shape).min() > 0) && (!fixed_layout || value.layout_fixed) &&
           (!no_gradient || !value.requires_grad);
  }
  bool AdmitsElements(const Value& value) const {
    constexpr double kClearOfZero = 0.1;
    if (index_bound) {
      const auto bound = static_cast<double>(index_bound->min());
      return !unique_along && value.high < bound && value.low >= (negative_indices ? -bound : 0);
    }
    return value.low >= low && value.high <= high &&
           (!nonzero || value.low > kClearOfZero || value.high < -kClearOfZero);
  }
  bool Admits(const Value& value) const {
    return Allows(value.dtype) && AdmitsForm(value) && AdmitsElements(value);
  }
};

}  // namespace lockstep::gen
