#include "harness/judge/second_opinion.h"

#include <algorithm>
#include <cmath>

#include "harness/judge/looseness.h"
#include "oracles/compare.h"
#include "oracles/tensors.h"
#include "program/data.h"
#include "program/dtype_limits.h"
#include "program/op_spec.h"
#include "program/random.h"
#include "program/run_settings.h"
#include "program/status.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

// Eager matches the exact value if it is this much nearer to it than what counts as far.
constexpr double kNearer = 8;
constexpr int kProbes = 16;
constexpr double kTimesTheDeviation = 3;
constexpr int64_t kMostProbedElements = 1 << 18;

// An element whose bounds allow a value that is far from the exact one.
struct Suspect {
  size_t call, tensor, element;  // The tensor as TensorsOf numbers it.
  double far;

  // NaN if the run has no such element.
  double ValueIn(const Observation& run, const Observation& expected) const {
    const ObservedTensor* seen = TensorsOf(run.calls[call])[tensor];
    const bool is_there = seen != nullptr && HaveSameForm(*seen, TensorIn(expected));
    return is_there ? ValueAt(*seen, element) : NAN;
  }

  const ObservedTensor& TensorIn(const Observation& run) const {
    return *TensorsOf(run.calls[call])[tensor];
  }
};

bool HasEveryCall(const Observation& run, const Observation& expected) {
  return std::ranges::equal(run.calls, expected.calls, [](const auto& a, const auto& b) {
    return !a.failure && a.outputs.size() == b.outputs.size() &&
           a.gradients.size() == b.gradients.size() && a.storages.size() == b.storages.size();
  });
}

double DistanceOf(double value, double exact) {
  if (value == exact) return 0;
  return std::isnan(value) ? INFINITY : std::abs(value - exact);
}

std::vector<Suspect> LooseElements(const Observation& expected) {
  std::vector<Suspect> suspects;
  for (size_t call = 0; call < expected.calls.size(); ++call) {
    const auto tensors = TensorsOf(expected.calls[call]);
    for (size_t t = 0; t < tensors.size(); ++t) {
      if (tensors[t] == nullptr || tensors[t]->radii.empty()) continue;
      const double scale = ScaleOf(*tensors[t]);
      for (size_t i = 0; i < tensors[t]->radii.size(); ++i) {
        const double far = FarFrom(*tensors[t], i, scale);
        if (tensors[t]->radii[i] > far) suspects.push_back({call, t, i, far});
      }
    }
  }
  return suspects;
}

bool IsFarFromEager(const Suspect& suspect, double value, double eager,
                    const CallObservation& call) {
  const bool is_gradient = suspect.tensor - call.outputs.size() < call.gradients.size();
  // At a tie or a kink, any finite gradient may be right.
  const bool is_open = is_gradient && (std::isfinite(value) || !std::isfinite(eager));
  return !std::isnan(eager) && !is_open && DistanceOf(value, eager) > suspect.far;
}

void DropWhatRoundingExplains(const Program& program, std::vector<Suspect>& suspects) {
  const std::vector<std::string>& outputs = program.body.outputs;
  for (size_t call = 0; call < program.calls.size(); ++call) {
    if (std::ranges::count(suspects, call, &Suspect::call) == 0) continue;
    const std::set<std::string> blurred = LoosenedByRounding(program, program.calls[call]);
    std::erase_if(suspects, [&](const Suspect& each) {
      return each.call == call &&
             (each.tensor < outputs.size() ? blurred.contains(outputs[each.tensor])
                                           : !blurred.empty());
    });
  }
}

// The reference's value is only the middle of its bounds, which at a jump is neither side.
absl::StatusOr<Observation> ExactValues(const Program& program, const Observation& expected,
                                        const EagerRunner& run_eager) {
  const std::optional<Program> wide = InOtherPrecision(program);
  if (!wide || LowestPrecision(program) == FormatOf(DType::kFloat64).precision) return expected;
  ASSIGN_OR_RETURN(const Observation run, run_eager(*wide));
  return HasEveryCall(run, expected) ? run : expected;
}

// Otherwise every op has the same operands on both sides, bit for bit.
bool RoundsOnTheWay(const Program& program) {
  std::set<std::string> computed;
  bool rounds = SettingOf(program, kAutocast) != 0;
  ForEachOp(program, [&](const Op& op) {
    for (const std::string& name : Uses(op)) rounds |= computed.contains(name);
    rounds |= !op.regions.empty();
    if (SpecOf(op).aliasing != Aliasing::kFresh) return;
    computed.insert(op.results.begin(), op.results.end());
    if (op.results.empty()) std::ranges::copy(Uses(op), std::inserter(computed, computed.end()));
  });
  return rounds;
}

std::optional<Program> Jittered(Program program, Random& random) {
  const double step = std::exp2(2 - LowestPrecision(program));
  int64_t elements = 0;
  for (Call& call : program.calls) {
    for (Storage& storage : call.storages) {
      if (!IsFloating(storage.dtype) || storage.size == 0) continue;
      if ((elements += storage.size) > kMostProbedElements) return std::nullopt;
      storage.data = {.reals = InitialElements(storage).reals};
      for (double& real : storage.data.reals) real *= 1 + step * (2 * random.Uniform() - 1);
    }
  }
  return program;
}

