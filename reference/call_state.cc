#include "reference/call_state.h"

#include <algorithm>
#include <utility>

#include "program/data.h"
#include "program/status.h"
#include "reference/autograd/sweep.h"
#include "reference/observe.h"
#include "reference/ops/jagged.h"

namespace lockstep::reference {
namespace {

Value ScalarInput(const Input& input, const Arg& scalar) {
  const bool is_real = scalar.kind == Arg::Kind::kFloat;
  if (input.kind == Input::Kind::kFloat) {
    return Value::Number(Exact(is_real ? scalar.real : scalar.integer, DType::kFloat64));
  }
  if (input.kind == Input::Kind::kInt) return Value::Int(scalar.integer);
  return input.kind == Input::Kind::kBool ? Value::Bool(scalar.integer != 0) : Value();
}

Mode WithoutGradients() { return {.no_grad_depth = 1}; }

// An observed element has a value and a radius, and the target's answer has a value beside them.
constexpr int64_t kBytesPerObservedElement = 24;
constexpr int64_t kBytesPerObservedTensor = 512;

}  // namespace

CallState::CallState(Budget& budget, bool no_grad) : interpreter_(budget), no_grad_(no_grad) {
  if (no_grad) machine().mode = WithoutGradients();
}

absl::Status CallState::AddStorage(const Storage& storage) {
  RETURN_IF_ERROR(WithContext(CheckSizes({storage.size}), "storage `" + storage.name + "`"));
  {
    const Budget::Scratch room(machine().budget, BytesOfElements(storage.size));
    RETURN_IF_ERROR(machine().Charge(8 * storage.size));
  }
  const ObservedTensor initial = InitialElements(storage);
  Array array{storage.dtype, {storage.size}};
  array.elements.reserve(storage.size);
  for (const double real : initial.reals) array.elements.push_back(Exact(real, storage.dtype));
  for (const int64_t whole : initial.ints) array.elements.push_back(Integer(whole, storage.dtype));
  Tensor whole = machine().Allocate(std::move(array));
  whole.trust = LayoutTrust::kFixed;
  whole.object = machine().NewId();
  whole.buffer->input_storage = static_cast<int>(storages_.size());
  whole.memory().is_input = true;
  // It is outside every region, even if one is open now.
  whole.memory().id = -1 - static_cast<int>(storages_.size());
  storages_.push_back({storage.name, std::move(whole)});
  return absl::OkStatus();
}

absl::StatusOr<Tensor> CallState::WholeStorage(const std::string& name) const {
  for (const NamedStorage& storage : storages_) {
    if (storage.name == name) return storage.whole;
  }
  return Invalid("there is no storage `", name, "`");
}

absl::StatusOr<Value> CallState::BindTensor(const Input& input, const Binding& binding) {
  ASSIGN_OR_RETURN(Tensor tensor, WholeStorage(binding.storage));
  ASSIGN_OR_RETURN(tensor.layout, Strided({binding.sizes, binding.strides, binding.offset},
                                          tensor.storage_size()));
  const Budget::Scratch scratch(machine().budget,
                                binding.requires_grad ? BytesOfElements(tensor.layout.count()) : 0);
  RETURN_IF_ERROR(machine().Charge(8 * tensor.layout.count()));
  Memory& memory = tensor.memory();
  if (memory.has_written_history || (memory.version > 0 && binding.requires_grad)) {
    return Invalid("its storage has been written, and gradients are involved");
  }
  if (binding.requires_grad && !IsFloating(tensor.dtype)) {
    return Invalid("only a float tensor can require a gradient");
  }
  tensor.history = std::make_shared<History>();
  tensor.object = 0;
  if (binding.requires_grad) tensor = machine().MakeLeaf(tensor, 0);
  Value value = Value::Of(tensor);
  if (input.kind == Input::Kind::kJagged) {
    ASSIGN_OR_RETURN(const Tensor offsets, WholeStorage(binding.offsets));
    std::optional<Tensor> lengths;
    if (!binding.lengths.empty()) {
      ASSIGN_OR_RETURN(lengths, WholeStorage(binding.lengths));
    }
    ASSIGN_OR_RETURN(value, MakeJagged(machine(), tensor, offsets, lengths));
  }
  ++memory.bound_inputs;
  memory.is_module_state =
      input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer;
  memory.holds_leaf = memory.holds_leaf || binding.requires_grad;
  return value;
}

absl::Status CallState::Bind(const Input& input, const Binding& binding) {
  const absl::StatusOr<Value> value = Budget::Guard([&] {
    return input.has_storage() ? BindTensor(input, binding) : ScalarInput(input, binding.scalar);
  });
  RETURN_IF_ERROR(WithContext(value.status(), "input `" + input.name + "`"));
  interpreter_.Define(input.name, *value, /*lasting=*/true);
  inputs_.push_back({input});
  if (input.has_storage() && binding.requires_grad) inputs_.back().leaf = value->tensor;
  return absl::OkStatus();
}

absl::StatusOr<Array> CallState::RunHooks(const std::vector<Hook>& hooks, Array gradient) {
  for (const bool after_accumulation : {false, true}) {
    for (const Hook& hook : hooks) {
      if (hook.after_accumulation != after_accumulation) continue;
      Tensor param = machine().Allocate(gradient);
      if (!after_accumulation) param.read_only_because = "is the gradient given to a plain hook";
      ASSIGN_OR_RETURN(const Tensors outputs, interpreter_.RunRegion(hook.body, {param}));
      const Tensor& result = after_accumulation || outputs.empty() ? param : outputs.front();
      RETURN_IF_ERROR(machine().CheckReadable(result));
      if (result.dtype != gradient.dtype || result.sizes() != gradient.sizes) {
        return Invalid("a hook changes the gradient's shape or dtype");
      }
      gradient = machine().Read(result);
    }
  }
  return gradient;
}

absl::Status CallState::RunBackward(const Values& outputs,
                                    const std::vector<double>& cotangent_pattern,
                                    const std::vector<Input>& inputs,
                                    CallObservation& observation) {
  Machine& state = machine();
  std::vector<int> roots;
  std::vector<Elements> seeded(outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Tensor& tensor = outputs[k].tensor;
    if (tensor.buffer == nullptr || state.Tracked(tensor) == 0) continue;
    roots.push_back(tensor.history->step);
    state.budget.Hold(BytesOfElements(tensor.layout.count()));
    RETURN_IF_ERROR(state.Charge(0));
    seeded[k] =
        state.Read(tensor.dtype == DType::kComplex64 ? ViewAsReal(tensor) : tensor).elements;
  }
  if (roots.empty()) return absl::OkStatus();
  std::vector<Array> leaves;
  for (const BoundInput& bound : inputs_) {
    state.budget.Hold(bound.leaf ? BytesOfElements(bound.leaf->layout.count()) : 0);
    RETURN_IF_ERROR(state.Charge(0));
    leaves.push_back(bound.leaf ? state.Read(*bound.leaf) : Array());
  }

  const SweepRange range{.end = state.tape.size()};
  ASSIGN_OR_RETURN(Reach reach, FindReach(state.steps, roots, 0, range));
  const ModeScope scope(state);
  state.mode = WithoutGradients();
  ReverseSweep sweep(state.tape, range, std::move(reach.live_nodes));
  for (size_t k = 0; k < seeded.size(); ++k) {
    for (size_t i = 0; i < seeded[k].size(); ++i) {
      const double weight = cotangent_pattern[(i + k * kCotangentShift) % cotangent_pattern.size()];
      sweep.Seed(seeded[k][i], Exact(weight, seeded[k][i].dtype));
    }
  }
  RETURN_IF_ERROR(sweep.Run());

  for (size_t i = 0; i < inputs_.size(); ++i) {
    const BoundInput& bound = inputs_[i];
    if (!bound.leaf || !reach.steps[bound.leaf->history->step]) continue;
    const bool certain = reach.certain_steps[bound.leaf->history->step];
    const auto given = std::find_if(inputs.begin(), inputs.end(), [&](const Input& input) {
      return input.name == bound.input.name;
    });
    for (Element& element : leaves[i].elements) element = sweep.Gradient(element);
    const bool may_be_absent =
        !certain && std::all_of(leaves[i].elements.begin(), leaves[i].elements.end(),
                                [](const Element& g) { return g.may_be_zero(); });
    const std::vector<Hook>& hooks = (given != inputs.end() ? *given : bound.input).hooks;
    if (may_be_absent && !hooks.empty()) {
      return Invalid("the hooks of `", bound.input.name, "` may be given no gradient");
    }
    ASSIGN_OR_RETURN(const Array gradient, RunHooks(hooks, std::move(leaves[i])));

    observation.gradients[i] = Observe(state, gradient);
    observation.gradients[i]->may_be_absent = may_be_absent;
  }
  return absl::OkStatus();
}

absl::Status CallState::ChargeForObserving(const Values& outputs) {
  std::vector<const Tensor*> tensors;
  for (const Value& output : outputs) {
    if (output.tensor.buffer != nullptr) tensors.push_back(&output.tensor);
  }
  for (const NamedStorage& storage : storages_) tensors.push_back(&storage.whole);
  for (const BoundInput& bound : inputs_) {
    if (bound.leaf && !no_grad_) tensors.push_back(&*bound.leaf);
  }
  int64_t total = 0;
  int64_t largest = 0;
  for (const Tensor* tensor : tensors) {
    total += tensor->layout.count();
    largest = std::max(largest, tensor->layout.count());
  }
  machine().budget.Keep(total * kBytesPerObservedElement +
                        std::ssize(outputs) * kBytesPerObservedTensor);
  const Budget::Scratch scratch(machine().budget, BytesOfElements(largest));
  return machine().Charge(total);
}

absl::StatusOr<CallObservation> CallState::Finish(const std::vector<std::string>& outputs,
                                                  const std::vector<double>& cotangent_pattern,
                                                  const std::vector<Input>& inputs) {
  Values values;
  for (const std::string& name : outputs) {
    const Value* value = interpreter_.Find(name);
    if (value == nullptr) return Invalid("output `", name, "` is not defined");
    if (value->tensor.buffer != nullptr) {
      RETURN_IF_ERROR(WithContext(machine().CheckReadable(value->tensor), "output `" + name + "`"));
    }
    if (value->is_jagged() && value->rows->has_holes)
      return Invalid("output `", name, "` has holes");
    values.push_back(*value);
  }
  RETURN_IF_ERROR(WithContext(ChargeForObserving(values), "the results"));
  CallObservation observation;
  observation.outputs = ObserveOutputs(machine(), values, static_cast<int>(storages_.size()));
  observation.gradients.resize(inputs_.size());
  if (!no_grad_) {
    const auto backward = [&] {
      return RunBackward(values, cotangent_pattern, inputs, observation);
    };
    RETURN_IF_ERROR(WithContext(Budget::Guard(backward), "backward"));
  }
  for (const NamedStorage& storage : storages_) {
    observation.storages.push_back(Observe(machine(), storage.whole));
  }
  return observation;
}

}  // namespace lockstep::reference
