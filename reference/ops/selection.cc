#include "reference/ops/selection.h"

#include <algorithm>
#include <utility>

namespace lockstep::reference {
namespace {

// One index tensor, and the dimensions of the view that it indexes.
struct Pick {
  int dim = 0;
  int dims_used = 1;
  Array index;
};

absl::StatusOr<Array> IndexArray(const OpCall& call, const Value& item) {
  if (item.is_tensor()) {
    if (item.tensor.dtype == DType::kBool &&
        (item.tensor.batched != 0 || item.tensor.rank() == 0)) {
      return Invalid("a mask must have dimensions, and not be batched");
    }
    return call.Read(item);
  }
  Array index{DType::kInt64, {static_cast<int64_t>(item.items.size())}};
  for (const Value& number : item.items) {
    if (!number.is_exact_int()) return Invalid("a list in an index must hold ints");
    index.elements.push_back(number.number);
  }
  return index;
}

int DimsUsed(const Value& item) {
  if (item.is_none() || item.kind == Value::Kind::kEllipsis) return 0;
  return item.is_tensor() && item.tensor.dtype == DType::kBool ? item.tensor.rank() : 1;
}

absl::StatusOr<Layout> SlicedBy(const Layout& layout, int dim, const Value& slice) {
  std::optional<int64_t> parts[3];
  for (int i = 0; i < 3; ++i) {
    if (slice.items[i].is_none()) continue;
    if (!slice.items[i].is_exact_int()) return Invalid("a slice must hold ints");
    parts[i] = slice.items[i].number.integer;
  }
  return Sliced(layout, dim, parts[0], parts[1], parts[2].value_or(1));
}

// Also gives the dimension of the view at which each index tensor stands.
absl::StatusOr<Layout> BasicView(Layout layout, const Values& indices, std::vector<int>& dims) {
  int spare = layout.rank();
  int ellipses = 0;
  for (const Value& item : indices) {
    spare -= DimsUsed(item);
    ellipses += item.kind == Value::Kind::kEllipsis;
  }
  if (spare < 0 || ellipses > 1) return Invalid("too many indices for rank ", layout.rank());
  dims.clear();
  int dim = 0;
  for (const Value& item : indices) {
    if (item.is_exact_int()) {
      ASSIGN_OR_RETURN(layout, Selected(layout, dim, item.number.integer));
    } else if (item.kind == Value::Kind::kSlice) {
      ASSIGN_OR_RETURN(layout, SlicedBy(layout, dim++, item));
    } else if (item.is_none()) {
      ASSIGN_OR_RETURN(layout, Unsqueezed(layout, dim++));
    } else if (item.kind == Value::Kind::kEllipsis) {
      dim += spare;
    } else if (item.is_tensor() || item.is_list()) {
      dims.push_back(dim);
      dim += DimsUsed(item);
    } else {
      return Invalid("an index must be an exact int, a slice, None, ... or a tensor");
    }
  }
  return layout;
}

absl::StatusOr<Selection> OffsetsOf(const Pick& pick, const Layout& whole) {
  const int64_t stride = whole.strides[pick.dim + pick.dims_used - 1];
  Selection offsets{pick.index.sizes};
  if (pick.index.dtype == DType::kBool) {
    const auto first = whole.sizes.begin() + pick.dim;
    if (pick.index.sizes != Shape(first, first + pick.dims_used))
      return Invalid("the mask has the wrong shape");
    ASSIGN_OR_RETURN(const std::vector<int64_t> flags, ExactIntegers(pick.index));
    for (size_t i = 0; i < flags.size(); ++i) {
      if (flags[i] != 0) offsets.positions.push_back(i);
    }
    offsets.sizes = {static_cast<int64_t>(offsets.positions.size())};
  } else {
    ASSIGN_OR_RETURN(offsets.positions,
                     ReadIndices(pick.index, whole.sizes[pick.dim], /*wrap=*/true));
  }
  for (int64_t& position : offsets.positions) position *= stride;
  return offsets;
}

absl::StatusOr<Selection> AdvancedSelection(const Shape& sizes, const std::vector<Pick>& picks) {
  const Layout whole = Layout::Contiguous(sizes);
  std::vector<Selection> offsets;
  Shape picked_sizes;
  std::vector<bool> is_picked(sizes.size());
  bool adjacent = true;
  for (const Pick& pick : picks) {
    ASSIGN_OR_RETURN(offsets.emplace_back(), OffsetsOf(pick, whole));
    ASSIGN_OR_RETURN(picked_sizes, BroadcastShapes(picked_sizes, offsets.back().sizes));
    adjacent = adjacent && (offsets.size() == 1 || is_picked[pick.dim - 1]);
    std::fill_n(is_picked.begin() + pick.dim, pick.dims_used, true);
  }
  // The picked dimensions stay where they are if adjacent, and otherwise come first.
  const int place = adjacent ? picks.front().dim : 0;
  Layout rest;
  for (int dim = 0; dim < whole.rank(); ++dim) {
    if (is_picked[dim]) continue;
    rest.sizes.push_back(sizes[dim]);
    rest.strides.push_back(whole.strides[dim]);
  }
  const size_t after = rest.sizes.size() - place;
  rest.sizes.insert(rest.sizes.begin() + place, picked_sizes.begin(), picked_sizes.end());
  rest.strides.insert(rest.strides.begin() + place, picked_sizes.size(), 0);
  RETURN_IF_ERROR(CheckSizes(rest.sizes));
  Selection selection{rest.sizes, rest.Positions()};
  for (Selection& part : offsets) {
    part.sizes.insert(part.sizes.end(), after, 1);
    ASSIGN_OR_RETURN(const Layout spread, Expanded(Layout::Contiguous(part.sizes), rest.sizes));
    const std::vector<int64_t> sources = spread.Positions();
    for (size_t i = 0; i < sources.size(); ++i)
      selection.positions[i] += part.positions[sources[i]];
  }
  return selection;
}

// `shape` is that of the selection; its elements take their place along `dim` from `indices`.
Selection Redirected(const Shape& sizes, const Shape& shape, int dim, const Layout& index_layout,
                     const std::vector<int64_t>& indices) {
  Layout rest{shape, ContiguousStrides(sizes)};
  const int64_t stride = std::exchange(rest.strides[dim], 0);
  Selection selection{shape, rest.Positions()};
  const std::vector<int64_t> sources = index_layout.Positions();
  for (size_t i = 0; i < sources.size(); ++i)
    selection.positions[i] += indices[sources[i]] * stride;
  return selection;
}

Shape AtLeastVector(const Shape& sizes) { return sizes.empty() ? Shape{1} : sizes; }

}  // namespace

absl::StatusOr<Subscript> ApplySubscript(const OpCall& call, const Values& indices) {
  std::vector<int> dims;
  Subscript subscript;
  ASSIGN_OR_RETURN(subscript.view, ViewOf(call.self(), [&](const Layout& layout) {
                     return BasicView(layout, indices, dims);
                   }));
  std::vector<Pick> picks;
  size_t scalar_picks = 0;
  for (const Value& item : indices) {
    if (!item.is_tensor() && !item.is_list()) continue;
    ASSIGN_OR_RETURN(Array index, IndexArray(call, item));
    scalar_picks += index.rank() == 0;
    picks.push_back({dims[picks.size()], DimsUsed(item), std::move(index)});
  }
  if (picks.empty()) return subscript;
  subscript.may_be_view = scalar_picks > 0;
  if (subscript.may_be_view && scalar_picks < picks.size()) {
    return Invalid("a 0-d index tensor may not stand beside index tensors with dimensions");
  }
  ASSIGN_OR_RETURN(subscript.selection, AdvancedSelection(subscript.view.sizes(), picks));
  return subscript;
}

absl::StatusOr<std::vector<int64_t>> ReadIndices(const Array& index, int64_t size, bool wrap) {
  if (index.dtype != DType::kInt64 && index.dtype != DType::kInt32) {
    return Invalid("indices must be int64 or int32");
  }
  ASSIGN_OR_RETURN(std::vector<int64_t> indices, ExactIntegers(index));
  for (int64_t& at : indices) {
    if (at < (wrap ? -size : 0) || at >= size)
      return Invalid("index ", at, " is out of range for size ", size);
    if (at < 0) at += size;
  }
  return indices;
}

absl::StatusOr<Selection> SelectSlices(const OpCall& call, bool wrap) {
  const Shape sizes = AtLeastVector(call.self().sizes());
  const Array index = call.Read("index");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), call.self().rank()));
  if (index.rank() > 1 || (call.self().rank() == 0 && index.count() != 1)) {
    return Invalid("`index` has the wrong shape");
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> indices, ReadIndices(index, sizes[dim], wrap));
  Layout along{sizes, Shape(sizes.size(), 0)};
  along.sizes[dim] = index.count();
  along.strides[dim] = 1;
  RETURN_IF_ERROR(CheckSizes(along.sizes));
  Selection selection = Redirected(sizes, along.sizes, dim, along, indices);
  if (call.self().rank() == 0) selection.sizes.clear();
  return selection;
}

