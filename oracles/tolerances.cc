#include <algorithm>
#include <cmath>

#include "oracles/compare.h"
#include "oracles/tensors.h"
#include "program/data.h"
#include "program/dtype_limits.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

// The fewest significant bits of any float that the program names.
int LowestPrecision(const Program& program) {
  int precision = FormatOf(DType::kFloat64).precision;
  const auto note = [&precision](DType dtype) {
    if (IsFloating(dtype)) precision = std::min(precision, FormatOf(dtype).precision);
  };
  for (const Call& call : program.calls) {
    for (const Storage& storage : call.storages) note(storage.dtype);
  }
  ForEachOp(program, [&](const Op& op) {
    for (const Arg& arg : op.args) {
      if (arg.kind == Arg::Kind::kDType) note(arg.dtype);
      for (const Arg& item : arg.items) {
        if (item.kind == Arg::Kind::kDType) note(item.dtype);
      }
    }
  });
  return precision;
}

double LargestScale(const CallObservation& call) {
  double scale = 0;
  const auto note = [&scale](const ObservedTensor& tensor) {
    if (!tensor.reals.empty()) scale = std::max(scale, ScaleOf(tensor));
  };
  for (const ObservedOutput& output : call.outputs) note(output.tensor);
  for (const ObservedTensor& storage : call.storages) note(storage);
  for (const std::optional<ObservedTensor>& gradient : call.gradients) {
    if (gradient) note(*gradient);
  }
  return scale;
}

// Nothing is known of an opaque op's conditioning, so it may lose half of its significant bits. A
// tensor may also be nothing but the rounding left by terms that cancel, as the gradient of a bias
// before a norm is; those terms are taken to be as large as the call's largest tensor.
void Widen(ObservedTensor& tensor, int program_precision, double call_scale) {
  if (tensor.reals.empty()) return;
  constexpr double kRoundingsInNoise = 64;
  const int precision = std::min(program_precision, FormatOf(tensor.dtype).precision);
  const double tolerance = std::exp2(-0.5 * precision);
  const double noise = std::min(tolerance, kRoundingsInNoise * std::exp2(-precision)) * call_scale;
  const double least = std::max(tolerance * ScaleOf(tensor), noise);
  tensor.radii.clear();
  for (double value : tensor.reals) {
    tensor.radii.push_back(std::isfinite(value) ? std::max(tolerance * std::abs(value), least) : 0);
  }
}

}  // namespace

Observation WithTolerances(const Program& program, Observation eager) {
  const int precision = LowestPrecision(program);
  for (size_t index = 0; index < eager.calls.size() && index < program.calls.size(); ++index) {
    CallObservation& call = eager.calls[index];
    const double scale = LargestScale(call);
    for (ObservedOutput& output : call.outputs) Widen(output.tensor, precision, scale);
    for (std::optional<ObservedTensor>& gradient : call.gradients) {
      if (gradient) Widen(*gradient, precision, scale);
    }
    const std::vector<Storage>& storages = program.calls[index].storages;
    for (size_t i = 0; i < call.storages.size() && i < storages.size(); ++i) {
      const bool written = EncodeElements(call.storages[i]) != InitialBytes(storages[i]);
      if (written) Widen(call.storages[i], precision, scale);
    }
  }
  return eager;
}

}  // namespace lockstep
