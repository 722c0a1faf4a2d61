#include "harness/judge/second_opinion.h"

#include <algorithm>
#include <cmath>

#include "harness/judge/looseness.h"
#include "oracles/compare.h"
#include "oracles/tensors.h"
#include "program/data.h"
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

struct Suspect {
  size_t call, tensor, element;  // The tensor as TensorsOf numbers it.
  double exact, far;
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

void AddSuspects(const CallObservation& expected, const CallObservation& actual, size_t call,
                 std::vector<Suspect>& suspects) {
  const auto wanted = TensorsOf(expected);
  const auto got = TensorsOf(actual);
  for (size_t t = 0; t < wanted.size(); ++t) {
    if (wanted[t] == nullptr || got[t] == nullptr || !HaveSameForm(*wanted[t], *got[t])) continue;
    const ObservedTensor& tensor = *wanted[t];
    const bool is_gradient = t - expected.outputs.size() < expected.gradients.size();
    const double scale = ScaleOf(tensor);
    for (size_t i = 0; i < tensor.radii.size(); ++i) {
      const double far = FarFrom(tensor, i, scale);
      if (tensor.radii[i] <= far) continue;
      const double exact = tensor.reals.empty()
                               ? ValueAt(tensor, i)
                               : NearestRepresentable(tensor.reals[i], tensor.dtype);
      const double value = ValueAt(*got[t], i);
      // At a tie or a kink, any finite gradient may be right.
      const bool is_open = is_gradient && (std::isfinite(value) || !std::isfinite(exact));
      if (std::isnan(exact) || is_open || DistanceOf(value, exact) <= far) continue;
      suspects.push_back({call, t, i, exact, far});
    }
  }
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

}  // namespace

absl::StatusOr<std::optional<Observation>> NarrowedByEager(const Program& program,
                                                           const Observation& expected,
                                                           const Observation& actual,
                                                           const EagerRunner& run_eager) {
  if (!HasEveryCall(actual, expected)) return std::nullopt;
  std::vector<Suspect> suspects;
  for (size_t call = 0; call < expected.calls.size(); ++call) {
    const size_t before = suspects.size();
    AddSuspects(expected.calls[call], actual.calls[call], call, suspects);
    if (suspects.size() == before) continue;
    const std::set<std::string> blurred = LoosenedByRounding(program, program.calls[call]);
    const std::vector<std::string>& outputs = program.body.outputs;
    std::erase_if(suspects, [&](const Suspect& each) {
      return each.call == call &&
             (each.tensor < outputs.size() ? blurred.contains(outputs[each.tensor])
                                           : !blurred.empty());
    });
  }
  if (suspects.empty()) return std::nullopt;

  ASSIGN_OR_RETURN(const Observation eager, run_eager(program));
  if (!HasEveryCall(eager, expected)) return std::nullopt;
  std::optional<Observation> narrowed;
  for (const Suspect& suspect : suspects) {
    const ObservedTensor* seen = TensorsOf(eager.calls[suspect.call])[suspect.tensor];
    if (seen == nullptr ||
        !HaveSameForm(*seen, *TensorsOf(expected.calls[suspect.call])[suspect.tensor]) ||
        DistanceOf(ValueAt(*seen, suspect.element), suspect.exact) > suspect.far / kNearer) {
      continue;
    }
    if (!narrowed) narrowed = expected;
    ObservedTensor& tensor = *TensorsOf(narrowed->calls[suspect.call])[suspect.tensor];
    tensor.radii[suspect.element] = suspect.far;
    if (!tensor.reals.empty()) tensor.reals[suspect.element] = suspect.exact;
  }
  return narrowed;
}

absl::StatusOr<std::optional<Observation>> WidenedByNoise(const Program& program,
                                                          const Observation& expected,
                                                          const EagerRunner& run_eager) {
  if (!RoundsOnTheWay(program)) return std::nullopt;
  Observation widened = expected;
  Random random(0);
  for (int probe = 0; probe < kProbes; ++probe) {
    const std::optional<Program> jittered = Jittered(program, random);
    if (!jittered) return std::nullopt;
    ASSIGN_OR_RETURN(const Observation run, run_eager(*jittered));
    if (!HasEveryCall(run, expected)) continue;
    for (size_t call = 0; call < run.calls.size(); ++call) {
      const auto tensors = TensorsOf(widened.calls[call]);
      const auto moved = TensorsOf(run.calls[call]);
      for (size_t t = 0; t < tensors.size(); ++t) {
        if (tensors[t] == nullptr || moved[t] == nullptr) continue;
        AllowDeviations(*moved[t], kTimesTheDeviation, *tensors[t]);
      }
    }
  }
  return widened;
}

}  // namespace lockstep
