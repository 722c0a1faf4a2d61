#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/match.h"
#include "oracles/compare.h"
#include "oracles/tensors.h"
#include "program/data.h"
#include "program/dtype_limits.h"
#include "program/run_settings.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

// The root mean square of the rounding in `tensor`, as far as its twin shows it.
double NoiseOf(const ObservedTensor& tensor, const ObservedTensor* twin, int program_precision) {
  if (twin == nullptr || twin->reals.size() != tensor.reals.size()) return 0;
  ObservedTensor difference = {.reals = tensor.reals};
  for (size_t i = 0; i < tensor.reals.size(); ++i) difference.reals[i] -= twin->reals[i];
  // Beside a float64 program, the rounding that shows is that of its float32 twin.
  const int finer_by = std::max(0, program_precision - FormatOf(DType::kFloat32).precision);
  return std::ldexp(ScaleOf(difference), -finer_by);
}

// Nothing is known of an opaque op's conditioning, so it may lose half of its significant bits. A
// tensor may also be nothing but the rounding left by terms that cancel, as the gradient of a bias
// before a norm is. Eager then nearly misses the tolerance itself, and its own error is the
// measure.
void Widen(ObservedTensor& tensor, const ObservedTensor* twin, int program_precision) {
  if (twin != nullptr && tensor.reals.empty()) AllowDeviations(*twin, 1, tensor);
  if (tensor.reals.empty()) return;
  constexpr double kTimesTheNoise = 32;
  const int precision = std::min(program_precision, FormatOf(tensor.dtype).precision);
  const double tolerance = std::exp2(-0.5 * precision);
  double least = tolerance * ScaleOf(tensor);
  const double noise = NoiseOf(tensor, twin, program_precision);
  if (noise > least / 4) least = kTimesTheNoise * noise;
  tensor.radii.clear();
  for (double value : tensor.reals) {
    tensor.radii.push_back(std::isfinite(value) ? std::max(tolerance * std::abs(value), least) : 0);
  }
  // A compiler that keeps more digits than eager may give the twin's result.
  if (twin != nullptr && program_precision < FormatOf(DType::kFloat64).precision) {
    AllowDeviations(*twin, 2, tensor);
  }
}

// An op may compute anew what a storage holds already, as a norm does with a momentum of 0.
void AllowRewriting(ObservedTensor& storage) {
  if (storage.reals.empty()) return;
  constexpr double kRoundings = 32;
  const int computed_in =
      std::max(FormatOf(storage.dtype).precision, FormatOf(DType::kFloat32).precision);
  for (const double value : storage.reals) {
    storage.radii.push_back(
        std::isfinite(value) ? std::ldexp(kRoundings * std::abs(value), -computed_in) : 0);
  }
}

// Where the derivative does not exist, formulas that are equal elsewhere part ways.
void AllowAnythingIfNotFinite(ObservedTensor& gradient) {
  for (size_t i = 0; i < gradient.radii.size(); ++i) {
    if (!std::isfinite(gradient.reals[i])) gradient.radii[i] = INFINITY;
  }
}

// The outputs, by position, that come of a smooth interpolation.
std::vector<size_t> InterpolatedOutputs(const Program& program) {
  std::set<std::string> names;
  for (const Op& op : program.body.ops) {
    const bool interpolates = op.name == "opaque" &&
                              absl::StrContains(op.args[0].text, "upsample") &&
                              !absl::StrContains(op.args[0].text, "nearest");
    if (interpolates ||
        std::ranges::any_of(Uses(op), [&](const auto& used) { return names.contains(used); })) {
      names.insert(op.results.begin(), op.results.end());
    }
  }
  std::vector<size_t> positions;
  for (size_t i = 0; i < program.body.outputs.size(); ++i) {
    if (names.contains(program.body.outputs[i])) positions.push_back(i);
  }
  return positions;
}

// Eager interpolates bytes in fixed point and rounds after each axis. A compiler rounds once.
void AllowOneStep(ObservedTensor& tensor) {
  if (tensor.dtype == DType::kUInt8) tensor.radii.assign(tensor.element_count(), 1);
}

template <typename Item>
const Item* Find(const std::vector<Item>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

void WidenCall(const Call& call, CallObservation& eager, const CallObservation& twin,
               int precision) {
  for (size_t i = 0; i < eager.outputs.size(); ++i) {
    const ObservedOutput* other = Find(twin.outputs, i);
    Widen(eager.outputs[i].tensor, other != nullptr ? &other->tensor : nullptr, precision);
  }
  for (size_t i = 0; i < eager.gradients.size(); ++i) {
    std::optional<ObservedTensor>& gradient = eager.gradients[i];
    const std::optional<ObservedTensor>* other = Find(twin.gradients, i);
    if (!gradient) continue;
    Widen(*gradient, other != nullptr && *other ? &**other : nullptr, precision);
    AllowAnythingIfNotFinite(*gradient);
  }
  for (size_t i = 0; i < eager.storages.size() && i < call.storages.size(); ++i) {
    const bool written = EncodeElements(eager.storages[i]) != InitialBytes(call.storages[i]);
    if (written) {
      Widen(eager.storages[i], Find(twin.storages, i), precision);
    } else {
      AllowRewriting(eager.storages[i]);
    }
  }
}

}  // namespace

int LowestPrecision(const Program& program) {
  int precision = FormatOf(DType::kFloat64).precision;
  const auto note = [&precision](DType dtype) {
    if (IsFloating(dtype)) precision = std::min(precision, FormatOf(dtype).precision);
  };
  if (SettingOf(program, kAutocast) != 0) note(DType::kBFloat16);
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

std::optional<Program> WithFloatsAs(const Program& program, DType dtype) {
  constexpr int64_t kMaxLiteralElements = 1 << 20;
  Program changed = program;
  int64_t literals = 0;
  for (Call& call : changed.calls) {
    for (Storage& storage : call.storages) {
      if (!IsFloating(storage.dtype) || storage.dtype == dtype) continue;
      if ((literals += storage.size) > kMaxLiteralElements) return std::nullopt;
      storage.data = {.reals = InitialElements(storage).reals};
      storage.dtype = dtype;
    }
  }
  const auto change = [dtype](Arg& arg) {
    if (arg.kind == Arg::Kind::kDType && IsFloating(arg.dtype)) arg.dtype = dtype;
  };
  for (Region* region : AllRegions(changed)) {
    for (Op& op : region->ops) {
      for (Arg& arg : op.args) {
        change(arg);
        std::ranges::for_each(arg.items, change);
      }
    }
  }
  if (changed == program) return std::nullopt;
  return changed;
}

std::optional<Program> InOtherPrecision(const Program& program) {
  const bool is_wide = LowestPrecision(program) == FormatOf(DType::kFloat64).precision;
  return WithFloatsAs(program, is_wide ? DType::kFloat32 : DType::kFloat64);
}

Observation WithTolerances(const Program& program, Observation eager, const Observation& twin) {
  const int precision = LowestPrecision(program);
  const std::vector<size_t> interpolated = InterpolatedOutputs(program);
  const CallObservation nothing;
  for (size_t i = 0; i < eager.calls.size() && i < program.calls.size(); ++i) {
    WidenCall(program.calls[i], eager.calls[i], i < twin.calls.size() ? twin.calls[i] : nothing,
              precision);
    std::vector<ObservedOutput>& outputs = eager.calls[i].outputs;
    for (const size_t position : interpolated) {
      if (position < outputs.size()) AllowOneStep(outputs[position].tensor);
    }
  }
  return eager;
}

}  // namespace lockstep
