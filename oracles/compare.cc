#include "oracles/compare.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "oracles/oracle.h"

namespace lockstep {
namespace {

constexpr size_t kNoSubject = -1;
constexpr int kMostUndecidedPercent = 90;

Divergence Raised(const CallPair& pair, const Failure& failure) {
  const bool in_backward = failure.phase == Failure::Phase::kBackward;
  Divergence divergence = pair.Diverged(
      DivergenceKind::kError, kNoSubject,
      absl::StrCat(in_backward ? "backward" : "forward", " raises ", failure.message));
  divergence.in_backward = in_backward;
  divergence.error = failure.message;
  return divergence;
}

// What is missing from, or too much in, the target's answer; "" if it has the right parts.
std::string Miscount(const CallPair& pair) {
  const auto differs = [](const char* what, size_t actual, size_t expected) {
    return absl::StrCat("the target reports ", actual, " ", what, ", expected ", expected);
  };
  const CallObservation& expected = pair.expected;
  const CallObservation& actual = pair.actual;
  if (actual.outputs.size() != expected.outputs.size()) {
    return differs("outputs", actual.outputs.size(), expected.outputs.size());
  }
  if (actual.storages.size() != expected.storages.size()) {
    return differs("storages", actual.storages.size(), expected.storages.size());
  }
  if (!actual.gradients.empty() && actual.gradients.size() != pair.program.inputs.size()) {
    return differs("gradients", actual.gradients.size(), pair.program.inputs.size());
  }
  return "";
}

void CompareCalls(const Program& program, const Observation& expected, const Observation& actual,
                  Comparison& result) {
  const CallObservation nothing;
  for (size_t i = 0; i < expected.calls.size(); ++i) {
    const CallPair pair{program, static_cast<int>(i), expected.calls[i],
                        i < actual.calls.size() ? actual.calls[i] : nothing};
    if (pair.actual.failure) {
      result.divergences.push_back(Raised(pair, *pair.actual.failure));
      return;
    }
    if (const std::string miscount = Miscount(pair); !miscount.empty()) {
      result.divergences.push_back(pair.Diverged(DivergenceKind::kShape, kNoSubject, miscount));
      return;
    }
    for (const auto oracle :
         {CheckOutputs, CheckStorages, CheckGradients, CheckAliasing, CheckStrides}) {
      oracle(pair, result);
    }
  }
}

}  // namespace

Comparison Compare(const Program& program, const Observation& expected, const Observation& actual) {
  if (actual.outcome == Observation::Outcome::kUnsupported) {
    return {.verdict = Verdict::kUnsupported, .reason = actual.detail};
  }
  Comparison result;
  const std::string first_line = actual.detail.substr(0, actual.detail.find('\n'));
  const bool ran = actual.outcome == Observation::Outcome::kRan;
  if (ran) {
    CompareCalls(program, expected, actual, result);
  } else {
    const bool hung = actual.outcome == Observation::Outcome::kHung;
    result.divergences.push_back(
        {.kind = hung ? DivergenceKind::kHang : DivergenceKind::kCrash,
         .message = absl::StrCat(hung ? "the target hangs: " : "the target crashes: ", first_line),
         .error = actual.detail});
  }
  for (Divergence& divergence : result.divergences) {
    if (ran && !first_line.empty()) absl::StrAppend(&divergence.message, " [", first_line, "]");
  }
  for (const auto& [dtype, counts] : result.values_by_dtype) result.values.Add(counts);
  for (const auto& [dtype, counts] : result.gradients_by_dtype) result.gradients.Add(counts);
  std::stable_sort(result.divergences.begin(), result.divergences.end(),
                   [](const Divergence& a, const Divergence& b) {
                     return std::tuple(IsMinor(a.kind), a.call, a.kind) <
                            std::tuple(IsMinor(b.kind), b.call, b.kind);
                   });
  ElementCounts all = result.values;
  all.Add(result.gradients);
  if (all.undecided * 100 > all.compared * kMostUndecidedPercent) {
    result.Doubt(absl::StrCat("over ", kMostUndecidedPercent, "% of the elements are undecided"));
  }
  if (!result.divergences.empty()) result.verdict = Verdict::kDiverged;
  return result;
}

}  // namespace lockstep
