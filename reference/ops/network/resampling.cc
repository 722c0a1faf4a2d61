#include <algorithm>
#include <utility>

#include "reference/numeric/forms.h"
#include "reference/numeric/functions.h"
#include "reference/numeric/interpolation.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/network/windows.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

constexpr double kLargestCoordinate = 0x1p22;

struct Axis {
  int64_t from;
  int64_t to;
  double step;  // Between the sources of neighbouring results.
};

absl::StatusOr<Axis> ReadAxis(const OpCall& call, const Shape& plane, int dim) {
  const bool by_size = call.Has("size");
  const Values& items = call.Arg(by_size ? "size" : "scale_factor").items;
  if (items.size() != 1 && items.size() != plane.size()) {
    return Invalid("it needs a size or a scale factor for each of ", plane.size(), " dimensions");
  }
  const double number = items[items.size() == 1 ? 0 : dim].number.value;
  const auto from = static_cast<double>(plane[dim]);
  const double to = by_size ? number : std::floor(from * number);
  if (!(to >= 1 && to <= kLargestCoordinate)) return Invalid("a result cannot have size ", to);
  const bool sizes_decide =
      by_size || call.Bool("recompute_scale_factor") || call.Bool("align_corners");
  // Some kernels take a short cut for these sizes, and some do not.
  if (!sizes_decide && (to == from || to == 2 * from) && from * number != to) {
    return Invalid("PyTorch's kernels disagree on whether the sizes or the factor give the scale");
  }
  return Axis{plane[dim], static_cast<int64_t>(to), sizes_decide ? from / to : 1 / number};
}

// Kernels find the source in single or in double precision.
Taps NearestTaps(const Axis& axis, int64_t i, DType dtype) {
  const auto single = static_cast<int64_t>(static_cast<float>(i) * static_cast<float>(axis.step));
  const double product = static_cast<double>(i) * axis.step;
  const auto [first, last] = std::minmax(
      {single, static_cast<int64_t>(product), static_cast<int64_t>(static_cast<float>(product))});
  return OneOf(std::min(first, axis.from - 1), std::min(last, axis.from - 1), dtype);
}

Taps ResizingTaps(const Axis& axis, int64_t i, bool align_corners, DType dtype) {
  const auto at = static_cast<double>(i);
  const double corner_step = axis.to > 1 ? (axis.from - 1.0) / (axis.to - 1.0) : 0;
  const double source =
      align_corners ? at * corner_step : std::max((at + 0.5) * axis.step - 0.5, 0.0);
  const DType wide = OpMath(dtype);
  Taps taps = LinearTaps(Widened(Exact(source, wide), 4 * FormatOf(wide).roundoff * (source + 1)));
  // Kernels may store a weight in the tensor's dtype, and round after each dimension.
  for (Tap& tap : taps) tap.weight = Loosened(Cast(tap.weight, dtype), 1);
  return Clamped(std::move(taps), axis.from);
}

absl::Status CheckInterpolation(const OpCall& call) {
  const int rank = call.self().rank();
  const std::string& mode = call.String("mode");
  if (mode == "nearest" ? rank < 3 || rank > 5 : rank != (mode == "linear" ? 3 : 4)) {
    return Invalid("mode ", mode, " does not take an input of rank ", rank);
  }
  if (mode == "nearest" && call.Has("align_corners")) {
    return Invalid("mode nearest takes no `align_corners`");
  }
  if (call.Has("size") == call.Has("scale_factor")) {
    return Invalid("it needs either `size` or `scale_factor`");
  }
  if (call.Has("size") && call.Bool("recompute_scale_factor")) {
    return Invalid("`recompute_scale_factor` needs a scale factor");
  }
  return absl::OkStatus();
}

absl::Status Interpolate(OpCall& call) {
  RETURN_IF_ERROR(CheckInterpolation(call));
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), call.self().rank() - 2));
  const DType dtype = input.array.dtype;
  Shape plane;
  std::vector<Taps> sources = {OneOf(0, 0, dtype)};
  for (int dim = 0; dim < input.plane.size(); ++dim) {
    ASSIGN_OR_RETURN(const Axis axis, ReadAxis(call, input.plane, dim));
    plane.push_back(axis.to);
    RETURN_IF_ERROR(ChargeProduct(call, {input.batch + 1, input.channels, ElementCount(plane), 4}));
    std::vector<Taps> along;
    for (int64_t i = 0; i < axis.to; ++i) {
      along.push_back(call.String("mode") == "nearest"
                          ? NearestTaps(axis, i, dtype)
                          : ResizingTaps(axis, i, call.Bool("align_corners"), dtype));
    }
    for (const Taps& outer : std::exchange(sources, {})) {
      for (const Taps& inner : along) sources.push_back(OuterProduct(outer, inner, axis.from));
    }
  }
  Array result{dtype, input.ResultSizes(input.channels, plane)};
  for (int64_t i = 0; i < input.batch * input.channels; ++i) {
    for (const Taps& taps : sources)
      result.elements.push_back(Blend(input.Plane(0, i), taps, dtype));
  }
  return call.Return(std::move(result));
}

