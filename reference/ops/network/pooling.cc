#include <algorithm>
#include <optional>
#include <utility>

#include "reference/numeric/forms.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/network/windows.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

absl::StatusOr<Windows> PoolingWindows(const OpCall& call, const Shape& plane) {
  ASSIGN_OR_RETURN(const Shape kernel, PerDimension(call, "kernel_size", plane.size(), 1));
  ASSIGN_OR_RETURN(Sliding sliding, Sliding::Read(call, kernel));
  sliding.ceil_mode = call.Bool("ceil_mode");
  for (size_t dim = 0; dim < plane.size(); ++dim) {
    if (sliding.padding[dim] > kernel[dim] / 2)
      return Invalid("the padding is over half the kernel");
  }
  ASSIGN_OR_RETURN(Windows windows, SlidingWindows(call, plane, sliding));
  for (const Shape& positions : windows.positions) {
    if (*std::max_element(positions.begin(), positions.end()) < 0) {
      return Invalid("a window holds only padding");
    }
  }
  return windows;
}

// Gets the elements under a window without its padding, and all the window's positions.
using Pool = std::function<Element(const Elements& elements, const Shape& positions)>;

absl::StatusOr<Array> Pooled(const OpCall& call, const Images& input, const Windows& windows,
                             DType dtype, const Pool& pool) {
  Array result{dtype, input.ResultSizes(input.channels, windows.sizes)};
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  for (int64_t i = 0; i < input.batch * input.channels; ++i) {
    const ElementSpan plane = input.Plane(0, i);
    for (const Shape& positions : windows.positions) {
      RETURN_IF_ERROR(call.machine().Charge(std::ssize(positions)));
      Elements elements;
      for (const int64_t at : positions) {
        if (at >= 0) elements.push_back(plane[at]);
      }
      result.elements.push_back(pool(elements, positions));
    }
  }
  return result;
}

Element Average(const Elements& elements, int64_t divisor) {
  const DType dtype = elements.front().dtype;
  const Element sum = Sum(Cast(elements, OpMath(dtype)), OpMath(dtype));
  return Cast(sum / static_cast<double>(divisor), dtype);
}

absl::Status AveragePool(OpCall& call, int rank) {
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), rank));
  ASSIGN_OR_RETURN(const Windows windows, PoolingWindows(call, input.plane));
  const std::optional<int64_t> divisor =
      rank > 1 ? call.OptionalInt("divisor_override") : std::nullopt;
  if (divisor == 0) return Invalid("the divisor is zero");
  if (rank == 3) {
    ASSIGN_OR_RETURN(const Shape kernel, PerDimension(call, "kernel_size", rank, 1));
    if (!std::equal(kernel.begin(), kernel.end(), input.plane.begin(), std::less_equal())) {
      return Invalid("the kernel is larger than the input");
    }
  }
  const int64_t least_counted = call.Bool("count_include_pad") ? Windows::kPadding : 0;
  const Pool average = [&](const Elements& elements, const Shape& positions) {
    const auto is_counted = [&](int64_t at) { return at >= least_counted; };
    return Average(elements,
                   divisor.value_or(std::count_if(positions.begin(), positions.end(), is_counted)));
  };
  return call.Return(Pooled(call, input, windows, input.array.dtype, average));
}

absl::Status AdaptiveAveragePool(OpCall& call, int rank) {
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), rank));
  ASSIGN_OR_RETURN(const Shape sizes, PerDimension(call, "output_size", rank, 1));
  ASSIGN_OR_RETURN(const Windows windows, AdaptiveWindows(call, input.plane, sizes));
  const DType dtype = input.array.dtype;
  // The kernels divide by one side of the window after the other, in the tensor's dtype, and the
  // three-dimensional one sums in it too.
  const Pool average = [&](const Elements& elements, const Shape&) {
    Element y = Average(elements, std::ssize(elements));
    if (rank == 3) {
      y = Covering(y, NarrowSum(Detached(elements), dtype) / static_cast<double>(elements.size()));
    }
    return WithRoundedDerivative(y.exact() ? y : Loosened(y, rank), dtype, rank);
  };
  return call.Return(Pooled(call, input, windows, dtype, average));
}

absl::Status MaxPool(OpCall& call, int rank, bool with_indices) {
  ASSIGN_OR_RETURN(const Images input, Images::Of(call.Read("input"), rank));
  ASSIGN_OR_RETURN(const Windows windows, PoolingWindows(call, input.plane));
  const Pool maximum = [](const Elements& elements, const Shape&) {
    return Extremum(elements, Extreme::kMax, TieGradient::kToAny);
  };
  RETURN_IF_ERROR(call.Return(Pooled(call, input, windows, input.array.dtype, maximum)));
  if (!with_indices) return absl::OkStatus();
  const Pool index = [&](const Elements& elements, Shape positions) {
    std::erase_if(positions, [](int64_t at) { return at < 0; });
    std::vector<int64_t> candidates = ExtremeCandidates(elements, Extreme::kMax);
    for (int64_t& candidate : candidates) candidate = positions[candidate];
    return call.machine().TiedIndex(candidates);
  };
  return call.Return(Pooled(call, input, windows, DType::kInt64, index));
}

using enum Backward;

constexpr OpEntry kOps[] = {
    {"avg_pool1d", [](OpCall& call) { return AveragePool(call, 1); }, kSavesInputs},
    {"avg_pool2d", [](OpCall& call) { return AveragePool(call, 2); }, kSavesInputs},
    {"avg_pool3d", [](OpCall& call) { return AveragePool(call, 3); }, kSavesInputs},
    {"adaptive_avg_pool1d", [](OpCall& call) { return AdaptiveAveragePool(call, 1); },
     kSavesInputs},
    {"adaptive_avg_pool2d", [](OpCall& call) { return AdaptiveAveragePool(call, 2); },
     kSavesInputs},
    {"adaptive_avg_pool3d", [](OpCall& call) { return AdaptiveAveragePool(call, 3); },
     kSavesInputs},
    {"max_pool1d", [](OpCall& call) { return MaxPool(call, 1, false); }, kSavesInputs},
    {"max_pool2d", [](OpCall& call) { return MaxPool(call, 2, false); }, kSavesInputs},
    {"max_pool3d", [](OpCall& call) { return MaxPool(call, 3, false); }, kSavesInputs},
    {"max_pool2d_with_indices", [](OpCall& call) { return MaxPool(call, 2, true); }, kSavesInputs},
    {"max_pool3d_with_indices", [](OpCall& call) { return MaxPool(call, 3, true); }, kSavesInputs},
};

}  // namespace

OpTable PoolingOps() { return kOps; }

}  // namespace lockstep::reference
