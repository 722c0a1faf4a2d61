#pragma once

#include <optional>
#include <vector>

#include "compiled/cuda/frontend/trace/trace.h"

// The strides that eager PyTorch gives its results. They decide which results alias.
namespace lockstep::cuda {

// Row-major strides, with a size of 0 counted as 1.
Layout ContiguousLayout(const Shape& sizes);

bool IsContiguous(const Layout& layout);
bool OverlapsItself(const Layout& layout);

// The same elements in the same order under new sizes, unless that takes a copy.
std::optional<Layout> Reshaped(const Layout& layout, const Shape& sizes);

// The dimensions must exist.
Layout Permuted(const Layout& layout, const Dims& order);
Layout MovedDim(const Layout& layout, int64_t from, int64_t to);
Layout WithDim(Layout layout, int64_t dim, int64_t size, int64_t stride);
Layout WithoutDim(Layout layout, int64_t dim);

// For the result of a pointwise op on `operands`, earlier ones taking precedence.
Layout PointwiseLayout(const Shape& sizes, const std::vector<Layout>& operands);
// For a copy with torch.preserve_format.
Layout PreservedLayout(const Layout& source);

}  // namespace lockstep::cuda
