#include "compiled/cuda/frontend/specialise/batchedness.h"

#include "compiled/cuda/frontend/functionalise/memory.h"

namespace lockstep::cuda {
namespace {

BatchLevels LevelsOf(Memory& memory, const Values& values) {
  BatchLevels levels = 0;
  for (const Value& value : values) {
    levels |= value.tensor ? memory.Levels(*value.tensor) : LevelsOf(memory, value.items);
  }
  return levels;
}

}  // namespace

void InheritBatchedness(Memory& memory, const Values& arguments, const Values& results,
                        int older_storages) {
  Trace& trace = memory.trace();
  const BatchLevels levels = LevelsOf(memory, arguments);
  for (const Value& result : results) {
    if (!result.tensor || result.tensor->backing->storage < older_storages) continue;
    Expr& contents = result.tensor->backing->contents;
    if ((levels & ~trace.levels(contents.id())) != 0) {
      contents = contents.With(trace.Annotate(contents.id(), {.levels = levels}));
    }
  }
}

}  // namespace lockstep::cuda
