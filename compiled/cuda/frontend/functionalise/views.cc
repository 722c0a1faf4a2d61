#include "compiled/cuda/frontend/functionalise/views.h"

#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/functionalise/strides.h"
#include "program/limits.h"

namespace lockstep::cuda {
namespace {

bool Require(const View& view, bool holds, const char* otherwise) {
  if (!holds) view.backing->contents.trace().Reject(Invalid(otherwise));
  return holds;
}

int64_t StorageEnd(const Layout& layout) {
  return layout.elements() == 0 ? 0 : prim::HighestIndex(layout) + 1;
}

// The elements at `layout` in the storage, as far as `view` holds them.
View Within(const View& view, const Layout& layout) {
  View result = view;
  result.layout = layout;
  const int64_t start = view.layout.offset;
  if (IsContiguous(view.layout) && layout.offset >= start &&
      StorageEnd(layout) <= StorageEnd(view.layout)) {
    result.access = view.access.Then({{layout.sizes, layout.strides, layout.offset - start}});
    return result;
  }
  auto held = std::make_shared<std::vector<int64_t>>(StorageEnd(view.layout), Access::kNoElement);
  const std::vector<int64_t> places = prim::FlatIndices(view.layout);
  const std::vector<int64_t> elements = view.access.Indices();
  for (size_t i = 0; i < places.size(); ++i) (*held)[places[i]] = elements[i];
  result.access = Access::FromIndices(layout.sizes, Access{layout, held}.Indices());
  return result;
}

bool IsComplete(const Access& access) {
  if (access.table == nullptr) return true;
  const std::vector<int64_t> indices = access.Indices();
  return std::find(indices.begin(), indices.end(), Access::kNoElement) == indices.end();
}

// Every element of the storage of `view`, in order.
View WholeStorage(Memory& memory, const View& view) {
  const std::optional<Window>& window = view.backing->window;
  if (!window) {
    return Within(WholeOf(view.backing), Layout::RowMajor({StorageEnd(view.backing->layout)}));
  }
  const View outer = WholeStorage(memory, window->outer);
  const int64_t count = outer.layout.elements();
  if (window->kind == Window::Kind::kBytes) {
    const int ratio = std::max(1, ByteWidth(view.dtype()) / ByteWidth(outer.dtype()));
    return memory.OpenBytes(Sliced(outer, 0, 0, count - count % ratio), view.dtype());
  }
  if (window->kind != Window::Kind::kEntry) return outer;
  const int64_t entries = window->outer.sizes()[0];
  const int64_t stride = window->outer.layout.strides[0];
  const int64_t reach = std::max<int64_t>(0, count - std::max<int64_t>(0, entries - 1) * stride);
  return memory.OpenEntry(Within(outer, {{entries, reach}, {stride, 1}, 0}), window->batching);
}

// as_strided as PyTorch differentiates it: a place in the storage is the mean of the elements of
// `view` that lie there, and a constant if none does.
Expr DifferentiableAsStrided(Memory& memory, const View& view, const Layout& layout) {
  const Expr x = memory.Read(view);
  const Expr places = x.With(x.trace().LayoutIndices(view.layout));
  const int64_t count = std::max(StorageEnd(view.layout), StorageEnd(layout));
  const Expr zeros = Full(x.trace(), x.dtype(), {count}, 0);
  const Expr sharing = Max(zeros.Scatter(Combiner::kAdd, places, x.Constant(1)), x.Constant(1));
  return (zeros.Scatter(Combiner::kAdd, places, x) / sharing).Read(layout);
}

}  // namespace

bool HasDim(const View& view, int64_t dim) {
  return Require(view, dim >= 0 && dim < view.rank(), "a dimension is out of range");
}

View Sliced(const View& view, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end,
            int64_t step) {
  if (!HasDim(view, dim) || !Require(view, step > 0, "a step must be positive")) return view;
  const int64_t size = view.sizes()[dim];
  const auto clamped = [&](int64_t i) {
    return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size);
  };
  const int64_t first = clamped(start.value_or(0));
  const int64_t span = clamped(end.value_or(size)) - first;
  return view.Changed([&](Layout layout) {
    layout.offset += first * layout.strides[dim];
    layout.sizes[dim] = span <= 0 ? 0 : (span - 1) / step + 1;
    layout.strides[dim] *= std::min(step, kMaxElements);
    return layout;
  });
}

View Selected(const View& view, int64_t dim, int64_t index) {
  if (!HasDim(view, dim)) return view;
  const int64_t size = view.sizes()[dim];
  if (!Require(view, index >= -size && index < size, "an index is out of range")) return view;
  return view.Changed([&](Layout layout) {
    layout.offset += (index < 0 ? index + size : index) * layout.strides[dim];
    return WithoutDim(std::move(layout), dim);
  });
}

View Unsqueezed(const View& view, int64_t dim) {
  if (dim != view.rank() && !HasDim(view, dim)) return view;
  return view.Changed([&](const Layout& layout) {
    return WithDim(layout, dim, 1,
                   dim == layout.rank() ? 1 : layout.sizes[dim] * layout.strides[dim]);
  });
}

View MovedDim(const View& view, int64_t from, int64_t to) {
  if (!HasDim(view, from) || !HasDim(view, to)) return view;
  return view.Changed([&](const Layout& layout) { return MovedDim(layout, from, to); });
}

View Diagonal(const View& view, int64_t offset, int64_t dim1, int64_t dim2) {
  if (!HasDim(view, dim1) || !HasDim(view, dim2) ||
      !Require(view, dim1 != dim2, "a diagonal needs two dimensions")) {
    return view;
  }
  offset = std::clamp(offset, -view.sizes()[dim1], view.sizes()[dim2]);
  const int64_t row = std::max<int64_t>(0, -offset);
  const int64_t column = std::max<int64_t>(0, offset);
  const int64_t length = std::min(view.sizes()[dim1] - row, view.sizes()[dim2] - column);
  return view.Changed([&](Layout layout) {
    const int64_t stride = layout.strides[dim1] + layout.strides[dim2];
    if (length > 0) layout.offset += row * layout.strides[dim1] + column * layout.strides[dim2];
    layout = WithoutDim(WithoutDim(std::move(layout), std::max(dim1, dim2)), std::min(dim1, dim2));
    return WithDim(layout, layout.rank(), length, stride);
  });
}

View AsStrided(Memory& memory, const View& view, const Layout& layout) {
  const auto in_range = [](int64_t n) { return n >= 0 && n <= kMaxStoredElements; };
  if (!Require(view,
               layout.sizes.size() == layout.strides.size() && in_range(layout.offset) &&
                   std::all_of(layout.sizes.begin(), layout.sizes.end(), in_range) &&
                   std::all_of(layout.strides.begin(), layout.strides.end(), in_range),
               "malformed sizes or strides")) {
    return view;
  }
  if (!OverlapsItself(view.layout)) {
    if (View inside = Within(view, layout); IsComplete(inside.access)) return inside;
  }
  View result = memory.Open(Window::Kind::kPlain, Within(WholeStorage(memory, view), layout));
  result.hidden_below = view.hidden_below;
  if (IsFloating(view.dtype())) {
    Expr& contents = result.backing->contents;
    contents = WithDerivativeOf(contents, DifferentiableAsStrided(memory, view, layout));
  }
  return result;
}

View Cloned(Memory& memory, const View& view, DType dtype) {
  View copy = memory.Fresh(memory.Read(view).To(dtype), PreservedLayout(view.layout));
  copy.is_complex = view.is_complex;
  copy.rows = view.rows;
  return copy;
}

}  // namespace lockstep::cuda
