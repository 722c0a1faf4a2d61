#include "compiled/cuda/frontend/batch/batching.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiled/cuda/frontend/planted/plant.h"
#include "compiled/cuda/frontend/trace/custom_call.h"

namespace lockstep::cuda {
namespace {

Expr LoopOverEntries(const BatchedNode& batched) {
  Trace& trace = batched.operands[0].trace();
  std::vector<Expr> entries;
  for (int64_t entry = 0; entry < batched.batching.size(); ++entry) {
    prim::Node node = batched.node;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (batched.Varies(i)) node.operands[i] = batched.Whole(i).Select(0, entry).id();
    }
    entries.emplace_back(trace, trace.Append(std::move(node)));
  }
  return Stack(entries, 0);
}

}  // namespace

Shape BatchedNode::WholeShape() const {
  Shape shape = node.type.shape;
  shape.insert(shape.begin(), batching.size());
  return shape;
}

Expr Batching::Entry(Expr batch) {
  prim::TensorType type = batch.type();
  if (batch.size(0) != size_ || type.shape.empty()) {
    trace_.Reject(Invalid("the inputs of vmap differ in batch size"));
    return batch;
  }
  type.shape.erase(type.shape.begin());
  const ValueId entry = trace_.Placeholder(std::move(type), trace_.levels(batch.id()) | level_);
  whole_[entry] = batch.id();
  return batch.With(entry);
}

Expr Batching::Whole(Expr entry) {
  if (Varies(entry)) {
    for (ValueId id : Pending(entry.id())) {
      if (trace_.ok() && !whole_.contains(id)) Rewrite(id);
    }
    if (auto found = whole_.find(entry.id()); found != whole_.end()) {
      return entry.With(found->second);
    }
  }
  Shape shape = entry.shape();
  shape.insert(shape.begin(), size_);
  return entry.BroadcastTo(shape);
}

std::vector<ValueId> Batching::Pending(ValueId entry) const {
  std::vector<ValueId> pending;
  std::unordered_set<ValueId> seen;
  const auto visit = [&](ValueId id) {
    if ((trace_.levels(id) & level_) != 0 && !whole_.contains(id) && seen.insert(id).second) {
      pending.push_back(id);
    }
  };
  visit(entry);
  for (size_t next = 0; next < pending.size(); ++next) {
    const ValueId id = pending[next];
    const Note* note = trace_.note(id);
    if (note != nullptr) std::for_each(note->inputs.begin(), note->inputs.end(), visit);
    if (note != nullptr && note->kind == Note::Kind::kCustom) continue;
    for (ValueId operand : trace_.graph().node(id).operands) visit(operand);
  }
  std::sort(pending.begin(), pending.end());
  return pending;
}

void Batching::Rewrite(ValueId id) {
  if (const Note* note = trace_.note(id)) {
    const ValueId whole = RewriteAnnotated(id, *note);
    whole_[id] = whole;
    return;
  }
  const prim::Node node = trace_.node(id);
  if (node.operands.empty()) {
    trace_.Reject(Invalid("a value escaped from a vmap"));
    return;
  }
  BatchedNode batched{*this, node};
  for (ValueId operand : node.operands) batched.operands.emplace_back(trace_, operand);
  const Expr whole = method_ == Method::kLoop && size_ > 0
                         ? LoopOverEntries(batched)
                         : PlantInBatchingRule(batched, ApplyBatchingRule(batched));
  if (whole.shape() != batched.WholeShape()) {
    trace_.Reject(Internal("batching changed the shape of a ", prim::OpName(node.op)));
  }
  whole_[id] = whole.id();
}

ValueId Batching::RewriteAnnotated(ValueId id, const Note& note) {
  if (note.kind == Note::Kind::kCustom) {
    const std::vector<Expr> outputs = note.call->Batch(*this);
    for (size_t i = 0; i < note.call->outputs.size(); ++i) {
      const Expr entry = note.call->outputs[i];
      if (i >= outputs.size() || outputs[i].type() != Whole(entry.Filled(0)).type()) {
        trace_.Reject(Invalid("a vmap rule must give the dtypes and shapes that the body does"));
        return id;
      }
      whole_[entry.id()] = outputs[i].id();
    }
    return whole_[id];
  }
  Note rewritten = note;
  rewritten.levels &= ~level_;
  for (ValueId& input : rewritten.inputs) input = Whole({trace_, input}).id();
  const Expr value = Whole({trace_, trace_.graph().node(id).operands[0]});
  return trace_.Annotate(value.id(), std::move(rewritten));
}

}  // namespace lockstep::cuda
