#pragma once

#include "compiled/cuda/frontend/specialise/value.h"

namespace lockstep::cuda {

// As in PyTorch, a fresh result is batched when an argument is, even if it is a constant. Results
// in the first `older_storages` storages are not fresh.
void InheritBatchedness(Memory& memory, const Values& arguments, const Values& results,
                        int older_storages);

}  // namespace lockstep::cuda
