#pragma once

#include <cstdint>
#include <vector>

#include "compiled/cuda/frontend/decompose/decomposition.h"

// Sliding windows over the last dimensions of a tensor, which convolution and pooling share.
namespace lockstep::cuda {

// Which input coordinates each output coordinate reads, along one spatial dimension.
struct Axis {
  static constexpr int64_t kOutside = -1;

  int64_t input = 0;
  int64_t output = 0;
  int64_t taps = 0;
  std::vector<int64_t> coordinates;  // [output, taps]
};

using Axes = std::vector<Axis>;

// The arguments of a sliding op along one spatial dimension.
struct Slide {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  int64_t span() const { return dilation * (kernel - 1) + 1; }
  int64_t OutputSize(int64_t input, bool ceil_mode) const;
  Axis Along(int64_t input, int64_t output) const;
};

// `values` with one entry a spatial dimension; a single one is repeated. Rejects other lengths.
std::vector<int64_t> PerDimension(Trace& trace, std::vector<int64_t> values, int spatial);

// Reads "stride", "padding" and, if `dilated`, "dilation". With no stride, windows abut.
std::vector<Slide> ReadSlides(const OpArgs& args, const Shape& kernel, bool dilated);

// The axes for the last dimensions of `shape`.
Axes SlideOver(const Shape& shape, const std::vector<Slide>& slides, bool ceil_mode);

// `shape` with its last `dropped` sizes replaced by `tail`.
Shape WithTail(Shape shape, size_t dropped, const Shape& tail);
Shape OutputSizes(const Axes& axes);

// int64 [windows, taps] of flat spatial indices. The size of the input stands for "outside".
Expr WindowIndices(Trace& trace, const Axes& axes);

// [..., spatial...] to [..., windows, taps], with `fill` outside the input.
Expr Unfold(Expr x, const Axes& axes, double fill);
// The adjoint of Unfold: sums what falls on each input position.
Expr Fold(Expr windows, const Axes& axes);

}  // namespace lockstep::cuda
