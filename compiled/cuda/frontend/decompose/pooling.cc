#include <algorithm>
#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/windows.h"

namespace lockstep::cuda {
namespace {

std::vector<Slide> PoolSlides(const OpArgs& args, int spatial, bool dilated) {
  return ReadSlides(args, PerDimension(args.trace(), args.Ints("kernel_size"), spatial), dilated);
}

// From [..., windows] to [..., spatial...].
Expr Unflatten(Expr pooled, const Axes& axes) {
  return pooled.Reshape(WithTail(pooled.shape(), 1, OutputSizes(axes)));
}

Expr WindowSums(Expr x, const Axes& axes) {
  const Expr windows = Unfold(x.Widened(), axes, 0);
  return Unflatten(windows.Sum({windows.rank() - 1}, false), axes);
}

// How many elements each window has, from its length `count(d, output)` along each dimension.
template <typename Count>
Expr WindowSizes(Trace& trace, const Axes& axes, Count count) {
  Expr sizes = Full(trace, DType::kInt64, {}, 1);
  for (size_t d = 0; d < axes.size(); ++d) {
    std::vector<int64_t> counts;
    for (int64_t o = 0; o < axes[d].output; ++o) counts.push_back(count(d, o));
    sizes = sizes.Unsqueeze(d) * IntLiteral(trace, {axes[d].output}, counts);
  }
  return sizes;
}

int64_t TapsInside(const Axis& axis, int64_t output) {
  const auto first = axis.coordinates.begin() + output * axis.taps;
  return axis.taps - std::count(first, first + axis.taps, Axis::kOutside);
}

Results AveragePool(const OpArgs& args, int spatial) {
  const Expr x = args.Input();
  const std::vector<Slide> slides = PoolSlides(args, spatial, /*dilated=*/false);
  const Axes axes = SlideOver(x.shape(), slides, args.Bool("ceil_mode"));
  const Expr sums = WindowSums(x, axes);
  if (spatial > 1 && !args.IsNone("divisor_override")) {
    return {(sums / args.Int("divisor_override")).To(x.dtype())};
  }
  const bool count_padding = args.Bool("count_include_pad");
  const Expr sizes = WindowSizes(args.trace(), axes, [&](size_t d, int64_t o) {
    if (!count_padding) return TapsInside(axes[d], o);
    return std::min(slides[d].kernel, axes[d].input + 2 * slides[d].padding - o * slides[d].stride);
  });
  return {(sums / sizes.To(sums.dtype())).To(x.dtype())};
}

Axis AdaptiveAxis(int64_t input, int64_t output) {
  const auto begin = [&](int64_t o) { return o * input / output; };
  const auto end = [&](int64_t o) { return ((o + 1) * input + output - 1) / output; };
  Axis axis{input, output};
  for (int64_t o = 0; o < output; ++o) axis.taps = std::max(axis.taps, end(o) - begin(o));
  for (int64_t o = 0; o < output; ++o) {
    for (int64_t i = begin(o); i < begin(o) + axis.taps; ++i) {
      axis.coordinates.push_back(i < end(o) ? i : Axis::kOutside);
    }
  }
  return axis;
}

Results AdaptiveAveragePool(const OpArgs& args, int spatial) {
  const Expr x = args.Input();
  const Shape output = PerDimension(args.trace(), args.Ints("output_size"), spatial);
  Axes axes;
  for (int d = 0; d < spatial; ++d)
    axes.push_back(AdaptiveAxis(x.size(x.rank() - spatial + d), output[d]));
  const Expr sums = WindowSums(x, axes);
  const Expr sizes =
      WindowSizes(args.trace(), axes, [&](size_t d, int64_t o) { return TapsInside(axes[d], o); });
  return {(sums / sizes.To(sums.dtype())).To(x.dtype())};
}

// Padding must not win a tie with -inf, so its taps repeat the nearest one that is inside.
void RepeatEdges(Axis& axis) {
  for (int64_t o = 0; o < axis.output; ++o) {
    int64_t* taps = &axis.coordinates[o * axis.taps];
    for (int64_t k = 1; k < axis.taps; ++k) {
      if (taps[k] == Axis::kOutside) taps[k] = taps[k - 1];
    }
    for (int64_t k = axis.taps - 2; k >= 0; --k) {
      if (taps[k] == Axis::kOutside) taps[k] = taps[k + 1];
    }
  }
}

// The whole gradient goes to one element: the last NaN, or else the first maximum.
Results MaxPoolWithIndices(const OpArgs& args, int spatial) {
  const Expr x = args.Input();
  Axes axes =
      SlideOver(x.shape(), PoolSlides(args, spatial, /*dilated=*/true), args.Bool("ceil_mode"));
  for (Axis& axis : axes) RepeatEdges(axis);
  const Expr windows = Unfold(x.Widened(), axes, -INFINITY);
  const int last = windows.rank() - 1;
  const Expr last_nan =
      Where(IsNan(windows), windows.Positions(last), -1).Reduce(Combiner::kMax, {last}, true);
  const Expr first_maximum = ArgExtreme(Combiner::kMax, windows, last);
  const Expr tap = Where(last_nan >= 0, last_nan, first_maximum);
  const auto chosen = [&](Expr of) {
    return Unflatten(of.GatherAlong(last, tap).Squeeze(last), axes);
  };
  return {chosen(windows).To(x.dtype()),
          chosen(WindowIndices(args.trace(), axes).BroadcastTo(windows.shape()))};
}

Results MaxPool(const OpArgs& args, int spatial) { return {MaxPoolWithIndices(args, spatial)[0]}; }

}  // namespace

Decompositions PoolingDecompositions() {
  return {
      {"avg_pool1d", [](const OpArgs& args) { return AveragePool(args, 1); }},
      {"avg_pool2d", [](const OpArgs& args) { return AveragePool(args, 2); }},
      {"avg_pool3d", [](const OpArgs& args) { return AveragePool(args, 3); }},
      {"adaptive_avg_pool1d", [](const OpArgs& args) { return AdaptiveAveragePool(args, 1); }},
      {"adaptive_avg_pool2d", [](const OpArgs& args) { return AdaptiveAveragePool(args, 2); }},
      {"adaptive_avg_pool3d", [](const OpArgs& args) { return AdaptiveAveragePool(args, 3); }},
      {"max_pool1d", [](const OpArgs& args) { return MaxPool(args, 1); }},
      {"max_pool2d", [](const OpArgs& args) { return MaxPool(args, 2); }},
      {"max_pool3d", [](const OpArgs& args) { return MaxPool(args, 3); }},
      {"max_pool2d_with_indices", [](const OpArgs& args) { return MaxPoolWithIndices(args, 2); }},
      {"max_pool3d_with_indices", [](const OpArgs& args) { return MaxPoolWithIndices(args, 3); }},
  };
}

}  // namespace lockstep::cuda
