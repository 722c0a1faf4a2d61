#include "program/subnormals.h"

#include <cmath>
#include <limits>

namespace lockstep {
namespace {

void Narrow(ObservedTensor& tensor) {
  if (tensor.dtype != DType::kFloat32 && tensor.dtype != DType::kBFloat16) return;
  // Within a few steps of zero, rounding alone may give it.
  const double least = tensor.dtype == DType::kFloat32 ? 0x1p-146 : 0x1p-130;
  for (size_t i = 0; i < tensor.radii.size(); ++i) {
    const double size = std::abs(tensor.reals[i]);
    if (size < least || size >= std::numeric_limits<float>::min()) continue;
    if (tensor.radii[i] <= kUnderflowRadius) tensor.radii[i] = size / 2;
  }
}

}  // namespace

Observation RequiringSubnormals(Observation expected) {
  for (CallObservation& call : expected.calls) {
    for (ObservedOutput& output : call.outputs) Narrow(output.tensor);
    for (ObservedTensor& storage : call.storages) Narrow(storage);
    for (std::optional<ObservedTensor>& gradient : call.gradients) {
      if (gradient) Narrow(*gradient);
    }
  }
  return expected;
}

}  // namespace lockstep
