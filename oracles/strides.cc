#include "absl/strings/str_cat.h"
#include "oracles/oracle.h"
#include "oracles/tensors.h"

namespace lockstep {
namespace {

// The stride of a dimension of size 1, or of an empty tensor, addresses nothing.
bool StridesDiffer(const ObservedTensor& expected, const ObservedTensor& actual) {
  if (expected.strides.empty() || actual.strides.empty() || expected.sizes != actual.sizes ||
      expected.element_count() == 0) {
    return false;
  }
  for (size_t dim = 0; dim < expected.sizes.size(); ++dim) {
    if (expected.sizes[dim] > 1 && expected.strides[dim] != actual.strides[dim]) return true;
  }
  return false;
}

}  // namespace

void CheckStrides(const CallPair& pair, Comparison& result) {
  for (size_t i = 0; i < pair.expected.outputs.size(); ++i) {
    const ObservedTensor& expected = pair.expected.outputs[i].tensor;
    const ObservedTensor& actual = pair.actual.outputs[i].tensor;
    if (!StridesDiffer(expected, actual)) continue;
    result.divergences.push_back(
        pair.Diverged(DivergenceKind::kStride, i,
                      absl::StrCat(pair.OutputName(i), " has strides ", ListText(actual.strides),
                                   ", expected ", ListText(expected.strides))));
  }
}

}  // namespace lockstep
