#include <algorithm>
#include <numeric>

#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

absl::Status ReturnViewOfSelf(OpCall& call, const ViewFunction& view) {
  return call.ReturnView(ViewOf(call.self(), view));
}

// For a view that the layout and the arguments alone describe.
template <absl::StatusOr<Layout> (*kView)(const OpCall&, const Layout&)>
absl::Status Simple(OpCall& call) {
  return ReturnViewOfSelf(call, [&](const Layout& layout) { return kView(call, layout); });
}

absl::StatusOr<Layout> Slice(const OpCall& call, const Layout& layout) {
  return Sliced(layout, call.Int("dim"), call.OptionalInt("start"), call.OptionalInt("end"),
                call.Int("step"));
}

absl::StatusOr<Layout> Select(const OpCall& call, const Layout& layout) {
  return Selected(layout, call.Int("dim"), call.Int("index"));
}

absl::StatusOr<Layout> Narrow(const OpCall& call, const Layout& layout) {
  if (layout.rank() == 0) return Invalid("a 0-d tensor cannot be narrowed");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), layout.rank()));
  const int64_t size = layout.sizes[dim];
  const int64_t start = call.Int("start") + (call.Int("start") < 0 ? size : 0);
  const int64_t length = call.Int("length");
  if (start < 0 || length < 0 || length > size - start) {
    return Invalid("the range does not fit size ", size);
  }
  return Sliced(layout, dim, start, start + length);
}

absl::StatusOr<Layout> Permute(const OpCall& call, const Layout& layout) {
  return Permuted(layout, call.Ints("dims"));
}

absl::StatusOr<Layout> Swapped(Layout layout, int64_t dim0, int64_t dim1) {
  ASSIGN_OR_RETURN(const int a, WrapDim(dim0, layout.rank()));
  ASSIGN_OR_RETURN(const int b, WrapDim(dim1, layout.rank()));
  if (a != b) {
    std::swap(layout.sizes[a], layout.sizes[b]);
    std::swap(layout.strides[a], layout.strides[b]);
  }
  return layout;
}

absl::StatusOr<Layout> Transpose(const OpCall& call, const Layout& layout) {
  return Swapped(layout, call.Int("dim0"), call.Int("dim1"));
}

absl::StatusOr<Layout> MatrixTranspose(const OpCall&, const Layout& layout) {
  if (layout.rank() > 2) return Invalid("it takes at most 2 dimensions");
  return Swapped(layout, 0, -1);
}

absl::StatusOr<Layout> MoveDim(const OpCall& call, const Layout& layout) {
  return DimMoved(layout, call.Int("source"), call.Int("destination"));
}

absl::StatusOr<Layout> Expand(const OpCall& call, const Layout& layout) {
  return Expanded(layout, call.Ints("size"));
}

absl::StatusOr<Layout> Squeeze(const OpCall& call, const Layout& layout) {
  ASSIGN_OR_RETURN(const std::vector<bool> named, DimMask(call.Ints("dim"), layout.rank()));
  Layout squeezed{.offset = layout.offset};
  for (int dim = 0; dim < layout.rank(); ++dim) {
    if (layout.sizes[dim] == 1 && (named[dim] || !call.Has("dim"))) continue;
    squeezed.sizes.push_back(layout.sizes[dim]);
    squeezed.strides.push_back(layout.strides[dim]);
  }
  return squeezed;
}

absl::StatusOr<Layout> Unsqueeze(const OpCall& call, const Layout& layout) {
  return Unsqueezed(layout, call.Int("dim"));
}

absl::StatusOr<Layout> Unfold(const OpCall& call, const Layout& layout) {
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dimension"), layout.rank()));
  const int64_t length = layout.rank() == 0 ? 1 : layout.sizes[dim];
  const int64_t size = call.Int("size");
  const int64_t step = call.Int("step");
  if (size < 0 || size > length) return Invalid("windows of ", size, " do not fit size ", length);
  Layout windows = layout;
  windows.sizes.push_back(size);
  windows.strides.push_back(layout.rank() == 0 ? 1 : layout.strides[dim]);
  if (layout.rank() == 0)
    return step > 0 ? absl::StatusOr<Layout>(windows) : Invalid("the step must be positive");
  windows.sizes[dim] = length - size + 1;
  return Sliced(windows, dim, std::nullopt, std::nullopt, step);
}

