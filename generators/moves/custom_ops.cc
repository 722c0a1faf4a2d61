// torch.library ops and autograd.Functions, with their rules.

#include "absl/strings/str_cat.h"
#include "generators/draw/op_draw.h"
#include "generators/moves/moves.h"
#include "generators/moves/regions.h"
#include "generators/operands.h"
#include "program/edit.h"
#include "program/traverse.h"

namespace lockstep::gen {
namespace {

Values Joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Something like `model` that is linear in `seeds`, the cotangents or tangents. A rule that was not
// linear would show whether a compiler runs it on zeros or skips it, and both are right.
Value* LinearIn(Builder& builder, const Values& seeds, Value& model) {
  Value* sum = nullptr;
  for (Value* seed : seeds) {
    Value* term = BroadcastsTo(seed->shape, model.shape) ? seed : Total(builder, seed);
    if (term == nullptr) return nullptr;
    sum = sum == nullptr ? term : builder.Emit("add", {sum->ref(), term->ref()});
    if (sum == nullptr) return nullptr;
    // Neither may become part of the factor.
    term->reserved = sum->reserved = true;
  }
  if (sum == nullptr) return nullptr;
  Arg factor = Arg::Int(builder.random().Between(2, 3));
  if (sum->shape != model.shape || builder.random().Chance(0.6)) {
    factor = model.ref();
    const Value* other = builder.Pick([&](const Value& value) {
      return value.is_plain_float() && value.shape == model.shape && !value.open;
    });
    if (other != nullptr) factor = other->ref();
    builder.Try([&] {
      const std::optional<Values> shaped =
          builder.random().Chance(0.4)
              ? DrawSomeOp(builder, kPointwise, kWrites, {.primary = &model})
              : std::nullopt;
      if (!shaped || shaped->front()->shape != model.shape) return false;
      factor = shaped->front()->ref();
      return true;
    });
  }
  return WithDType(builder, builder.Emit("mul", {sum->ref(), factor}), model.dtype);
}

// A rule whose params are the inputs, the outputs and a seed like each of `seeded`, and that gives
// a result like each of the others. It is seldom the true derivative, so ignoring it shows.
std::optional<Region> WriteLinearRule(Builder& builder, const Values& inputs, const Values& outputs,
                                      bool backward) {
  const Values primals = Joined(inputs, outputs);
  const Values like = Joined(primals, backward ? outputs : inputs);
  return builder.WriteDetached("rule", like, [&](const Values& params) -> std::optional<Values> {
    Values seeds;
    for (size_t i = 0; i < params.size(); ++i) {
      params[i]->open = false;
      params[i]->reserved = i >= primals.size();
      if (params[i]->reserved && IsFloating(params[i]->dtype)) seeds.push_back(params[i]);
    }
    Values results;
    const size_t first = backward ? 0 : inputs.size();
    for (size_t i = first; i < first + (backward ? inputs : outputs).size(); ++i) {
      const bool skips = !IsFloating(params[i]->dtype) || seeds.empty() ||
                         (i > 0 && builder.random().Chance(0.15));
      if (backward && skips) {
        results.push_back(nullptr);
        continue;
      }
      // What depends on a seed must not become a factor of the next result.
      const size_t ops_before = builder.ops_in_scope().size();
      results.push_back(LinearIn(builder, seeds, *params[i]));
      if (results.back() == nullptr) return std::nullopt;
      for (size_t op = ops_before; op < builder.ops_in_scope().size(); ++op) {
        for (const std::string& name : builder.ops_in_scope()[op].results)
          builder.Find(name)->reserved = true;
      }
    }
    return results;
  });
}

std::vector<std::string> FreshNames(Builder& builder, size_t count) {
  std::vector<std::string> names;
  while (names.size() < count) names.push_back(builder.FreshName("r"));
  return names;
}

// The true derivative: the gradient of the body's output times the cotangent.
Region TrueBackward(Builder& builder, Region body) {
  const size_t inputs = body.params.size();
  Region rule{.params = FreshNames(builder, inputs + 2), .outputs = FreshNames(builder, inputs)};
  const std::vector<std::string> steps = FreshNames(builder, 2);
  body.ops.push_back(
      MakeOp("mul", {steps[0]}, {Arg::Ref(body.outputs[0]), Arg::Ref(rule.params.back())}));
  body.ops.push_back(MakeOp("sum", {steps[1]}, {Arg::Ref(steps[0])}));
  body.outputs = {steps[1]};
  const Arg primals = Arg::Refs({rule.params.begin(), rule.params.end() - 2});
  rule.ops.push_back(MakeOp("grad", rule.outputs, {primals}, {std::move(body)}));
  return rule;
}

// Calls the op itself where its body treats every element alone, and else maps the body. Half of
// the rules then scale the result, so that ignoring them shows.
Region VmapRule(Builder& builder, const CustomOp& custom, bool elementwise, bool scales) {
  const Region& body = custom.body;
  Region rule{.params = FreshNames(builder, body.params.size()),
              .outputs = FreshNames(builder, body.outputs.size())};
  const Arg inputs = Arg::Refs(rule.params);
  const auto in_front = [](size_t count) { return Arg::Ints(std::vector<int64_t>(count, 0)); };
  rule.ops.push_back(
      elementwise
          ? MakeOp("call", rule.outputs, {Arg::String(custom.name), inputs})
          : MakeOp("vmap", rule.outputs,
                   {inputs, in_front(body.params.size()), in_front(body.outputs.size())}, {body}));
  if (scales) {
    const std::string scaled = builder.FreshName("r");
    rule.ops.push_back(MakeOp("mul", {scaled}, {Arg::Ref(rule.outputs[0]), Arg::Int(2)}));
    rule.outputs[0] = scaled;
  }
  return rule;
}

bool IsOnlyPointwise(const std::vector<Op>& ops) {
  return std::all_of(ops.begin(), ops.end(), [](const Op& op) {
    return (DrawableOpNamed(op.name).traits & (kPointwise | kWrites)) == kPointwise;
  });
}

bool IsDifferentiated(Builder& builder, const Values& inputs) {
  return builder.IsInside("grad") ||
         std::any_of(inputs.begin(), inputs.end(),
                     [](const Value* input) { return input->requires_grad; });
}

std::string UnusedOpName(const Program& program) {
  for (size_t number = program.custom_ops.size();; ++number) {
    std::string name = absl::StrCat("op", number);
    if (program.FindCustomOp(name) == nullptr) return name;
  }
}

bool Define(Builder& builder, const Values& inputs, bool mutates, CustomOp& custom) {
  Random& random = builder.random();
  const bool is_library = custom.kind == CustomOp::Kind::kLibrary;
  const bool needs_backward = !mutates && (IsDifferentiated(builder, inputs) || random.Chance(0.5));
  const bool needs_jvp = !is_library && (builder.IsInside("jvp") || builder.IsInside("jacfwd"));
  bool smooth = false;
  bool elementwise = false;
  bool scalable = false;
  const auto body = [&](const Values& params) -> std::optional<Values> {
    for (size_t i = mutates; i < params.size(); ++i) params[i]->read_only = true;
    if (mutates) custom.mutates = {params[0]->name};
    if (mutates && !WriteTo(builder, *params[0])) return std::nullopt;
    if (mutates && random.Chance(0.5)) return Values();
    Values outputs;
    for (Value* result :
         GrowBody(builder, 2, 2, needs_jvp || random.Chance(0.8) ? kAnyFloat : Wish())) {
      outputs.push_back(Unaliased(builder, result, outputs));
    }
    if (!IfComplete(outputs)) return std::nullopt;
    const Values all = Joined(params, outputs);
    const bool pointwise = IsOnlyPointwise(builder.ops_in_scope());
    elementwise = pointwise && std::all_of(all.begin(), all.end(), [&](const Value* value) {
                    return value->shape == params[0]->shape && value->dtype == params[0]->dtype;
                  });
    smooth = elementwise && outputs.size() == 1 && IsFloating(params[0]->dtype);
    scalable = outputs[0]->dtype != DType::kBool;
    if (needs_backward) custom.backward = WriteLinearRule(builder, params, outputs, true);
    if (needs_jvp) custom.jvp = WriteLinearRule(builder, params, outputs, false);
    if (needs_backward != custom.backward.has_value() || needs_jvp != custom.jvp.has_value())
      return std::nullopt;
    return outputs;
  };
  std::optional<Region> written =
      builder.WriteDetached(is_library ? "library_op" : "autograd_function", inputs, body);
  if (!written) return false;
  custom.body = *std::move(written);
  if (needs_backward && smooth && random.Chance(0.25))
    custom.backward = TrueBackward(builder, custom.body);
  // The body may have defined other ops meanwhile.
  custom.name = UnusedOpName(builder.program());
  if (!mutates && random.Chance(builder.IsInside("vmap") ? 0.6 : 0.1)) {
    custom.vmap = VmapRule(builder, custom, elementwise, scalable && random.Chance(0.5));
  }
  return true;
}

bool WriteCustomOp(Builder& builder, CustomOp::Kind kind) {
  Random& random = builder.random();
  const double mutation_chance = builder.plan().has(Family::kMutation) ? 0.45 : 0.08;
  const bool mutates = kind == CustomOp::Kind::kLibrary && random.Chance(mutation_chance);
  Values inputs = PickOperands(builder, {.no_gradient = mutates, .to_be_written = mutates}, 3);
  if (inputs.empty()) return false;
  if (mutates && (!builder.IsWritable(*inputs[0]) || random.Chance(0.2))) {
    inputs[0] = builder.Emit("clone", {inputs[0]->ref()});
    if (inputs[0] == nullptr) return false;
  }
  builder.NoteFamily(Family::kCustomOps);
  CustomOp custom{.kind = kind};
  if (!Define(builder, inputs, mutates, custom)) return false;
  const Arg name = Arg::String(custom.name);
  const auto result_count = static_cast<int>(custom.body.outputs.size());
  builder.AddCustomOp(std::move(custom));

  const std::optional<Values> results =
      builder.Emit(MakeOp("call", {}, {name, RefsTo(inputs)}), result_count);
  if (!results) return false;
  if (mutates) builder.NoteWrite(*inputs[0]);
  // A second call, on its own result where that fits.
  if (!mutates && random.Chance(0.2)) {
    Value* result = results->front();
    if (result->shape == inputs[0]->shape && result->dtype == inputs[0]->dtype) inputs[0] = result;
    builder.Emit(MakeOp("call", {}, {name, RefsTo(inputs)}), result_count);
  }
  return true;
}

}  // namespace

bool WriteLibraryOp(Builder& builder) { return WriteCustomOp(builder, CustomOp::Kind::kLibrary); }

bool WriteAutogradFunction(Builder& builder) {
  return WriteCustomOp(builder, CustomOp::Kind::kAutogradFunction);
}

}  // namespace lockstep::gen
