#include "compiled/cuda/frontend/decompose/windows.h"

// Convolutions are matrix products with the unfolded input.
namespace lockstep::cuda {
namespace {

Expr SwapLastTwo(Expr x) { return x.MoveDim(x.rank() - 1, x.rank() - 2); }

// What a convolution and its transpose both read.
struct Operands {
  Operands(const OpArgs& args, int spatial)
      : batched(args.Input().rank() == spatial + 2),
        x(batched ? args.Input().Widened() : args.Input().Widened().Unsqueeze(0)),
        weight(args.Tensor("weight").Widened()),
        groups(args.Int("groups")) {
    Shape kernel;
    for (int d = 0; d < spatial; ++d) kernel.push_back(weight.size(2 + d));
    taps = prim::ElementCount(kernel);
    slides = ReadSlides(args, kernel, /*dilated=*/true);
    if (groups < 1) {
      args.trace().Reject(Invalid("groups must be positive"));
      groups = 1;
    }
  }

  // [groups, channels of a group, the other side's channels of a group times taps]
  Expr GroupedWeight() const {
    return weight.Reshape({groups, weight.size(0) / groups, weight.size(1) * taps});
  }

  bool batched;
  Expr x;
  Expr weight;
  int64_t groups;
  int64_t taps;
  std::vector<Slide> slides;
};

Results AddBias(const OpArgs& args, const Operands& operands, Expr y) {
  if (const std::optional<Expr> bias = args.OptionalTensor("bias")) {
    y = y + bias->To(y.dtype()).Reshape(WithTail({y.size(1)}, 0, Shape(operands.slides.size(), 1)));
  }
  return {(operands.batched ? y : y.Squeeze(0)).To(args.Input().dtype())};
}

Results Convolution(const OpArgs& args, int spatial) {
  const Operands o(args, spatial);
  const Axes axes = SlideOver(o.x.shape(), o.slides, /*ceil_mode=*/false);
  const Expr windows = SwapLastTwo(Unfold(o.x, axes, 0));
  const Expr columns =
      windows.Reshape({o.x.size(0), o.groups, o.weight.size(1) * o.taps, windows.size(3)});
  const Shape shape = WithTail({o.x.size(0), o.weight.size(0)}, 0, OutputSizes(axes));
  return AddBias(args, o, Matmul(o.GroupedWeight(), columns).Reshape(shape));
}

Results TransposedConvolution(const OpArgs& args, int spatial) {
  const Operands o(args, spatial);
  const Shape extra = PerDimension(args.trace(), args.Ints("output_padding"), spatial);
  // These are the axes of the convolution that goes from our output to our input.
  Axes axes;
  for (int d = 0; d < spatial; ++d) {
    const Slide& slide = o.slides[d];
    const int64_t size = o.x.size(2 + d);
    axes.push_back(
        slide.Along((size - 1) * slide.stride - 2 * slide.padding + slide.span() + extra[d], size));
  }
  const int64_t batch = o.x.size(0);
  const int64_t positions = prim::ElementCount(OutputSizes(axes));
  const Expr columns = Matmul(SwapLastTwo(o.GroupedWeight()),
                              o.x.Reshape({batch, o.groups, o.x.size(1) / o.groups, positions}));
  const Expr windows = columns.Reshape({batch, o.groups * o.weight.size(1), o.taps, positions});
  return AddBias(args, o, Fold(SwapLastTwo(windows), axes));
}

std::vector<Slide> ImageSlides(const OpArgs& args) {
  return ReadSlides(args, PerDimension(args.trace(), args.Ints("kernel_size"), 2),
                    /*dilated=*/true);
}

Results ImageToColumns(const OpArgs& args) {
  const Expr x = args.Input();
  // Widened so that overlapping windows add up their gradients in fp32.
  const Expr windows =
      SwapLastTwo(Unfold(x.Widened(), SlideOver(x.shape(), ImageSlides(args), false), 0));
  const int last = windows.rank() - 1;
  const Shape tail = {windows.size(last - 2) * windows.size(last - 1), windows.size(last)};
  return {windows.Reshape(WithTail(windows.shape(), 3, tail)).To(x.dtype())};
}

Results ColumnsToImage(const OpArgs& args) {
  const Expr x = args.Input();
  const std::vector<Slide> slides = ImageSlides(args);
  const Axes axes =
      SlideOver(PerDimension(args.trace(), args.Ints("output_size"), 2), slides, false);
  const int64_t taps = slides[0].kernel * slides[1].kernel;
  const Shape tail = {x.size(x.rank() - 2) / taps, taps, x.size(x.rank() - 1)};
  return {Fold(SwapLastTwo(x.Reshape(WithTail(x.shape(), 2, tail))), axes)};
}

}  // namespace

Decompositions ConvolutionDecompositions() {
  return {
      {"conv1d", [](const OpArgs& args) { return Convolution(args, 1); }},
      {"conv2d", [](const OpArgs& args) { return Convolution(args, 2); }},
      {"conv3d", [](const OpArgs& args) { return Convolution(args, 3); }},
      {"conv_transpose1d", [](const OpArgs& args) { return TransposedConvolution(args, 1); }},
      {"conv_transpose2d", [](const OpArgs& args) { return TransposedConvolution(args, 2); }},
      {"conv_transpose3d", [](const OpArgs& args) { return TransposedConvolution(args, 3); }},
      {"im2col", ImageToColumns},
      {"col2im", ColumnsToImage},
  };
}

}  // namespace lockstep::cuda