absl::StatusOr<Layout> DiagonalOf(const OpCall& call, const Layout& layout) {
  return Diagonal(layout, call.Int("offset"), call.Int("dim1"), call.Int("dim2"));
}

absl::StatusOr<Layout> Alias(const OpCall&, const Layout& layout) { return layout; }

// Whether a tensor can be viewed with these sizes whatever its strides are.
bool IsAlwaysViewable(const Shape& from, const Shape& to) {
  Layout gappy{from, Shape(from.size())};
  std::iota(gappy.strides.begin(), gappy.strides.end(), int64_t{1} << 32);
  return Reshaped(gappy, to).has_value();
}

absl::Status Reshape(OpCall& call, const Shape& asked, bool may_copy) {
  const Tensor& self = call.self();
  ASSIGN_OR_RETURN(const Shape sizes, InferSizes(asked, self.layout.count()));
  const bool is_known =
      self.trust != LayoutTrust::kUnknown || IsAlwaysViewable(self.sizes(), sizes);
  if (is_known && Reshaped(self.layout, sizes)) {
    return ReturnViewOfSelf(call, [&](const Layout& layout) { return *Reshaped(layout, sizes); });
  }
  if (!may_copy) {
    return Invalid(is_known ? "the strides do not allow a view of shape "
                            : "the strides may not allow a view of shape ",
                   ShapeText(sizes));
  }
  Array array = call.Read("input");
  array.sizes = sizes;
  return is_known ? call.Return(std::move(array)) : call.ReturnMayAlias(std::move(array), self);
}

absl::Status Flatten(OpCall& call) {
  Shape sizes = call.self().rank() == 0 ? Shape{1} : call.self().sizes();
  ASSIGN_OR_RETURN(const int first, WrapDim(call.Int("start_dim"), call.self().rank()));
  ASSIGN_OR_RETURN(const int last, WrapDim(call.Int("end_dim"), call.self().rank()));
  if (first > last) return Invalid("`start_dim` comes after `end_dim`");
  sizes[last] = ElementCount(Shape(sizes.begin() + first, sizes.begin() + last + 1));
  sizes.erase(sizes.begin() + first, sizes.begin() + last);
  return Reshape(call, sizes, /*may_copy=*/true);
}

absl::Status Unflatten(OpCall& call) {
  Shape sizes = call.self().sizes();
  if (sizes.empty() || call.Ints("sizes").empty()) return Invalid("it needs a dimension and sizes");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), call.self().rank()));
  ASSIGN_OR_RETURN(const Shape parts, InferSizes(call.Ints("sizes"), sizes[dim]));
  sizes.insert(sizes.erase(sizes.begin() + dim), parts.begin(), parts.end());
  return Reshape(call, sizes, /*may_copy=*/false);
}

absl::Status AsStrided(OpCall& call) {
  Tensor view = call.self();
  if (view.trust != LayoutTrust::kFixed || view.batched != 0) {
    return Invalid("it needs a layout that an input or a copy fixes");
  }
  view.object = 0;
  const int64_t offset = call.OptionalInt("storage_offset").value_or(view.layout.offset);
  ASSIGN_OR_RETURN(view.layout,
                   Strided({call.Ints("size"), call.Ints("stride"), offset}, view.storage_size()));
  std::vector<bool> covered(view.storage_size());
  for (const int64_t position : call.self().layout.Positions()) covered[position] = true;
  const std::vector<int64_t> positions = view.layout.Positions();
  const bool overlapped = call.self().layout.OverlapsItself();
  if (overlapped) view.read_only_because = "is a view of overlapping elements";
  // PyTorch sends the gradient to the argument's own elements, not to the storage.
  if (overlapped || view.history->by_element ||
      !std::all_of(positions.begin(), positions.end(), [&](int64_t at) { return covered[at]; })) {
    view.valid_at_version = -1;
    if (view.history->by_element)
      view.history = std::make_shared<History>(History{.tracked = view.history->tracked});
    RETURN_IF_ERROR(call.machine().CheckReadable(view));
  }
  return call.ReturnView(view);
}

