#include "compiled/cuda/frontend/trace/trace.h"

#include <utility>

namespace lockstep::cuda {

prim::HostTensor Trace::ReadBack(ValueId value) {
  if (ok()) {
    absl::StatusOr<prim::HostTensor> result = reader_(value);
    if (result.ok() && result->type == type(value)) return *std::move(result);
    Reject(result.ok() ? Internal("a segment returned the wrong type") : result.status());
  }
  return prim::HostTensor::Zeros(type(value));
}

ValueId Trace::Annotate(ValueId value, Note note) {
  const ValueId id = Append({.op = prim::Op::kReshape, .operands = {value}, .type = type(value)});
  notes_.resize(id + 1);
  notes_[id] = std::make_unique<Note>(std::move(note));
  return id;
}

const Note* Trace::note(ValueId id) const {
  return id < notes_.size() ? notes_[id].get() : nullptr;
}

ValueId Trace::Placeholder(prim::TensorType type, BatchLevels levels) {
  GrowTables();
  levels_.push_back(levels);
  return Parameter(std::move(type));
}

BatchLevels Trace::levels(ValueId id) {
  GrowTables();
  return levels_[id];
}

void Trace::GrowTables() {
  for (ValueId id = levels_.size(); id < graph().size(); ++id) {
    BatchLevels levels = 0;
    for (ValueId operand : graph().node(id).operands) levels |= levels_[operand];
    if (const Note* annotation = note(id)) {
      levels |= annotation->levels;
      for (ValueId input : annotation->inputs) levels |= levels_[input];
    }
    levels_.push_back(levels);
  }
}

}  // namespace lockstep::cuda