absl::StatusOr<Selection> SelectAlongDim(const OpCall& call) {
  const Shape sizes = AtLeastVector(call.self().sizes());
  const Array index = call.Read("index");
  const Shape shape = AtLeastVector(index.sizes);
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), call.self().rank()));
  if (index.dtype != DType::kInt64) return Invalid("`index` must be int64");
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (shape.size() != sizes.size() || (i != dim && shape[i] > sizes[i])) {
      return Invalid("an index of shape ", ShapeText(shape), " does not suit shape ",
                     ShapeText(sizes));
    }
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> indices,
                   ReadIndices(index, sizes[dim], /*wrap=*/false));
  Selection selection = Redirected(sizes, shape, dim, index.layout(), indices);
  selection.sizes = index.sizes;
  return selection;
}

Array Take(const Array& array, const Selection& selection) {
  Array taken{array.dtype, selection.sizes};
  for (const int64_t position : selection.positions)
    taken.elements.push_back(array.elements[position]);
  return taken;
}

absl::Status Put(Array& array, const std::vector<int64_t>& positions, const Elements& values,
                 bool repeats_agree) {
  std::vector<bool> written(array.count());
  for (size_t i = 0; i < positions.size(); ++i) {
    if (written[positions[i]] && !repeats_agree) return Invalid("an element is written twice");
    written[positions[i]] = true;
    array.elements[positions[i]] = values[i];
  }
  return absl::OkStatus();
}

}  // namespace lockstep::reference
