#pragma once

#include <optional>

#include "compiled/cuda/frontend/functionalise/memory.h"

// Views that several ops are made from. Dimensions count from the front; other positions are as
// Python takes them. An argument out of range rejects the trace and leaves the view as it is.
namespace lockstep::cuda {

bool HasDim(const View& view, int64_t dim);

View Sliced(const View& view, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
            int64_t step = 1);
View Selected(const View& view, int64_t dim, int64_t index);
View Unsqueezed(const View& view, int64_t dim);
View MovedDim(const View& view, int64_t from, int64_t to);
View Diagonal(const View& view, int64_t offset, int64_t dim1, int64_t dim2);

// `layout` counts from the start of the storage, and may reach outside `view`.
View AsStrided(Memory& memory, const View& view, const Layout& layout);

// A fresh copy with torch.preserve_format.
View Cloned(Memory& memory, const View& view, DType dtype);

}  // namespace lockstep::cuda
