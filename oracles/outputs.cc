#include <array>

#include "absl/strings/str_cat.h"
#include "oracles/oracle.h"
#include "oracles/tensors.h"

namespace lockstep {
namespace {

std::optional<TensorMismatch> CompareOutputs(const ObservedOutput& expected,
                                             const ObservedOutput& actual, ElementCounts& counts) {
  constexpr std::array kKinds = {"a tensor", "a jagged tensor", "a Python scalar", "None"};
  if (expected.kind != actual.kind) {
    return TensorMismatch{DivergenceKind::kDType,
                          absl::StrCat("is ", kKinds[static_cast<int>(actual.kind)], ", expected ",
                                       kKinds[static_cast<int>(expected.kind)])};
  }
  if (expected.kind == ObservedOutput::Kind::kNone) return std::nullopt;
  if (expected.row_lengths != actual.row_lengths) {
    return TensorMismatch{DivergenceKind::kShape,
                          absl::StrCat("has rows of lengths ", ListText(actual.row_lengths),
                                       ", expected ", ListText(expected.row_lengths))};
  }
  return CompareTensors(expected.tensor, actual.tensor, counts);
}

}  // namespace

void CheckOutputs(const CallPair& pair, Comparison& result) {
  for (size_t i = 0; i < pair.expected.outputs.size(); ++i) {
    const ObservedOutput& expected = pair.expected.outputs[i];
    const std::optional<TensorMismatch> mismatch = CompareOutputs(
        expected, pair.actual.outputs[i], result.values_by_dtype[expected.tensor.dtype]);
    if (!mismatch) continue;
    result.divergences.push_back(
        pair.Diverged(mismatch->kind, i, absl::StrCat(pair.OutputName(i), " ", mismatch->message)));
    result.divergences.back().elements = mismatch->elements;
  }
}

}  // namespace lockstep
