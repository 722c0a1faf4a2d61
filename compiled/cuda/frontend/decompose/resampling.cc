#include <algorithm>
#include <cmath>

#include "compiled/cuda/frontend/decompose/composites.h"
#include "compiled/cuda/frontend/decompose/windows.h"

// Ops that read an image at other positions: interpolation, grid sampling and padding.
namespace lockstep::cuda {
namespace {

Expr Take(Expr x, int64_t dim, const std::vector<int64_t>& sources) {
  return TakeAlong(x, dim, IntLiteral(x.trace(), {static_cast<int64_t>(sources.size())}, sources));
}

struct Resize {
  int64_t input;
  int64_t output;
  double factor;  // 0 if the sizes alone decide.

  // The distance between two outputs, in inputs. Its rounding decides which inputs are read.
  template <typename Real>
  Real Step() const {
    return factor > 0 ? static_cast<Real>(1 / factor) : static_cast<Real>(input) / output;
  }
};

Expr ResizeNearest(Expr x, int64_t dim, const Resize& resize) {
  std::vector<int64_t> sources;
  for (int64_t o = 0; o < resize.output; ++o) {
    sources.push_back(std::min<int64_t>(o * resize.Step<float>(), resize.input - 1));
  }
  return Take(x, dim, sources);
}

template <typename Real>
Expr ResizeLinear(Expr x, int64_t dim, const Resize& resize, bool align_corners) {
  if (resize.output == resize.input) return x;
  constexpr Real kHalf = 0.5;
  const Real corner_step =
      static_cast<Real>(resize.input - 1) / std::max<int64_t>(1, resize.output - 1);
  std::vector<int64_t> lower, upper;
  std::vector<double> fractions;
  for (int64_t o = 0; o < resize.output; ++o) {
    const Real position = align_corners
                              ? corner_step * o
                              : std::max<Real>(0, resize.Step<Real>() * (o + kHalf) - kHalf);
    lower.push_back(std::min<int64_t>(position, resize.input - 1));
    upper.push_back(std::min(lower.back() + 1, resize.input - 1));
    fractions.push_back(std::min<Real>(1, position - lower.back()));
  }
  const Shape along = WithTail({resize.output}, 0, Shape(x.rank() - 1 - dim, 1));
  const Expr fraction =
      x.With(x.trace().Literal(prim::HostTensor::FromDoubles({x.dtype(), along}, fractions)));
  return Take(x, dim, lower) * (1 - fraction) + Take(x, dim, upper) * fraction;
}

Results Interpolate(const OpArgs& args) {
  Expr x = args.Input().Widened();
  const int spatial = x.rank() - 2;
  const auto flag = [&](const char* name) { return !args.IsNone(name) && args.Bool(name); };
  const std::vector<double> factors = args.Reals("scale_factor");
  const Shape sizes =
      factors.empty() ? PerDimension(args.trace(), args.Ints("size"), spatial) : Shape();
  for (int d = spatial - 1; d >= 0; --d) {
    const int64_t input = x.size(2 + d);
    const double factor = factors.empty() ? 0 : factors[d % factors.size()];
    const Resize resize{input, factors.empty() ? sizes[d] : static_cast<int64_t>(input * factor),
                        flag("recompute_scale_factor") ? 0 : factor};
    if (resize.output < 0) {
      args.trace().Reject(Invalid("the output size ", resize.output, " is negative"));
      break;
    }
    if (args.String("mode") == "nearest") {
      x = ResizeNearest(x, 2 + d, resize);
    } else if (x.dtype() == DType::kFloat64) {
      x = ResizeLinear<double>(x, 2 + d, resize, flag("align_corners"));
    } else {
      x = ResizeLinear<float>(x, 2 + d, resize, flag("align_corners"));
    }
  }
  return {x.To(args.Input().dtype())};
}

Expr Reflect(Expr position, double low, double high) {
  if (low == high) return position.Filled(0);
  const double span = high - low;
  const Expr distance = Where(position < low, low - position, position - low);
  const Expr extra = distance % span;
  return Where(Floor(distance / span) % 2 == 0, extra + low, high - extra);
}

// From a grid coordinate in [-1, 1] to a position among `size` pixels.
Expr PixelPosition(const OpArgs& args, Expr coordinate, double size) {
  const bool align_corners = args.Bool("align_corners");
  Expr position =
      align_corners ? (coordinate + 1) * ((size - 1) / 2) : (coordinate + 1) * (size / 2) - 0.5;
  const std::string padding = args.String("padding_mode");
  if (padding == "zeros") return position;
  const double margin = align_corners ? 0 : 0.5;
  if (padding == "reflection") position = Reflect(position, -margin, size - 1 + margin);
  // On the border itself there is no gradient, where max and min would give half.
  return Where(position <= 0, 0, Where(position >= size - 1, size - 1, position));
}

// `pixels` holds a whole number for each spatial dimension. Flat indices; -1 outside the image.
Expr PixelIndices(Expr image, const std::vector<Expr>& pixels) {
  const Shape planes = WithTail({image.size(0), image.size(1)}, 0, Shape(pixels.size(), 1));
  Expr index = Iota(image.trace(), prim::ElementCount(planes)).Reshape(planes);
  Expr inside = Full(image.trace(), DType::kBool, {}, 1);
  for (size_t d = 0; d < pixels.size(); ++d) {
    const int64_t size = image.size(2 + d);
    const Expr within = (pixels[d] >= 0) & (pixels[d] < size);
    index = index * size + Where(within, pixels[d], 0).To(DType::kInt64);
    inside = inside & within;
  }
  return Where(inside, index, -1);
}

Results GridSample(const OpArgs& args) {
  const Expr image = args.Input().Widened();
  const Expr grid = args.Tensor("grid").Widened();
  const int spatial = std::max(0, image.rank() - 2);
  const bool nearest = args.String("mode") == "nearest";
  std::vector<Expr> positions, origin;
  for (int d = 0; d < spatial; ++d) {
    // The grid lists x first, and the image has it last.
    const Expr coordinate = grid.Select(spatial + 1, spatial - 1 - d).Unsqueeze(1);
    positions.push_back(PixelPosition(args, coordinate, image.size(2 + d)));
    origin.push_back(Apply(nearest ? Fn::kRound : Fn::kFloor, positions.back()));
  }
  if (nearest) {
    // The untaken branch gives the grid a gradient of zeros, rather than none.
    const Expr always = Full(args.trace(), DType::kBool, {}, 1);
    const Expr unused = grid.Select(spatial + 1, 0).Unsqueeze(1);
    return {
        Where(always, image.Gather(PixelIndices(image, origin)), unused).To(args.Input().dtype())};
  }

  Expr sum = image.Constant(0);
  for (int corner = 0; corner < 1 << spatial; ++corner) {
    std::vector<Expr> pixels = origin;
    Expr weight = image.Constant(1);
    for (int d = 0; d < spatial; ++d) {
      const Expr fraction = positions[d] - StopGradient(origin[d]);
      const bool far = (corner >> d & 1) != 0;
      if (far) pixels[d] = pixels[d] + 1;
      weight = weight * (far ? fraction : 1 - fraction);
    }
    // A corner outside takes no part at all, or an infinite cotangent would make its zero a NaN.
    const Expr indices = PixelIndices(image, pixels);
    sum = sum + image.Gather(indices) * Where(indices >= 0, weight, 0);
  }
  return {sum.To(args.Input().dtype())};
}

Expr PadFromInside(Expr x, int64_t dim, int64_t before, int64_t after, const std::string& mode) {
  const int64_t size = x.size(dim);
  // Circular padding wraps around what is left after cropping.
  const int64_t first = std::max<int64_t>(0, -before);
  const int64_t kept = std::max<int64_t>(1, size - first + std::min<int64_t>(0, after));
  std::vector<int64_t> sources;
  for (int64_t i = -before; i < size + after; ++i) {
    if (mode == "reflect") {
      sources.push_back(i < size ? std::abs(i) : 2 * (size - 1) - i);
    } else if (mode == "replicate") {
      sources.push_back(std::max<int64_t>(0, std::min(i, size - 1)));
    } else {
      sources.push_back(first + ((i - first) % kept + kept) % kept);
    }
  }
  return Take(x, dim, sources);
}

Results Pad(const OpArgs& args) {
  Expr x = args.Input();
  const std::vector<int64_t> amounts = args.Ints("pad");
  Dims before(x.rank()), after(x.rank());
  for (int i = 0; i < x.rank() && 2 * i + 1 < amounts.size(); ++i) {
    before[x.rank() - 1 - i] = amounts[2 * i];
    after[x.rank() - 1 - i] = amounts[2 * i + 1];
  }
  const std::string mode = args.String("mode");
  if (mode == "constant") {
    const Expr fill = args.IsNone("value") ? x.Constant(0) : args.As("value", x.dtype());
    return {x.With(x.trace().Pad(x.id(), fill.id(), before, after))};
  }
  for (int d = 0; d < x.rank(); ++d) {
    if (before[d] != 0 || after[d] != 0) x = PadFromInside(x, d, before[d], after[d], mode);
  }
  return {x};
}

Results PixelShuffle(const OpArgs& args) {
  const Expr x = args.Input();
  const int64_t r = std::max<int64_t>(1, args.Int("upscale_factor"));
  const int64_t channels = x.size(x.rank() - 3) / (r * r);
  const int64_t height = x.size(x.rank() - 2);
  const int64_t width = x.size(x.rank() - 1);
  const int64_t images = prim::ElementCount(WithTail(x.shape(), 3, {channels}));
  return {x.Reshape({images, r, r, height, width})
              .Transpose({0, 3, 1, 4, 2})
              .Reshape(WithTail(x.shape(), 3, {channels, height * r, width * r}))};
}

}  // namespace

Decompositions ResamplingDecompositions() {
  return {
      {"interpolate", Interpolate},
      {"grid_sample", GridSample},
      {"pad", Pad},
      {"pixel_shuffle", PixelShuffle},
  };
}

}  // namespace lockstep::cuda
