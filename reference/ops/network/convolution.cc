#include <algorithm>
#include <utility>

#include "reference/numeric/accumulator.h"
#include "reference/numeric/forms.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/network/windows.h"
#include "reference/ops/tables.h"

// Convolutions take the steps of im2col and a matrix product for each batch entry, which is the
// usual algorithm that rounds most often.
namespace lockstep::reference {
namespace {

struct Convolution {
  Images input;
  Array weight;
  Elements bias;
  Sliding sliding;
  int64_t groups;
  int64_t channels;  // Of the result.

  DType dtype() const { return weight.dtype; }
  int64_t inputs_per_group() const { return input.channels / groups; }
  int64_t outputs_per_group() const { return channels / groups; }
};

absl::StatusOr<Convolution> ReadConvolution(const OpCall& call, int rank, bool transposed) {
  ASSIGN_OR_RETURN(Images input, Images::Of(call.Read("input"), rank));
  Array weight = call.Read("weight");
  for (const Tensor* tensor : call.tensors()) {
    if (tensor->dtype != input.array.dtype) return Invalid("its tensors differ in dtype");
  }
  if (weight.rank() != rank + 2 || weight.count() == 0) {
    return Invalid("the weight must have rank ", rank + 2, " and not be empty");
  }
  const int64_t groups = call.Int("groups");
  if (groups < 1 || weight.sizes[0] % groups != 0 ||
      input.channels != (transposed ? weight.sizes[0] : weight.sizes[1] * groups)) {
    return Invalid("a weight of shape ", ShapeText(weight.sizes), " does not fit ", input.channels,
                   " channels in ", groups, " groups");
  }
  const int64_t channels = transposed ? weight.sizes[1] * groups : weight.sizes[0];
  Elements bias(channels, Exact(0, weight.dtype));
  if (call.Has("bias")) {
    if (call.TensorArg("bias").sizes() != Shape{channels}) {
      return Invalid("the bias must have shape [", channels, "]");
    }
    bias = call.Read("bias").elements;
  }
  ASSIGN_OR_RETURN(Sliding sliding,
                   Sliding::Read(call, Shape(weight.sizes.begin() + 2, weight.sizes.end())));
  return Convolution{std::move(input), std::move(weight), std::move(bias), std::move(sliding),
                     groups,           channels};
}

// Algorithms differ in which zeros they multiply a weight with, so one that is not finite may
// reach any result and any gradient.
absl::Status ReturnConvolved(OpCall& call, const Convolution& conv, Array result) {
  if (AllFinite(conv.weight.elements)) return call.Return(std::move(result));
  const Element anything = Undecided(conv.dtype(), conv.input.array.elements);
  for (Element& y : result.elements) y = y + anything;
  return call.Return(std::move(result));
}

// The bias is added to the rounded sum, or is one more term of it.
Element DotWithBias(ElementSpan a, ElementSpan b, const Element& bias) {
  const Element sum = Dot(a, b, bias.dtype);
  if (bias.is(0) && bias.node == nullptr) return sum;
  Accumulator at_once(OpMath(bias.dtype));
  at_once.Add(bias);
  for (size_t i = 0; i < a.size(); ++i) at_once.AddProduct(a[i], b[i]);
  return Covering(sum + bias, at_once.Total(bias.dtype));
}

// For each window, what lies under it in all channels of a group.
std::vector<Elements> Patches(const Convolution& conv, const Windows& windows, int64_t entry,
                              int64_t group) {
  std::vector<Elements> patches;
  for (const Shape& positions : windows.positions) {
    Elements& patch = patches.emplace_back();
    for (int64_t c = 0; c < conv.inputs_per_group(); ++c) {
      const ElementSpan plane = conv.input.Plane(entry, group * conv.inputs_per_group() + c);
      const Elements part = Shared(ZeroPadded(plane, positions, conv.dtype()));
      patch.insert(patch.end(), part.begin(), part.end());
    }
  }
  return patches;
}

absl::Status Convolve(OpCall& call, int rank) {
  ASSIGN_OR_RETURN(const Convolution conv, ReadConvolution(call, rank, false));
  ASSIGN_OR_RETURN(const Windows windows, SlidingWindows(call, conv.input.plane, conv.sliding));
  RETURN_IF_ERROR(
      ChargeProduct(call, {conv.input.batch, conv.weight.count(), ElementCount(windows.sizes)}));
  Array result{conv.dtype(), conv.input.ResultSizes(conv.channels, windows.sizes)};
  const int64_t filter_size = conv.weight.count() / conv.channels;
  for (int64_t entry = 0; entry < conv.input.batch; ++entry) {
    const Elements weight = Shared(conv.weight.elements);
    const Elements bias = Shared(conv.bias);
    for (int64_t group = 0; group < conv.groups; ++group) {
      const std::vector<Elements> patches = Patches(conv, windows, entry, group);
      for (int64_t i = 0; i < conv.outputs_per_group(); ++i) {
        const int64_t channel = group * conv.outputs_per_group() + i;
        const ElementSpan filter = ElementSpan(weight).subspan(channel * filter_size, filter_size);
        for (const Elements& patch : patches) {
          result.elements.push_back(DotWithBias(patch, filter, bias[channel]));
        }
        RETURN_IF_ERROR(call.machine().Charge(0));
      }
    }
  }
  return ReturnConvolved(call, conv, std::move(result));
}

absl::StatusOr<Shape> TransposedPlane(const OpCall& call, const Convolution& conv) {
  const Sliding& sliding = conv.sliding;
  ASSIGN_OR_RETURN(Shape plane, PerDimension(call, "output_padding", sliding.kernel.size(), 0));
  for (int dim = 0; dim < plane.size(); ++dim) {
    if (plane[dim] >= std::max(sliding.stride[dim], sliding.dilation[dim])) {
      return Invalid("`output_padding` must be below the stride or the dilation");
    }
    plane[dim] += (conv.input.plane[dim] - 1) * sliding.stride[dim] - 2 * sliding.padding[dim] +
                  sliding.Extent(dim);
    if (plane[dim] < 1) return Invalid("the padding leaves no result");
  }
  return plane;
}

// One channel of a transposed convolution. `pixels` has the input channels at each position, and
// `filter` the weights for them at each kernel element.
Elements SpreadOverPlane(const std::vector<Elements>& pixels, const std::vector<Elements>& filter,
                         const std::vector<Shape>& positions, int64_t area, const Element& bias) {
  const DType dtype = bias.dtype;
  std::vector<Elements> terms(area, {bias});
  std::vector<Accumulator> at_once(area, Accumulator(OpMath(dtype)));
  for (size_t i = 0; i < pixels.size(); ++i) {
    for (size_t k = 0; k < filter.size(); ++k) {
      // Recorded even where it is cropped: its zero cotangent still meets the factors.
      const Element term = Dot(pixels[i], filter[k], dtype);
      const int64_t at = positions[i][k];
      if (at < 0) continue;
      terms[at].push_back(term);
      for (size_t c = 0; c < filter[k].size(); ++c)
        at_once[at].AddProduct(pixels[i][c], filter[k][c]);
    }
  }
  Elements plane;
  for (int64_t at = 0; at < area; ++at) {
    at_once[at].Add(bias);
    plane.push_back(Covering(NarrowSum(terms[at], dtype), at_once[at].Total(dtype)));
  }
  return plane;
}

// The [channels, length] block of `elements` that starts at `first`, transposed.
std::vector<Elements> ChannelsLast(const Elements& elements, int64_t first, int64_t channels,
                                   int64_t channel_stride, int64_t length) {
  std::vector<Elements> lanes(length);
  for (int64_t i = 0; i < length; ++i) {
    for (int64_t c = 0; c < channels; ++c)
      lanes[i].push_back(elements[first + c * channel_stride + i]);
  }
  return lanes;
}

absl::Status ConvolveTransposed(OpCall& call, int rank) {
  ASSIGN_OR_RETURN(const Convolution conv, ReadConvolution(call, rank, true));
  ASSIGN_OR_RETURN(const Shape plane, TransposedPlane(call, conv));
  Array result{conv.dtype(), conv.input.ResultSizes(conv.channels, plane)};
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  // The output padding may make room for windows that no input belongs to.
  ASSIGN_OR_RETURN(const Windows windows, SlidingWindows(call, plane, conv.sliding));
  std::vector<Shape> positions;
  for (const int64_t i : Layout{conv.input.plane, ContiguousStrides(windows.sizes)}.Positions()) {
    positions.push_back(windows.positions[i]);
  }
  const int64_t area = std::ssize(positions);
  RETURN_IF_ERROR(ChargeProduct(call, {conv.input.batch, conv.weight.count(), area}));

  const int64_t inputs = conv.inputs_per_group();
  const int64_t outputs = conv.outputs_per_group();
  const int64_t kernel = ElementCount(conv.sliding.kernel);
  const Elements input = Shared(conv.input.array.elements);
  for (int64_t entry = 0; entry < conv.input.batch; ++entry) {
    const Elements weight = Shared(conv.weight.elements);
    const Elements bias = Shared(conv.bias);
    for (int64_t channel = 0; channel < conv.channels; ++channel) {
      const int64_t first_input = channel / outputs * inputs;
      const Elements spread =
          SpreadOverPlane(ChannelsLast(input, (entry * conv.input.channels + first_input) * area,
                                       inputs, area, area),
                          ChannelsLast(weight, (first_input * outputs + channel % outputs) * kernel,
                                       inputs, outputs * kernel, kernel),
                          positions, ElementCount(plane), bias[channel]);
      result.elements.insert(result.elements.end(), spread.begin(), spread.end());
      RETURN_IF_ERROR(call.machine().Charge(0));
    }
  }
  return ReturnConvolved(call, conv, std::move(result));
}

absl::StatusOr<Windows> ColumnWindows(const OpCall& call, const Shape& plane) {
  ASSIGN_OR_RETURN(const Shape kernel, PerDimension(call, "kernel_size", 2, 1));
  ASSIGN_OR_RETURN(const Sliding sliding, Sliding::Read(call, kernel));
  return SlidingWindows(call, plane, sliding);
}

absl::Status Im2Col(OpCall& call) {
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), 2));
  ASSIGN_OR_RETURN(const Windows windows, ColumnWindows(call, input.plane));
  const int64_t kernel = std::ssize(windows.positions.front());
  const DType dtype = input.array.dtype;
  ASSIGN_OR_RETURN(
      Array result,
      Tabulate(dtype, {input.batch, input.channels, kernel, ElementCount(windows.sizes)},
               [&](const Shape& index) {
                 const int64_t at = windows.positions[index[3]][index[2]];
                 return at < 0 ? Exact(0, dtype) : input.Plane(index[0], index[1])[at];
               }));
  result.sizes = input.ResultSizes(input.channels * kernel, {result.sizes.back()});
  return call.Return(std::move(result));
}

