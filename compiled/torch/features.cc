#include "compiled/torch/features.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "program/op_spec.h"
#include "program/shape.h"

namespace lockstep {
namespace {

using Features = std::set<std::string>;
using Strings = std::vector<std::string>;

const char* KindOf(const CustomOp& op) {
  return op.kind == CustomOp::Kind::kLibrary ? "library op" : "function";
}

Strings WordsFor(const Program& program, const Op& op) {
  const OpSpec& spec = SpecOf(op);
  Strings words = {op.name};
  if (spec.mutates_first_arg) words.emplace_back("write");
  if (spec.data_dependent) words.emplace_back("data dependent");
  if (spec.category == "jagged") words.emplace_back("jagged");
  if (spec.category == "factory") words.emplace_back("factory");
  if (op.name == "opaque" && ArgNamed(op, "mutates").integer != 0) words.emplace_back("write");
  if (op.name == "batch_norm" && ArgNamed(op, "training") != Arg::Bool(false) &&
      !ArgNamed(op, "running_mean").is_none()) {
    words.emplace_back("write");
  }
  if (op.name != "call") return words;
  const CustomOp& custom = *program.FindCustomOp(ArgNamed(op, "name").text);
  words.emplace_back(KindOf(custom));
  if (!custom.mutates.empty()) words.emplace_back("write");
  if (custom.backward) words.emplace_back("backward rule");
  if (custom.jvp) words.emplace_back("jvp rule");
  if (custom.vmap) words.emplace_back("vmap rule");
  return words;
}

void AddOps(const Program& program, const Region& region, Strings around, Features& features) {
  for (const Op& op : region.ops) {
    for (const std::string& word : WordsFor(program, op)) {
      features.insert(word);
      for (const std::string& outer : around) features.insert(absl::StrCat(word, " in ", outer));
    }
    around.push_back(op.name);
    for (const Region& inner : op.regions) AddOps(program, inner, around, features);
    around.pop_back();
  }
}

bool ReturnsScalar(const Program& program) {
  std::set<std::string> scalars;
  for (const Input& input : program.inputs) {
    if (!input.has_storage()) scalars.insert(input.name);
  }
  for (const Op& op : program.body.ops) {
    if (SpecOf(op).category == "scalar") scalars.insert(op.results.begin(), op.results.end());
  }
  return std::any_of(program.body.outputs.begin(), program.body.outputs.end(),
                     [&](const std::string& output) { return scalars.contains(output); });
}

bool IsContiguous(const Binding& binding) {
  return binding.strides == ContiguousStrides(binding.sizes);
}

const Storage& StorageOf(const Call& call, size_t input) {
  return call.storages[call.StorageIndex(call.bindings[input].storage)];
}

bool HasSameLayout(const Call& call, const Call& other_call, size_t input) {
  const Binding& binding = call.bindings[input];
  const Binding& other = other_call.bindings[input];
  return StorageOf(call, input).dtype == StorageOf(other_call, input).dtype &&
         binding.sizes.size() == other.sizes.size() && binding.offset == other.offset &&
         ((IsContiguous(binding) && IsContiguous(other)) ||
          (binding.sizes == other.sizes && binding.strides == other.strides));
}

void AddInput(const Program& program, size_t index, Features& features) {
  const Input& input = program.inputs[index];
  const auto add_if = [&](bool condition, const char* feature) {
    if (condition) features.insert(feature);
  };
  add_if(input.kind == Input::Kind::kParameter, "parameter");
  add_if(input.kind == Input::Kind::kBuffer, "buffer");
  add_if(input.kind == Input::Kind::kJagged, "jagged");
  add_if(input.kind == Input::Kind::kNone, "None input");
  add_if(!input.has_storage() && input.kind != Input::Kind::kNone, "scalar input");
  add_if(!input.hooks.empty(), "hook");
  for (const Hook& hook : input.hooks) AddOps(program, hook.body, {"hook"}, features);

  const bool is_state = input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer;
  const Call& first = program.calls[0];
  for (const Call& call : program.calls) {
    const Binding& binding = call.bindings[index];
    add_if(binding.scalar != first.bindings[index].scalar, "scalar changes");
    if (!input.has_storage()) continue;
    const bool trains = binding.requires_grad && !program.options.no_grad;
    add_if(trains, "gradients");
    add_if(trains && input.kind == Input::Kind::kParameter, "trained parameter");
    add_if(binding.sizes != first.bindings[index].sizes, "shapes change");
    add_if(is_state && StorageOf(call, index).data != StorageOf(first, index).data,
           "state changes");
    add_if(!HasSameLayout(call, first, index), "layout changes");
    for (size_t other = 0; other < index; ++other) {
      add_if(call.bindings[other].storage == binding.storage, "shared storage");
    }
  }
}

}  // namespace

Features TorchFeatures(const Program& program) {
  Features features;
  AddOps(program, program.body, {}, features);
  for (const CustomOp& op : program.custom_ops) {
    AddOps(program, op.body, {KindOf(op)}, features);
    for (const std::optional<Region>* rule : {&op.backward, &op.jvp, &op.vmap}) {
      if (*rule) AddOps(program, **rule, {}, features);
    }
  }
  for (size_t i = 0; i < program.inputs.size(); ++i) AddInput(program, i, features);
  for (const Arg& entry : program.options.config) {
    if (entry.integer != 0) features.insert(entry.keyword);
  }
  if (ReturnsScalar(program)) features.insert("scalar output");
  if (program.calls.size() > 1) features.insert("several calls");
  return features;
}

}  // namespace lockstep
