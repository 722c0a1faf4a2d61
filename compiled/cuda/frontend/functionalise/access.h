#pragma once

#include <memory>
#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep::cuda {

// Which elements of a value a view reaches. Nearly always a layout says it all; where none can, the
// layout picks from a table of flat indices.
struct Access {
  static constexpr int64_t kNoElement = -1;

  Layout layout;
  std::shared_ptr<const std::vector<int64_t>> table;

  // Uses a table only if the indices are not evenly spaced.
  static Access FromIndices(const Shape& sizes, std::vector<int64_t> indices);
  std::vector<int64_t> Indices() const;

  Access Reshaped(const Shape& sizes) const;
  // What `inner` reaches when it is applied to the elements of this, in row-major order.
  Access Then(const Access& inner) const;
  // The same in each of `count` values that lie `distance` elements apart.
  Access Repeated(int64_t count, int64_t distance) const;

  Expr Read(Expr whole) const;
  Expr Write(Expr whole, Expr part) const;
};

}  // namespace lockstep::cuda
