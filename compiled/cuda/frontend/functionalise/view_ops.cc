#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/functionalise/strides.h"
#include "compiled/cuda/frontend/functionalise/subscript.h"
#include "compiled/cuda/frontend/functionalise/views.h"
#include "compiled/cuda/frontend/specialise/dispatch.h"

namespace lockstep::cuda {
namespace {

using A = const OpArgs&;

// The input, as the start of a new view: one made under `no_grad` never passes a gradient on.
View Base(A a) {
  View view = InputView(a);
  view.hidden_below = std::max(view.hidden_below, a.memory().mode().hidden_below);
  return view;
}

Values Refuse(A a, const char* why) {
  a.trace().Reject(Invalid(why));
  return {};
}

Values Slice(A a) {
  const View x = Base(a);
  return One(Sliced(x, a.Dim("dim", x.rank()), OptionalIntOf(a.trace(), a["start"]),
                    OptionalIntOf(a.trace(), a["end"]), a.Int("step")));
}

Values Select(A a) {
  const View x = Base(a);
  return One(Selected(x, a.Dim("dim", x.rank()), a.Int("index")));
}

Values Narrow(A a) {
  const View x = Base(a);
  const int64_t dim = a.Dim("dim", x.rank());
  return One(Sliced(Sliced(x, dim, a.Int("start"), std::nullopt), dim, 0, a.Int("length")));
}

Values Reorder(A a, const View& x, const Dims& order) {
  if (!std::ranges::is_permutation(order, AllDims(x.rank()))) return Refuse(a, "not a permutation");
  return One(x.Changed([&](const Layout& layout) { return Permuted(layout, order); }));
}

Values Permute(A a) {
  const View x = Base(a);
  Dims order = a.Ints("dims");
  for (int64_t& dim : order) dim = WrapDim(a.trace(), dim, x.rank());
  return Reorder(a, x, order);
}

Values Transpose(A a) {
  const View x = Base(a);
  Dims order = AllDims(x.rank());
  if (x.rank() > 0) std::swap(order[a.Dim("dim0", x.rank())], order[a.Dim("dim1", x.rank())]);
  return Reorder(a, x, order);
}

Values MatrixTranspose(A a) {
  const View x = Base(a);
  return One(x.rank() < 2 ? x : MovedDim(x, 0, 1));
}

Values MoveDim(A a) {
  const View x = Base(a);
  if (x.rank() == 0) return One(x);
  return One(MovedDim(x, a.Dim("source", x.rank()), a.Dim("destination", x.rank())));
}

Values Expand(A a) {
  View x = Base(a);
  const Shape sizes = a.Ints("size");
  if (sizes.size() < x.rank()) return Refuse(a, "expand cannot lower the rank");
  while (x.rank() < sizes.size()) x = Unsqueezed(x, 0);
  for (int d = 0; d < x.rank(); ++d) {
    if (sizes[d] == -1 || sizes[d] == x.sizes()[d]) continue;
    if (sizes[d] < 0 || x.sizes()[d] != 1) return Refuse(a, "only size 1 can be expanded");
    x = x.Changed(
        [&](const Layout& layout) { return WithDim(WithoutDim(layout, d), d, sizes[d], 0); });
  }
  return One(x);
}

Values Squeeze(A a) {
  View x = Base(a);
  if (!a.IsNone("dim") && a.Ints("dim").empty()) return One(x);
  const Dims dims = a.ReducedDims("dim", x.rank());
  for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) {
    if (HasDim(x, *dim) && x.sizes()[*dim] == 1) x = Selected(x, *dim, 0);
  }
  return One(x);
}

Values Unsqueeze(A a) {
  const View x = Base(a);
  return One(Unsqueezed(x, a.Dim("dim", x.rank() + 1)));
}

// `sizes` with a -1 replaced, so that they hold `count` elements.
Shape Inferred(Shape sizes, int64_t count) {
  const auto unknown = std::find(sizes.begin(), sizes.end(), -1);
  if (unknown == sizes.end()) return sizes;
  *unknown = 1;
  *unknown = count / std::max<int64_t>(1, prim::ElementCount(sizes));
  return sizes;
}

// A view where the strides allow one, and a copy otherwise.
Values ReshapeTo(A a, const Shape& sizes) {
  View x = Base(a);
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    return Refuse(a, "a size is negative");
  }
  const std::optional<Layout> layout = Reshaped(x.layout, sizes);
  if (!layout) return One(a.memory().Fresh(a.Input().Reshape(sizes)));
  x.layout = *layout;
  x.access = x.access.Reshaped(sizes);
  return One(x);
}

