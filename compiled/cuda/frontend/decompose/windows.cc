#include "compiled/cuda/frontend/decompose/windows.h"

#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/decompose/composites.h"

namespace lockstep::cuda {
namespace {

Shape InputSizes(const Axes& axes) {
  Shape sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.input);
  return sizes;
}

}  // namespace

int64_t Slide::OutputSize(int64_t input, bool ceil_mode) const {
  const int64_t room = input + 2 * padding - span() + (ceil_mode ? stride - 1 : 0);
  if (room < 0) return 0;
  const int64_t last = room / stride;
  // A window may run past the padding, but must not start in it.
  return ceil_mode && last * stride >= input + padding ? last : last + 1;
}

Axis Slide::Along(int64_t input, int64_t output) const {
  Axis axis{input, output, kernel};
  for (int64_t o = 0; o < output; ++o) {
    for (int64_t k = 0; k < kernel; ++k) {
      const int64_t i = o * stride - padding + k * dilation;
      axis.coordinates.push_back(i >= 0 && i < input ? i : Axis::kOutside);
    }
  }
  return axis;
}

std::vector<int64_t> PerDimension(Trace& trace, std::vector<int64_t> values, int spatial) {
  if (values.size() != 1 && values.size() != spatial) {
    trace.Reject(Invalid("expected 1 or ", spatial, " sizes, not ", values.size()));
    values = {1};
  }
  values.resize(spatial, int64_t{values[0]});
  return values;
}

std::vector<Slide> ReadSlides(const OpArgs& args, const Shape& kernel, bool dilated) {
  const auto read = [&](const char* name) {
    return PerDimension(args.trace(), args.Ints(name), kernel.size());
  };
  const Shape stride = args.Ints("stride").empty() ? kernel : read("stride");
  const Shape padding = read("padding");
  const Shape dilation = dilated ? read("dilation") : Shape(kernel.size(), 1);
  std::vector<Slide> slides(kernel.size());
  for (size_t d = 0; d < kernel.size(); ++d) {
    if (std::min({kernel[d], stride[d], dilation[d]}) > 0) {
      slides[d] = {kernel[d], stride[d], padding[d], dilation[d]};
    } else {
      args.trace().Reject(Invalid("kernel sizes, strides and dilations must be positive"));
    }
  }
  return slides;
}

Axes SlideOver(const Shape& shape, const std::vector<Slide>& slides, bool ceil_mode) {
  Axes axes;
  for (size_t d = 0; d < slides.size() && slides.size() <= shape.size(); ++d) {
    const int64_t input = shape[shape.size() - slides.size() + d];
    axes.push_back(slides[d].Along(input, slides[d].OutputSize(input, ceil_mode)));
  }
  return axes;
}

Shape WithTail(Shape shape, size_t dropped, const Shape& tail) {
  shape.resize(shape.size() - std::min(dropped, shape.size()));
  shape.insert(shape.end(), tail.begin(), tail.end());
  return shape;
}

Shape OutputSizes(const Axes& axes) {
  Shape sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.output);
  return sizes;
}

Expr WindowIndices(Trace& trace, const Axes& axes) {
  // The axes so far, taken as one.
  Axis joined{1, 1, 1, {0}};
  for (const Axis& axis : axes) {
    Axis next{joined.input * axis.input, joined.output * axis.output, joined.taps * axis.taps};
    for (int64_t window = 0; window < next.output; ++window) {
      for (int64_t tap = 0; tap < next.taps; ++tap) {
        const int64_t outer =
            joined.coordinates[window / axis.output * joined.taps + tap / axis.taps];
        const int64_t inner = axis.coordinates[window % axis.output * axis.taps + tap % axis.taps];
        const bool outside = outer == Axis::kOutside || inner == Axis::kOutside;
        next.coordinates.push_back(outside ? Axis::kOutside : outer * axis.input + inner);
      }
    }
    joined = std::move(next);
  }
  std::replace(joined.coordinates.begin(), joined.coordinates.end(), Axis::kOutside, joined.input);
  return IntLiteral(trace, {joined.output, joined.taps}, joined.coordinates);
}

Expr Unfold(Expr x, const Axes& axes, double fill) {
  const int64_t plane = prim::ElementCount(InputSizes(axes));
  const Expr flat = x.Reshape(WithTail(x.shape(), axes.size(), {plane}));
  const int last = flat.rank() - 1;
  const Expr outside = Full(x.trace(), x.dtype(), WithTail(flat.shape(), 1, {1}), fill);
  return TakeAlong(Concat({flat, outside}, last), last, WindowIndices(x.trace(), axes));
}

Expr Fold(Expr windows, const Axes& axes) {
  Trace& trace = windows.trace();
  const int64_t plane = prim::ElementCount(InputSizes(axes));
  const Shape leading = WithTail(windows.shape(), 2, {});
  const int64_t rows = prim::ElementCount(leading);
  const Expr row_starts = (Iota(trace, rows) * (plane + 1)).Reshape(WithTail(leading, 0, {1, 1}));
  const Expr sums = Full(trace, windows.dtype(), {rows, plane + 1}, 0)
                        .Scatter(Combiner::kAdd, row_starts + WindowIndices(trace, axes), windows);
  return sums.Slice(1, 0, plane).Reshape(WithTail(leading, 0, InputSizes(axes)));
}

}  // namespace lockstep::cuda
