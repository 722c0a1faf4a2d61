#include <algorithm>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

// Never empty.
std::vector<Expr> PromotedParts(const OpArgs& args) {
  std::vector<Expr> parts = args.Tensors("tensors");
  if (parts.empty()) {
    args.trace().Reject(Invalid("there are no tensors to join"));
    return {Full(args.trace(), DType::kFloat32, {0}, 0)};
  }
  const DType dtype = args.Promote({"tensors"});
  for (Expr& part : parts) part = part.To(dtype);
  return parts;
}

Results Concatenate(const OpArgs& args) {
  std::vector<Expr> parts = PromotedParts(args);
  const auto shaped =
      std::find_if(parts.begin(), parts.end(), [](Expr part) { return part.shape() != Shape{0}; });
  if (shaped == parts.end()) return {Concat(parts, 0)};
  // An empty vector may stand among tensors of any shape.
  const int64_t dim = args.Dim("dim", shaped->rank());
  Shape nothing = AtLeast1d(*shaped).shape();
  nothing[dim] = 0;
  for (Expr& part : parts) {
    if (part.shape() == Shape{0}) part = part.Reshape(nothing);
  }
  return {Concat(parts, dim)};
}

Results StackParts(const OpArgs& args) {
  const std::vector<Expr> parts = PromotedParts(args);
  return {Stack(parts, args.Dim("dim", parts[0].rank() + 1))};
}

Dims ListedDims(const OpArgs& args, int rank) {
  Dims dims = args.Ints("dims");
  for (int64_t& dim : dims) dim += dim < 0 ? rank : 0;
  return dims;
}

Results Flip(const OpArgs& args) {
  const Expr x = args.Input();
  return {x.rank() == 0 ? x : x.Reverse(ListedDims(args, x.rank()))};
}

Results Roll(const OpArgs& args) {
  const Expr input = args.Input();
  if (input.elements() <= 1) return {input};
  Dims dims = ListedDims(args, input.rank());
  Expr x = dims.empty() ? input.Reshape({input.elements()}) : input;
  const std::vector<int64_t> shifts = args.Ints("shifts");
  dims.resize(shifts.size(), 0);
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int64_t size = std::max<int64_t>(1, x.size(dims[i]));
    const int64_t moved = (shifts[i] % size + size) % size;
    x = Concat({x.Slice(dims[i], size - moved, moved), x.Slice(dims[i], 0, size - moved)}, dims[i]);
  }
  return {x.Reshape(input.shape())};
}

// Each dimension `copies[d]` times as long: copies of the whole, or else of each element in turn.
Expr Duplicate(Expr x, const Shape& copies, bool interleave) {
  Shape single, spread, joined;
  for (size_t d = 0; d < copies.size(); ++d) {
    const int64_t size = x.size(d);
    single.insert(single.end(), {interleave ? size : 1, interleave ? 1 : size});
    spread.insert(spread.end(), {interleave ? size : copies[d], interleave ? copies[d] : size});
    joined.push_back(size * copies[d]);
  }
  return x.Reshape(single).BroadcastTo(spread).Reshape(joined);
}

Results Repeat(const OpArgs& args) {
  const Shape copies = args.Ints("repeats");
  Expr x = args.Input();
  for (size_t rank = x.rank(); rank < copies.size(); ++rank) x = x.Unsqueeze(0);
  return {Duplicate(x, copies, /*interleave=*/false)};
}

Results RepeatInterleave(const OpArgs& args) {
  const bool flat = args.IsNone("dim");
  const Expr x = flat ? args.Input().Reshape({args.Input().elements()}) : AtLeast1d(args.Input());
  Shape copies(x.rank(), 1);
  copies[flat ? 0 : args.Dim("dim", x.rank())] = args.Int("repeats");
  return {Duplicate(x, copies, /*interleave=*/true)};
}

// `keeps` compares an element's diagonal with the one asked for.
Results Triangle(const OpArgs& args, Fn keeps) {
  const Expr x = args.Input();
  const Expr diagonal =
      Iota(x.trace(), x.size(x.rank() - 1)) - Iota(x.trace(), x.size(x.rank() - 2)).Unsqueeze(1);
  return {Where(Apply(keeps, diagonal, args.As("diagonal", DType::kInt64)), x, 0)};
}

}  // namespace

Decompositions MovementDecompositions() {
  return {
      {"cat", Concatenate},
      {"stack", StackParts},
      {"flip", Flip, ResultLayout::kLikeInput},
      {"roll", Roll},
      {"repeat", Repeat},
      {"repeat_interleave", RepeatInterleave},
      {"tril", [](const OpArgs& args) { return Triangle(args, Fn::kLe); }},
      {"triu", [](const OpArgs& args) { return Triangle(args, Fn::kGe); }},
  };
}

}  // namespace lockstep::cuda
