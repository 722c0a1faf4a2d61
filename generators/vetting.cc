#include "generators/vetting.h"

#include <algorithm>
#include <cmath>

#include "generators/profile.h"
#include "program/check.h"
#include "program/status.h"
#include "program/traverse.h"
#include "program/unsupported.h"
#include "reference/evaluate.h"

namespace lockstep::gen {
namespace {

constexpr int kOpsOfAllFamilies = 15;
constexpr double kMostUndecidedValues = 0.1;
constexpr double kMostUndecidedGradients = 0.2;
constexpr double kMostUndecidedOutputs = 0.75;
constexpr double kLeewayOfNearMisses = 3;

struct Tally {
  void Add(const ObservedTensor& tensor) {
    elements += static_cast<double>(tensor.element_count());
    double scale = 0;
    for (const double real : tensor.reals) {
      if (std::isfinite(real)) scale = std::max(scale, std::abs(real));
    }
    for (const double radius : tensor.radii) {
      rounded |= radius != 0;
      undecided += static_cast<double>(!(radius <= 0.1 * scale));
    }
  }

  double elements = 0;
  double undecided = 0;
  bool rounded = false;
};

}  // namespace

absl::StatusOr<GeneratedProgram> Vet(const Profile& profile, Program program, bool is_near_miss) {
  if (program.body.ops.empty()) return Invalid("no op could be drawn");
  if (CountOps(program) > 3 * profile.max_ops + kOpsOfAllFamilies) return Invalid("too many ops");
  RETURN_IF_ERROR(CheckProgram(program));
  ASSIGN_OR_RETURN(Observation expected, Evaluate(program));
  if (const std::string word = FirstUnsupported(profile.unsupported, program, expected);
      !word.empty()) {
    return Invalid("the target does not take ", word);
  }
  Tally values;
  Tally outputs;
  Tally gradients;
  for (const CallObservation& call : expected.calls) {
    for (const ObservedOutput& output : call.outputs) {
      values.Add(output.tensor);
      outputs.Add(output.tensor);
    }
    for (const ObservedTensor& storage : call.storages) values.Add(storage);
    for (const std::optional<ObservedTensor>& gradient : call.gradients) {
      if (gradient) gradients.Add(*gradient);
    }
  }
  if (profile.exact && (values.rounded || gradients.rounded)) return Invalid("a result is rounded");
  const double leeway = is_near_miss ? kLeewayOfNearMisses : 1;
  if (values.undecided > leeway * kMostUndecidedValues * values.elements ||
      outputs.undecided > kMostUndecidedOutputs * outputs.elements ||
      gradients.undecided > leeway * kMostUndecidedGradients * gradients.elements) {
    return Invalid("too many elements are undecided");
  }
  return GeneratedProgram{std::move(program), std::move(expected)};
}

bool ComparesGradients(const Observation& observation) {
  return std::any_of(
      observation.calls.begin(), observation.calls.end(), [](const CallObservation& call) {
        return std::any_of(call.gradients.begin(), call.gradients.end(),
                           [](const auto& gradient) { return gradient.has_value(); });
      });
}

}  // namespace lockstep::gen