// Folds `x` into [low, low + span], as between two mirrors.
Element Reflected(const Element& x, double low, double span) {
  if (span == 0) return Exact(0, x.dtype);
  const double nearest_period = 2 * span * std::nearbyint((x.value - low) / (2 * span));
  return low + span - Abs(span - Abs(x - (low + nearest_period)));
}

// Where a grid value, for which -1 and 1 are the edges, lies among `size` elements.
Element GridCoordinate(const OpCall& call, const Element& grid, int64_t size) {
  const bool align_corners = call.Bool("align_corners");
  const auto last = static_cast<double>(size - 1);
  const double span = align_corners ? last : last + 1;
  const double low = align_corners ? 0 : -0.5;
  Element x = Widened((grid + 1) * (span / 2) + low,
                      2 * FormatOf(grid.dtype).roundoff * (grid.magnitude() + 1) * (span + 1));
  const std::string& padding = call.String("padding_mode");
  if (padding == "zeros" || !x.finite()) return x;
  if (padding == "reflection") x = Reflected(x, low, span);
  return Minimum(Maximum(x, Exact(0, x.dtype)), Exact(last, x.dtype));
}

// None if the point could be anywhere. The grid lists the innermost dimension first.
std::optional<Taps> GridTaps(const OpCall& call, ElementSpan point, const Shape& plane) {
  const DType dtype = point.front().dtype;
  Taps taps = OneOf(0, 0, dtype);
  for (size_t dim = 0; dim < plane.size(); ++dim) {
    const Element& grid = point[plane.size() - 1 - dim];
    const Element x = GridCoordinate(call, grid, plane[dim]);
    if (!(grid.magnitude() * plane[dim] < kLargestCoordinate) || x.radius > 1) return std::nullopt;
    Taps along = call.String("mode") == "nearest"
                     ? OneOf(std::llrint(x.low()), std::llrint(x.high()), dtype)
                     : LinearTaps(x);
    std::erase_if(along,
                  [&](const Tap& tap) { return tap.position < 0 || tap.position >= plane[dim]; });
    taps = OuterProduct(taps, along, plane[dim]);
  }
  return taps;
}

absl::Status GridSample(OpCall& call) {
  const Array grid = call.Read("grid");
  const int rank = call.self().rank() - 2;
  if ((rank != 2 && rank != 3) || grid.rank() != rank + 2 || grid.sizes.back() != rank ||
      grid.sizes[0] != call.self().sizes()[0] || grid.dtype != call.self().dtype) {
    return Invalid("a ", DTypeName(grid.dtype), " grid of shape ", ShapeText(grid.sizes),
                   " does not fit the input");
  }
  RETURN_IF_ERROR(CheckFirstOrderReverse(call));
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), rank));
  RETURN_IF_ERROR(ChargeProduct(call, {grid.count(), input.channels + 8, 4}));
  const Shape plane(grid.sizes.begin() + 1, grid.sizes.end() - 1);
  const int64_t area = ElementCount(plane);
  ASSIGN_OR_RETURN(Array result,
                   Filled(input.ResultSizes(input.channels, plane), Exact(0, grid.dtype)));
  std::optional<Element> any_input;
  for (int64_t i = 0; i < input.batch * area; ++i) {
    const ElementSpan point = ElementSpan(grid.elements).subspan(i * rank, rank);
    const std::optional<Taps> taps = GridTaps(call, point, input.plane);
    if (!taps && !any_input) any_input = Undecided(grid.dtype, input.array.elements);
    for (int64_t c = 0; c < input.channels; ++c) {
      Element& y = result.elements[(i / area * input.channels + c) * area + i % area];
      y = taps ? Blend(input.Plane(i / area, c), *taps, grid.dtype)
               : *any_input + Undecided(grid.dtype, point);
      // Outside the image the kernel still multiplies the cotangent, by zero.
      if (taps && taps->empty()) y = WithWeights(y, point, Elements(rank, Exact(0, grid.dtype)));
    }
  }
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {
    {"interpolate", Interpolate, Backward::kSavesNothing},
    {"grid_sample", GridSample, Backward::kSavesInputs, Strides::kContiguous},
};

}  // namespace

OpTable ResamplingOps() { return kOps; }

}  // namespace lockstep::reference
