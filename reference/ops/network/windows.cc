#include "reference/ops/network/windows.h"

#include <utility>

#include "program/op_spec.h"
#include "reference/ops/kernel_limits.h"

namespace lockstep::reference {
namespace {

// Keeps the arithmetic on sizes far from overflow.
constexpr int64_t kLargestParameter = 1 << 22;

// `along` holds the coordinates under each window of one more dimension, of `size`.
absl::Status AddDimension(const OpCall& call, Windows& windows, const std::vector<Shape>& along,
                          int64_t size) {
  std::vector<Shape> combined;
  for (const Shape& outer : windows.positions) {
    for (const Shape& inner : along) {
      RETURN_IF_ERROR(ChargeProduct(call, {std::ssize(outer), std::ssize(inner)}));
      Shape& positions = combined.emplace_back();
      for (const int64_t a : outer) {
        for (const int64_t b : inner) {
          positions.push_back(a < 0 || b < 0 ? std::min(a, b) : a * size + b);
        }
      }
    }
  }
  windows.sizes.push_back(std::ssize(along));
  windows.positions = std::move(combined);
  return absl::OkStatus();
}

int64_t WindowCount(int64_t size, const Sliding& sliding, int dim) {
  const int64_t stride = sliding.stride[dim];
  const int64_t room =
      size + 2 * sliding.padding[dim] - sliding.Extent(dim) + (sliding.ceil_mode ? stride - 1 : 0);
  if (room < 0) return 0;
  const int64_t last = room / stride;
  const bool starts_past_plane = last * stride >= size + sliding.padding[dim];
  return sliding.ceil_mode && starts_past_plane ? last : last + 1;
}

}  // namespace

absl::StatusOr<Images> Images::Of(Array array, int plane_rank) {
  const int leading = array.rank() - plane_rank;
  if (leading != 1 && leading != 2) {
    return Invalid("the input must have rank ", plane_rank + 1, " or ", plane_rank + 2);
  }
  const int64_t batch = leading == 2 ? array.sizes[0] : 1;
  const int64_t channels = array.sizes[leading - 1];
  const Shape plane(array.sizes.begin() + leading, array.sizes.end());
  if (channels == 0 || ElementCount(plane) == 0) return Invalid("only the batch may be empty");
  return Images{std::move(array), batch, channels, plane};
}

ElementSpan Images::Plane(int64_t entry, int64_t channel) const {
  const int64_t area = ElementCount(plane);
  return ElementSpan(array.elements).subspan((entry * channels + channel) * area, area);
}

Shape Images::ResultSizes(int64_t result_channels, const Shape& result_plane) const {
  Shape sizes(array.sizes.begin(), array.sizes.end() - std::ssize(plane));
  sizes.back() = result_channels;
  sizes.insert(sizes.end(), result_plane.begin(), result_plane.end());
  return sizes;
}

absl::StatusOr<Shape> PerDimension(const OpCall& call, const char* name, int rank, int64_t least) {
  Shape numbers = call.Ints(name);
  if (numbers.size() == 1) numbers = Shape(rank, numbers.front());
  if (numbers.size() != rank) return Invalid("`", name, "` must have 1 or ", rank, " numbers");
  for (const int64_t number : numbers) {
    if (number < least || number > kLargestParameter) {
      return Invalid("`", name, "` cannot be ", number);
    }
  }
  return numbers;
}

absl::StatusOr<Sliding> Sliding::Read(const OpCall& call, Shape kernel) {
  const int rank = static_cast<int>(kernel.size());
  Sliding sliding{.kernel = kernel, .stride = kernel, .dilation = Shape(rank, 1)};
  if (call.Has("stride")) {
    ASSIGN_OR_RETURN(sliding.stride, PerDimension(call, "stride", rank, 1));
  }
  ASSIGN_OR_RETURN(sliding.padding, PerDimension(call, "padding", rank, 0));
  if (call.spec().ParamIndex("dilation") >= 0) {
    ASSIGN_OR_RETURN(sliding.dilation, PerDimension(call, "dilation", rank, 1));
  }
  return sliding;
}

absl::StatusOr<Windows> SlidingWindows(const OpCall& call, const Shape& plane,
                                       const Sliding& sliding) {
  Windows windows{.positions = {{0}}};
  for (int dim = 0; dim < plane.size(); ++dim) {
    const int64_t size = plane[dim];
    const int64_t count = WindowCount(size, sliding, dim);
    if (count == 0) return Invalid("the kernel is larger than the padded input");
    RETURN_IF_ERROR(ChargeProduct(call, {count, sliding.kernel[dim]}));
    std::vector<Shape> along(count);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t k = 0; k < sliding.kernel[dim]; ++k) {
        const int64_t at =
            i * sliding.stride[dim] - sliding.padding[dim] + k * sliding.dilation[dim];
        const int64_t outside =
            at < size + sliding.padding[dim] ? Windows::kPadding : Windows::kOverhang;
        along[i].push_back(at >= 0 && at < size ? at : outside);
      }
    }
    RETURN_IF_ERROR(AddDimension(call, windows, along, size));
  }
  return windows;
}

absl::StatusOr<Windows> AdaptiveWindows(const OpCall& call, const Shape& plane,
                                        const Shape& sizes) {
  Windows windows{.positions = {{0}}};
  for (int dim = 0; dim < plane.size(); ++dim) {
    std::vector<Shape> along(sizes[dim]);
    for (int64_t i = 0; i < sizes[dim]; ++i) {
      for (int64_t at = i * plane[dim] / sizes[dim]; at * sizes[dim] < (i + 1) * plane[dim]; ++at) {
        along[i].push_back(at);
      }
    }
    RETURN_IF_ERROR(AddDimension(call, windows, along, plane[dim]));
  }
  return windows;
}

Elements ZeroPadded(ElementSpan plane, const Shape& positions, DType dtype) {
  Elements elements;
  for (const int64_t at : positions) elements.push_back(at < 0 ? Exact(0, dtype) : plane[at]);
  return elements;
}

}  // namespace lockstep::reference
