// Gives one input, or all that have its dtype, another dtype.

#include "generators/mutators/mutators.h"
#include "generators/profile.h"
#include "generators/weights.h"

namespace lockstep::gen {

bool ChangeDType(const Profile& profile, Random& random, Program& program) {
  if (program.inputs.empty()) return false;
  const size_t input = random.Index(program.inputs.size());
  if (!program.inputs[input].has_storage()) return false;
  std::vector<double> weights = profile.dtypes;
  for (double& weight : weights) weight = static_cast<double>(weight > 0);
  const DType dtype = kStorageDTypes[PickWeighted(random, weights)];
  const bool all_alike = random.Chance(0.6);
  for (Call& call : program.calls) {
    const std::string& name = call.bindings[input].storage;
    const DType old = call.storages[call.StorageIndex(name)].dtype;
    for (Storage& storage : call.storages) {
      const bool chosen = storage.name == name || (all_alike && storage.dtype == old);
      // Literal elements are offsets, indices and the like.
      if (chosen && !storage.data.is_literal()) storage.dtype = dtype;
    }
    for (Binding& binding : call.bindings) {
      const int storage = call.StorageIndex(binding.storage);
      binding.requires_grad &= storage >= 0 && IsFloating(call.storages[storage].dtype);
    }
  }
  return true;
}

}  // namespace lockstep::gen