// PyTorch cannot rebuild the history of one of several views after a write.
absl::Status ReturnPart(OpCall& call, const ViewFunction& view) {
  ASSIGN_OR_RETURN(Tensor part, ViewOf(call.self(), view));
  RETURN_IF_ERROR(call.machine().Charge(200));
  if (!part.valid_at_version) part.valid_at_version = part.memory().version;
  return call.ReturnView(std::move(part));
}

absl::StatusOr<int64_t> SplitLength(const OpCall& call) {
  if (call.self().rank() == 0) return Invalid("a 0-d tensor cannot be split");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), call.self().rank()));
  return call.self().sizes()[dim];
}

absl::Status Unbind(OpCall& call) {
  ASSIGN_OR_RETURN(const int64_t length, SplitLength(call));
  for (int64_t i = 0; i < length; ++i) {
    RETURN_IF_ERROR(ReturnPart(
        call, [&](const Layout& layout) { return Selected(layout, call.Int("dim"), i); }));
  }
  return absl::OkStatus();
}

absl::Status SplitInto(OpCall& call, const Shape& lengths) {
  ASSIGN_OR_RETURN(const int64_t total, SplitLength(call));
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > total - start) return Invalid("the parts do not fit size ", total);
    RETURN_IF_ERROR(ReturnPart(call, [&](const Layout& layout) {
      return Sliced(layout, call.Int("dim"), start, start + length);
    }));
    start += length;
  }
  return start == total ? absl::OkStatus() : Invalid("the parts do not fill size ", total);
}

absl::Status SplitEvery(OpCall& call, int64_t size) {
  ASSIGN_OR_RETURN(const int64_t total, SplitLength(call));
  if (size < 0 || (size == 0 && total > 0)) return Invalid("the size of a part must be positive");
  if (total == 0) return SplitInto(call, {0});
  Shape lengths(total / size, size);
  if (total % size != 0) lengths.push_back(total % size);
  return SplitInto(call, lengths);
}

absl::Status Chunk(OpCall& call) {
  ASSIGN_OR_RETURN(const int64_t total, SplitLength(call));
  const int64_t chunks = call.Int("chunks");
  if (chunks <= 0) return Invalid("`chunks` must be positive");
  RETURN_IF_ERROR(CheckSizes({chunks}));
  return total == 0 ? SplitInto(call, Shape(chunks, 0))
                    : SplitEvery(call, (total + chunks - 1) / chunks);
}

constexpr OpEntry kOps[] = {
    {"slice", Simple<Slice>},
    {"select", Simple<Select>},
    {"narrow", Simple<Narrow>},
    {"permute", Simple<Permute>},
    {"transpose", Simple<Transpose>},
    {"t", Simple<MatrixTranspose>},
    {"movedim", Simple<MoveDim>},
    {"expand", Simple<Expand>},
    {"squeeze", Simple<Squeeze>},
    {"unsqueeze", Simple<Unsqueeze>},
    {"unfold", Simple<Unfold>},
    {"diagonal", Simple<DiagonalOf>},
    {"alias", Simple<Alias>},
    {"view", [](OpCall& call) { return Reshape(call, call.Ints("size"), /*may_copy=*/false); }},
    {"reshape", [](OpCall& call) { return Reshape(call, call.Ints("shape"), /*may_copy=*/true); },
     kSavesNothing, kContiguous},
    {"flatten", Flatten, kSavesNothing, kContiguous},
    {"unflatten", Unflatten},
    {"as_strided", AsStrided},
    {"unbind", Unbind},
    {"split", [](OpCall& call) { return SplitEvery(call, call.Int("split_size")); }},
    {"split_with_sizes", [](OpCall& call) { return SplitInto(call, call.Ints("split_sizes")); }},
    {"chunk", Chunk},
};

}  // namespace

OpTable ViewOps() { return kOps; }

}  // namespace lockstep::reference
