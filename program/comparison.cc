#include "program/comparison.h"

#include <array>
#include <utility>

namespace lockstep {
namespace {

constexpr std::array kVerdictNames = {"agree",   "diverged",     "unsupported",
                                      "invalid", "inconclusive", "too_large"};
constexpr std::array kKindNames = {
    "crash",    "hang",  "error",    "shape",  "dtype",           "value",    "mutation",
    "gradient", "alias", "accuracy", "stride", "absent_gradient", "subnormal"};

}  // namespace

const char* VerdictName(Verdict verdict) { return kVerdictNames[static_cast<int>(verdict)]; }

const char* KindName(DivergenceKind kind) { return kKindNames[static_cast<int>(kind)]; }

size_t ElementDifference::FlatWorstIndex() const {
  size_t flat = 0;
  for (size_t dim = 0; dim < worst_index.size(); ++dim) flat = flat * sizes[dim] + worst_index[dim];
  return flat;
}

const ObservedTensor* TensorOf(const Observation& observation, const Divergence& divergence) {
  if (divergence.call >= observation.calls.size()) return nullptr;
  const CallObservation& call = observation.calls[divergence.call];
  const auto index = static_cast<size_t>(divergence.index);
  const DivergenceKind kind = divergence.plain_kind.value_or(divergence.kind);
  if (kind == DivergenceKind::kValue && index < call.outputs.size()) {
    return &call.outputs[index].tensor;
  }
  if (kind == DivergenceKind::kMutation && index < call.storages.size()) {
    return &call.storages[index];
  }
  if (kind == DivergenceKind::kGradient && index < call.gradients.size()) {
    return call.gradients[index] ? &*call.gradients[index] : nullptr;
  }
  return nullptr;
}

ObservedTensor* TensorOf(Observation& observation, const Divergence& divergence) {
  return const_cast<ObservedTensor*>(TensorOf(std::as_const(observation), divergence));
}

Verdict Comparison::CountedVerdict(bool count_minor) const {
  if (count_minor || !has_only_minor_divergences()) return verdict;
  return reason.empty() ? Verdict::kAgree : Verdict::kInconclusive;
}

void Comparison::Doubt(const std::string& why) {
  reason = why;
  if (verdict == Verdict::kAgree) verdict = Verdict::kInconclusive;
}

}  // namespace lockstep
