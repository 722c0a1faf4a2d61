#include <algorithm>

#include "absl/strings/str_cat.h"
#include "oracles/oracle.h"
#include "oracles/tensors.h"

namespace lockstep {
namespace {

ObservedTensor ZerosLike(const ObservedTensor& tensor) {
  return {.dtype = tensor.dtype,
          .sizes = tensor.sizes,
          .reals = std::vector<double>(tensor.reals.size()),
          .ints = std::vector<int64_t>(tensor.ints.size())};
}

}  // namespace

void CheckGradients(const CallPair& pair, Comparison& result) {
  // A target that does no backward pass, such as an exporter, reports no gradients at all.
  if (pair.actual.gradients.empty()) {
    result.lacks_gradients |= std::ranges::any_of(
        pair.expected.gradients, [](const auto& gradient) { return gradient.has_value(); });
    return;
  }
  for (size_t i = 0; i < pair.expected.gradients.size(); ++i) {
    const std::optional<ObservedTensor>& expected = pair.expected.gradients[i];
    const std::optional<ObservedTensor>& actual = pair.actual.gradients[i];
    if (!expected && !actual) continue;
    const std::optional<TensorMismatch> mismatch = CompareTensors(
        expected ? *expected : ZerosLike(*actual), actual ? *actual : ZerosLike(*expected),
        result.gradients_by_dtype[(expected ? expected : actual)->dtype]);
    if (!mismatch && expected && (actual || expected->may_be_absent)) continue;

    std::string message = absl::StrCat("the gradient of ", pair.program.inputs[i].name, " ");
    if (!actual) {
      message += mismatch ? "is None, expected one that is not zero" : "is None, expected zeros";
    } else if (!expected) {
      message += mismatch ? "is not zero, expected None" : "is all zeros, expected None";
    } else {
      message += mismatch->message;
    }
    Divergence divergence = pair.Diverged(
        mismatch ? DivergenceKind::kGradient : DivergenceKind::kAbsentGradient, i, message);
    divergence.in_backward = true;
    if (mismatch) divergence.elements = mismatch->elements;
    result.divergences.push_back(std::move(divergence));
  }
}

}  // namespace lockstep
