#include "absl/strings/str_cat.h"
#include "oracles/oracle.h"

namespace lockstep {
namespace {

// An empty tensor has no memory to share.
bool IsComparable(const CallPair& pair, size_t output) {
  const ObservedOutput& expected = pair.expected.outputs[output];
  return expected.storage != ObservedOutput::kUnknownStorage &&
         pair.actual.outputs[output].storage != ObservedOutput::kUnknownStorage &&
         expected.tensor.element_count() > 0;
}

// The first input or earlier output whose memory the output shares, or "".
std::string SharedWith(const CallPair& pair, const CallObservation& side, size_t output) {
  const int storage = side.outputs[output].storage;
  if (storage < pair.call().storages.size()) {
    const std::string& name = pair.call().storages[storage].name;
    for (size_t i = 0; i < pair.program.inputs.size(); ++i) {
      if (pair.call().bindings[i].storage == name) return "input " + pair.program.inputs[i].name;
    }
    return "storage " + name;
  }
  for (size_t earlier = 0; earlier < output; ++earlier) {
    if (IsComparable(pair, earlier) && side.outputs[earlier].storage == storage) {
      return pair.OutputName(earlier);
    }
  }
  return "";
}

std::string Phrase(const std::string& shared_with) {
  return shared_with.empty() ? "memory of its own" : "the memory of " + shared_with;
}

}  // namespace

void CheckAliasing(const CallPair& pair, Comparison& result) {
  for (size_t i = 0; i < pair.expected.outputs.size(); ++i) {
    if (!IsComparable(pair, i)) continue;
    const std::string expected = SharedWith(pair, pair.expected, i);
    const std::string actual = SharedWith(pair, pair.actual, i);
    if (expected == actual) continue;
    result.divergences.push_back(
        pair.Diverged(DivergenceKind::kAlias, i,
                      absl::StrCat(pair.OutputName(i), " has ", Phrase(actual), ", expected ",
                                   Phrase(expected))));
  }
}

}  // namespace lockstep
