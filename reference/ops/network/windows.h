#pragma once

#include <cstdint>
#include <vector>

#include "reference/op_call.h"

// The geometry that convolution, pooling, im2col and col2im share.
namespace lockstep::reference {

// A tensor seen as [batch, channels, plane...].
struct Images {
  // Fails unless it has `plane_rank` plane dimensions, none of them empty.
  static absl::StatusOr<Images> Of(Array array, int plane_rank);

  ElementSpan Plane(int64_t entry, int64_t channel) const;
  // The sizes of a result, which has a batch dimension only if this has.
  Shape ResultSizes(int64_t result_channels, const Shape& result_plane) const;

  Array array;
  int64_t batch;
  int64_t channels;
  Shape plane;
};

// A kernel that slides over a plane; each member has a number for each plane dimension.
struct Sliding {
  // Reads `stride`, `padding` and, if the op has it, `dilation`.
  static absl::StatusOr<Sliding> Read(const OpCall& call, Shape kernel);

  int64_t Extent(int dim) const { return dilation[dim] * (kernel[dim] - 1) + 1; }

  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  bool ceil_mode = false;
};

struct Windows {
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kOverhang = -2;  // Past the padding, as `ceil_mode` allows.

  Shape sizes;
  // For each window, the position in the plane under each kernel element; both in row-major order.
  std::vector<Shape> positions;
};

// A list parameter with a number of at least `least` for each of `rank` dimensions, or one for all.
absl::StatusOr<Shape> PerDimension(const OpCall& call, const char* name, int rank, int64_t least);

absl::StatusOr<Windows> SlidingWindows(const OpCall& call, const Shape& plane,
                                       const Sliding& sliding);
absl::StatusOr<Windows> AdaptiveWindows(const OpCall& call, const Shape& plane, const Shape& sizes);

// The elements under a window, with zeros where it leaves the plane.
Elements ZeroPadded(ElementSpan plane, const Shape& positions, DType dtype);

}  // namespace lockstep::reference
