#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "oracles/oracle.h"
#include "oracles/tensors.h"
#include "program/data.h"

namespace lockstep {
namespace {

std::string StorageName(const CallPair& pair, const Storage& storage) {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < pair.program.inputs.size(); ++i) {
    if (pair.call().bindings[i].storage == storage.name)
      inputs.push_back(pair.program.inputs[i].name);
  }
  if (inputs.empty()) return absl::StrCat("storage ", storage.name);
  return absl::StrCat("the storage of ", absl::StrJoin(inputs, " and "));
}

}  // namespace

void CheckStorages(const CallPair& pair, Comparison& result) {
  for (size_t i = 0; i < pair.expected.storages.size(); ++i) {
    const Storage& storage = pair.call().storages[i];
    const ObservedTensor& expected = pair.expected.storages[i];
    ElementCounts counts;
    const std::optional<TensorMismatch> mismatch =
        CompareTensors(expected, pair.actual.storages[i], counts);
    // Counting storages that the program leaves alone would flatter the undecided share.
    if (counts.undecided > 0 || EncodeElements(expected) != InitialBytes(storage)) {
      result.values_by_dtype[expected.dtype].Add(counts);
    }
    if (!mismatch) continue;
    result.divergences.push_back(pair.Diverged(
        DivergenceKind::kMutation, i,
        absl::StrCat("after the call, ", StorageName(pair, storage), " ", mismatch->message)));
    result.divergences.back().elements = mismatch->elements;
  }
}

}  // namespace lockstep