Values Reshape(A a, const char* name) {
  return ReshapeTo(a, Inferred(a.Ints(name), InputView(a).layout.elements()));
}

Values Flatten(A a) {
  const View x = InputView(a);
  if (x.rank() == 0) return ReshapeTo(a, {1});
  const int64_t first = a.Dim("start_dim", x.rank());
  const int64_t last = a.Dim("end_dim", x.rank());
  if (first >= last) return One(x);
  Shape sizes = x.sizes();
  for (int64_t d = first + 1; d <= last; ++d) sizes[first] *= sizes[d];
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
  return ReshapeTo(a, sizes);
}

Values Unflatten(A a) {
  const View x = InputView(a);
  const int64_t dim = a.Dim("dim", x.rank());
  if (!HasDim(x, dim)) return {};
  Shape sizes = x.sizes();
  const Shape parts = Inferred(a.Ints("sizes"), sizes[dim]);
  sizes.insert(sizes.erase(sizes.begin() + dim), parts.begin(), parts.end());
  return ReshapeTo(a, sizes);
}

Values AsStridedOp(A a) {
  const View x = Base(a);
  const int64_t offset = OptionalIntOf(a.trace(), a["storage_offset"]).value_or(x.layout.offset);
  return One(AsStrided(a.memory(), x, {a.Ints("size"), a.Ints("stride"), offset}));
}

Values Unfold(A a) {
  const View x = Base(a);
  const int64_t size = a.Int("size");
  const int64_t step = a.Int("step");
  if (x.rank() == 0) return One(Sliced(Unsqueezed(x, 0), 0, 0, size));
  const int64_t dim = a.Dim("dimension", x.rank());
  if (size < 0 || size > x.sizes()[dim] || step <= 0) return Refuse(a, "no window fits");
  return One(x.Changed([&](Layout layout) {
    const int64_t stride = layout.strides[dim];
    layout.sizes[dim] = (layout.sizes[dim] - size) / step + 1;
    layout.strides[dim] *= step;
    return WithDim(layout, layout.rank(), size, stride);
  }));
}

Values DiagonalOp(A a) {
  const View x = Base(a);
  return One(Diagonal(x, a.Int("offset"), a.Dim("dim1", x.rank()), a.Dim("dim2", x.rank())));
}

// The size of the input along its `dim`.
int64_t SplitLength(A a) {
  const View x = InputView(a);
  const int64_t dim = a.Dim("dim", x.rank());
  return HasDim(x, dim) ? x.sizes()[dim] : 0;
}

Values Unbind(A a) {
  const View x = Base(a);
  Values slices;
  for (int64_t i = 0, count = SplitLength(a); i < count; ++i) {
    slices.emplace_back(Selected(x, a.Dim("dim", x.rank()), i));
  }
  return slices;
}

// The last piece may be cut short.
Values Pieces(A a, const Shape& lengths) {
  View rest = Base(a);
  const int64_t dim = a.Dim("dim", rest.rank());
  Values pieces;
  for (int64_t length : lengths) {
    pieces.emplace_back(Sliced(rest, dim, 0, length));
    rest = Sliced(rest, dim, length, std::nullopt);
  }
  return pieces;
}