absl::Status Col2Im(OpCall& call) {
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), 1));
  ASSIGN_OR_RETURN(const Shape plane, PerDimension(call, "output_size", 2, 1));
  ASSIGN_OR_RETURN(const Windows windows, ColumnWindows(call, plane));
  const int64_t kernel = std::ssize(windows.positions.front());
  if (input.channels % kernel != 0 || input.plane[0] != ElementCount(windows.sizes)) {
    return Invalid("shape ", ShapeText(input.array.sizes), " does not hold ",
                   ElementCount(windows.sizes), " windows of ", kernel, " elements");
  }
  Array result{input.array.dtype, input.ResultSizes(input.channels / kernel, plane)};
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  for (int64_t first_row = 0; first_row < input.batch * input.channels; first_row += kernel) {
    std::vector<Elements> terms(ElementCount(plane));
    for (int64_t i = 0; i < input.plane[0]; ++i) {
      for (int64_t k = 0; k < kernel; ++k) {
        const int64_t at = windows.positions[i][k];
        if (at >= 0) terms[at].push_back(input.Plane(0, first_row + k)[i]);
      }
    }
    for (const Elements& sum : terms) result.elements.push_back(NarrowSum(sum, result.dtype));
  }
  return call.Return(std::move(result));
}

using enum Backward;
using enum Strides;

// The strides of size-1 dimensions, which are not modelled, can select a channels-last kernel.
constexpr OpEntry kOps[] = {
    {"conv1d", [](OpCall& call) { return Convolve(call, 1); }, kSavesInputs, kUnknown},
    {"conv2d", [](OpCall& call) { return Convolve(call, 2); }, kSavesInputs, kUnknown},
    {"conv3d", [](OpCall& call) { return Convolve(call, 3); }, kSavesInputs, kUnknown},
    {"conv_transpose1d", [](OpCall& call) { return ConvolveTransposed(call, 1); }, kSavesInputs,
     kUnknown},
    {"conv_transpose2d", [](OpCall& call) { return ConvolveTransposed(call, 2); }, kSavesInputs,
     kUnknown},
    {"conv_transpose3d", [](OpCall& call) { return ConvolveTransposed(call, 3); }, kSavesInputs,
     kUnknown},
    {"im2col", Im2Col, kSavesNothing},
    {"col2im", Col2Im, kSavesNothing},
};

}  // namespace

OpTable ConvolutionOps() { return kOps; }

}  // namespace lockstep::reference
