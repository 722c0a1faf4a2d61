#include <algorithm>
#include <utility>

#include "reference/interpreter.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

using BatchDims = std::vector<std::optional<int>>;

struct Batch {
  BatchDims dims;
  int64_t size = -1;
};

absl::StatusOr<Batch> ReadBatch(const Tensors& inputs, const Value& in_dims) {
  const Values dims = in_dims.is_list() ? in_dims.items : Values(inputs.size(), in_dims);
  if (dims.size() != inputs.size()) return Invalid("`in_dims` must have an entry for each input");
  Batch batch{BatchDims(inputs.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (dims[i].is_none()) continue;
    if (!dims[i].is_exact_int() || inputs[i].rank() == 0)
      return Invalid("input ", i, " has no such dimension");
    ASSIGN_OR_RETURN(batch.dims[i], WrapDim(dims[i].number.integer, inputs[i].rank()));
    const int64_t size = inputs[i].sizes()[*batch.dims[i]];
    if (batch.size >= 0 && size != batch.size) return Invalid("the inputs differ in batch size");
    batch.size = size;
  }
  if (batch.size <= 0) return Invalid("it needs a batch with an entry");
  return batch;
}

// The loop shows each entry the writes of those before it, and a batched kernel does not. That is
// the same only if nothing else reaches the written memory.
void ProtectSharedInputs(Tensors& inputs, const Tensors& captured) {
  for (Tensor& input : inputs) {
    const auto shares = [&](const Tensor& other) {
      return &other != &input && &other.memory() == &input.memory();
    };
    if (std::any_of(inputs.begin(), inputs.end(), shares) ||
        std::any_of(captured.begin(), captured.end(), shares)) {
      input.read_only_because = "shares its storage with another tensor that `vmap` sees";
    }
  }
}

absl::StatusOr<std::vector<Tensors>> RunEntries(OpCall& call, const Tensors& inputs,
                                                const Batch& batch) {
  std::vector<std::pair<int64_t, int64_t>> versions;
  for (const Tensor& input : inputs)
    versions.emplace_back(input.memory().version, input.memory().saved_version);
  std::vector<Tensors> entries;
  for (int64_t entry = 0; entry < batch.size; ++entry) {
    ModeScope scope(call.machine());
    const int level = scope.PushLevel(Mode::LevelKind::kBatch);
    Tensors params = inputs;
    for (size_t i = 0; i < params.size(); ++i) {
      // PyTorch counts a write once for the whole batch.
      std::tie(params[i].memory().version, params[i].memory().saved_version) = versions[i];
      params[i].buffer->version = versions[i].first;
      if (!batch.dims[i]) continue;
      ASSIGN_OR_RETURN(params[i], ViewOf(inputs[i], [&](const Layout& layout) {
                         return Selected(layout, *batch.dims[i], entry);
                       }));
      params[i].batched |= LevelBit(level);
      params[i].may_be_expanded = inputs[i].may_overlap_itself();
    }
    RETURN_IF_ERROR(call.machine().Charge(200));
    ASSIGN_OR_RETURN(entries.emplace_back(),
                     call.interpreter().RunRegion(call.op().regions[0], params));
  }
  return entries;
}

absl::Status Vmap(OpCall& call) {
  Machine& machine = call.machine();
  Tensors inputs = call.TensorList("inputs");
  ASSIGN_OR_RETURN(const Batch batch, ReadBatch(inputs, call.Arg("in_dims")));
  ProtectSharedInputs(inputs, call.interpreter().Captured(call.op()));
  ASSIGN_OR_RETURN(const std::vector<Tensors> entries, RunEntries(call, inputs, batch));

  const Tensors& first = entries.front();
  std::vector<int64_t> out_dims = call.Ints("out_dims");
  if (out_dims.size() == 1) out_dims.resize(first.size(), out_dims.front());
  if (out_dims.size() != first.size())
    return Invalid("`out_dims` must have an entry for each output");
  for (size_t i = 0; i < first.size(); ++i) {
    std::vector<Array> arrays;
    std::vector<const Tensor*> parts;
    for (const Tensors& outputs : entries) {
      arrays.push_back(machine.Read(outputs[i]));
      parts.push_back(&outputs[i]);
    }
    ASSIGN_OR_RETURN(Array stacked, Stack(std::move(arrays), out_dims[i]));
    RETURN_IF_ERROR(machine.Charge(8 * stacked.count()));
    Tensor result = machine.MayAlias(std::move(stacked),
                                     machine.AddStep("vmap", parts, machine.tape.size()), first[i]);
    // An output that does not vary is expanded over the batch.
    result.may_be_expanded |= (first[i].batched & LevelBit(machine.mode.depth())) == 0;
    if (machine.Tracked(result) == 0) result.history->tracked = first[i].tracked();
    RETURN_IF_ERROR(call.ReturnView(std::move(result)));
  }
  return absl::OkStatus();
}

constexpr OpEntry kOps[] = {{"vmap", Vmap}};

}  // namespace

OpTable BatchingOps() { return kOps; }

}  // namespace lockstep::reference