// Shows `visit` each tensor of `bounds` beside the same one from runs of eager on jittered inputs.
absl::Status Probe(const Program& program, const EagerRunner& run_eager, Observation& bounds,
                   const std::function<void(const ObservedTensor&, ObservedTensor&)>& visit) {
  Random random(0);
  for (int probe = 0; probe < kProbes; ++probe) {
    const std::optional<Program> jittered = Jittered(program, random);
    if (!jittered) break;
    ASSIGN_OR_RETURN(const Observation run, run_eager(*jittered));
    if (!HasEveryCall(run, bounds)) continue;
    for (size_t call = 0; call < run.calls.size(); ++call) {
      const auto tensors = TensorsOf(bounds.calls[call]);
      const auto moved = TensorsOf(run.calls[call]);
      for (size_t t = 0; t < tensors.size(); ++t) {
        if (tensors[t] != nullptr && moved[t] != nullptr) visit(*moved[t], *tensors[t]);
      }
    }
  }
  return absl::OkStatus();
}

// A gradient of zeros shows neither a scale nor eager's rounding. If its terms only cancelled or
// vanished, they leave a rest in float64, and a narrower dtype may leave a larger one.
absl::Status AllowRestsOfZeroGradients(const Program& program, const EagerRunner& run_eager,
                                       Observation& bounds) {
  std::set<const ObservedTensor*> zeros;
  for (const CallObservation& call : bounds.calls) {
    for (const std::optional<ObservedTensor>& gradient : call.gradients) {
      if (gradient && ScaleOf(*gradient) == 0) zeros.insert(&*gradient);
    }
  }
  if (zeros.empty()) return absl::OkStatus();
  const int coarser_by = FormatOf(DType::kFloat64).precision - LowestPrecision(program);
  const auto allow = [&](const ObservedTensor& rest, ObservedTensor& gradient) {
    if (!zeros.contains(&gradient)) return;
    const double allowed = std::ldexp(kTimesTheDeviation * ScaleOf(rest), coarser_by);
    for (double& radius : gradient.radii) radius = std::max(radius, allowed);
  };
  return Probe(WithFloatsAs(program, DType::kFloat64).value_or(program), run_eager, bounds, allow);
}

}  // namespace

absl::StatusOr<std::optional<Observation>> NarrowedByEager(const Program& program,
                                                           const Observation& expected,
                                                           const Observation& actual,
                                                           const EagerRunner& run_eager) {
  std::vector<Suspect> suspects = LooseElements(expected);
  if (suspects.empty() || !HasEveryCall(actual, expected)) return std::nullopt;
  ASSIGN_OR_RETURN(const Observation eager, run_eager(program));
  if (!HasEveryCall(eager, expected)) return std::nullopt;
  std::erase_if(suspects, [&](const Suspect& each) {
    return TensorsOf(actual.calls[each.call])[each.tensor] == nullptr ||
           !IsFarFromEager(each, each.ValueIn(actual, expected), each.ValueIn(eager, expected),
                           expected.calls[each.call]);
  });
  DropWhatRoundingExplains(program, suspects);
  if (suspects.empty()) return std::nullopt;

  ASSIGN_OR_RETURN(const Observation exact, ExactValues(program, expected, run_eager));
  std::optional<Observation> narrowed;
  for (const Suspect& suspect : suspects) {
    const ObservedTensor& loose = suspect.TensorIn(expected);
    const double value = suspect.ValueIn(eager, expected);
    double wanted = suspect.ValueIn(exact, expected);
    if (!loose.reals.empty()) wanted = NearestRepresentable(wanted, loose.dtype);
    if (!(DistanceOf(value, wanted) <= suspect.far / kNearer)) continue;
    if (!narrowed) narrowed = expected;
    ObservedTensor& tensor = *TensorsOf(narrowed->calls[suspect.call])[suspect.tensor];
    tensor.radii[suspect.element] = suspect.far;
    if (tensor.reals.empty()) {
      tensor.ints[suspect.element] = suspect.TensorIn(eager).ints[suspect.element];
    } else {
      tensor.reals[suspect.element] = wanted;
    }
  }
  return narrowed;
}

absl::StatusOr<Observation> WidenedByNoise(const Program& program, Observation expected,
                                           const EagerRunner& run_eager) {
  RETURN_IF_ERROR(AllowRestsOfZeroGradients(program, run_eager, expected));
  if (!RoundsOnTheWay(program)) return expected;
  const auto allow = [](const ObservedTensor& moved, ObservedTensor& tensor) {
    AllowDeviations(moved, kTimesTheDeviation, tensor);
  };
  RETURN_IF_ERROR(Probe(program, run_eager, expected, allow));
  return expected;
}

}  // namespace lockstep
