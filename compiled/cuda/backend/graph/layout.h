#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiled/cuda/backend/graph/tensor_type.h"

namespace lockstep::cuda::prim {

// Maps a position p in `sizes` to the flat index offset + sum(p[d] * strides[d]).
// Strides may be zero or negative.
struct Layout {
  Shape sizes;
  Dims strides;
  int64_t offset = 0;

  static Layout RowMajor(const Shape& shape) { return {shape, RowMajorStrides(shape), 0}; }

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t elements() const { return ElementCount(sizes); }
  bool operator==(const Layout&) const = default;
};

std::string ToString(const Layout& layout);

// The extreme flat indices of a layout that is not empty.
int64_t LowestIndex(const Layout& layout);
int64_t HighestIndex(const Layout& layout);

// Every flat index, in row-major order of the positions.
std::vector<int64_t> FlatIndices(const Layout& layout);

// The same sequence of flat indices with as few dimensions as possible.
Layout Coalesce(const Layout& layout);

// Whether the layout visits 0, 1, ..., elements - 1 in that order.
bool IsIdentity(const Layout& layout, int64_t elements);

// The dimensions of size above 1, by falling |stride|, provided that each stride steps over all
// that the later ones span. Such a layout never overlaps itself, and division inverts it.
std::optional<std::vector<int>> NestingOrder(const Layout& layout);

// One layout that reads what `outer` reads from the result of `inner`, if that is easy to find.
std::optional<Layout> Compose(const Layout& inner, const Layout& outer);

}  // namespace lockstep::cuda::prim
