#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

using Shape = std::vector<int64_t>;

// Saturates instead of overflowing.
int64_t ElementCount(const Shape& sizes);

Shape ContiguousStrides(const Shape& sizes);

// The size of the smallest storage that holds the view; saturates.
int64_t RequiredStorageSize(const Shape& sizes, const Shape& strides, int64_t offset);

}  // namespace lockstep