Values EqualPieces(A a, int64_t length) {
  const int64_t total = SplitLength(a);
  return Pieces(a, Shape(total == 0 || length <= 0 ? 1 : (total - 1) / length + 1, length));
}

Values Chunk(A a) {
  const int64_t chunks = a.Int("chunks");
  const int64_t total = SplitLength(a);
  if (chunks <= 0) return Refuse(a, "chunks must be positive");
  return total == 0 ? Pieces(a, Shape(chunks, 0)) : EqualPieces(a, (total - 1) / chunks + 1);
}

Values GetItem(A a) {
  const Subscript subscript = ApplySubscript(a.memory(), Base(a), a["indices"]);
  if (subscript.tensors.empty()) return One(subscript.view);
  return One(a.memory().Fresh(Index(a.memory().Read(subscript.view), subscript.tensors)));
}

Values To(A a) {
  const View x = InputView(a);
  const DType dtype = a.TypeOr("dtype", x.dtype());
  return One(dtype == x.dtype() ? x : Cloned(a.memory(), x, dtype));
}

Values Clone(A a) {
  const View x = InputView(a);
  return One(Cloned(a.memory(), x, x.dtype()));
}

Values Contiguous(A a) {
  const View x = InputView(a);
  return One(IsContiguous(x.layout) ? x : a.memory().Fresh(a.Input()));
}

Values Detach(A a) {
  View x = InputView(a);
  x.hidden_below = kEveryPass;
  return One(x);
}

Values ViewDType(A a) {
  const View x = InputView(a);
  return One(a.memory().OpenBytes(x, a.TypeOr("dtype", x.dtype())));
}

Values Polar(A a) {
  const Expr radius = a.Tensor("abs");
  const Expr angle = a.Tensor("angle");
  const Expr real = radius * Apply(Fn::kCos, angle);
  const Expr imaginary = radius * Apply(Fn::kSin, angle);
  Layout layout =
      PointwiseLayout(real.shape(), {InputView(a).layout, ViewOf(a.memory(), a["angle"]).layout});
  for (int64_t& stride : layout.strides) stride *= 2;
  View pairs =
      a.memory().Fresh(Stack({real, imaginary}, real.rank()), WithDim(layout, real.rank(), 2, 1));
  pairs.is_complex = true;
  return One(pairs);
}

View Pairs(A a) {
  View x = Base(a);
  x.is_complex = false;
  return x;
}

template <int kPart>
Values ComplexPart(A a) {
  const View pairs = Pairs(a);
  return One(Selected(pairs, pairs.rank() - 1, kPart));
}

}  // namespace

Handlers ViewHandlers() {
  return {
      {"slice", Slice},
      {"select", Select},
      {"narrow", Narrow},
      {"permute", Permute},
      {"transpose", Transpose},
      {"t", MatrixTranspose},
      {"movedim", MoveDim},
      {"expand", Expand},
      {"squeeze", Squeeze},
      {"unsqueeze", Unsqueeze},
      {"view", [](A a) { return Reshape(a, "size"); }},
      {"reshape", [](A a) { return Reshape(a, "shape"); }},
      {"flatten", Flatten},
      {"unflatten", Unflatten},
      {"as_strided", AsStridedOp},
      {"unfold", Unfold},
      {"diagonal", DiagonalOp},
      {"alias", [](A a) { return One(Base(a)); }},
      {"unbind", Unbind},
      {"split", [](A a) { return EqualPieces(a, a.Int("split_size")); }},
      {"split_with_sizes", [](A a) { return Pieces(a, a.Ints("split_sizes")); }},
      {"chunk", Chunk},
      {"getitem", GetItem},
      {"to", To},
      {"clone", Clone},
      {"contiguous", Contiguous},
      {"detach", Detach},
      {"view_dtype", ViewDType},
      {"polar", Polar},
      {"view_as_real", [](A a) { return One(Pairs(a)); }},
      {"real", ComplexPart<0>},
      {"imag", ComplexPart<1>},
  };
}

}  // namespace lockstep::cuda
