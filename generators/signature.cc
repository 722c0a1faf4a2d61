#include "generators/signature.h"

#include <map>

#include "generators/draw/op_draw.h"
#include "generators/operands.h"
#include "program/edit.h"
#include "program/python/allowed.h"

namespace lockstep::gen {
namespace {

// A jagged value with holes cannot be returned, so something that can is made from it.
void CloseHoles(Builder& builder) {
  for (Value* value : builder.Visible([](const Value& v) { return v.open && v.has_holes; })) {
    for (int attempt = 0; attempt < 4 && value->open; ++attempt) {
      builder.Try([&] {
        const std::optional<Values> results =
            DrawSomeOp(builder, 0, kWrites | kPointwise, {.primary = value});
        return results && !results->front()->has_holes;
      });
    }
  }
}

// Whatever nothing has read, and now and then a value that is returned twice or that aliases.
Values ChooseOutputs(Builder& builder) {
  Random& random = builder.random();
  CloseHoles(builder);
  const auto returnable = [](const Value& value) { return value.is_tensor() && !value.has_holes; };
  Values outputs = builder.Visible([&](const Value& value) {
    return value.open && !value.has_holes && (!value.is_input || random.Chance(0.25));
  });
  const auto add = [&](Value* value) {
    if (value != nullptr) outputs.push_back(value);
  };
  const auto differentiable = [](const Value* value) { return value->requires_grad; };
  if (!builder.plan().no_grad && std::none_of(outputs.begin(), outputs.end(), differentiable)) {
    add(builder.Pick(
        [&](const Value& v) { return returnable(v) && v.requires_grad && !v.is_input; }));
  }
  if (outputs.empty() || random.Chance(0.25)) {
    const bool may_be_input = random.Chance(0.2);
    add(builder.Pick(
        [&](const Value& v) { return returnable(v) && (may_be_input || !v.is_input); }));
  }
  // As a loss is: the cotangent is then the same for every element.
  if (!outputs.empty() && outputs.back()->is_plain_float() && random.Chance(0.1)) {
    if (Value* total = Total(builder, outputs.back())) outputs.back() = total;
  }
  return outputs;
}

// Hooks keep zero at zero, since a compiler may give a gradient of zeros where eager gives none.
std::optional<Hook> DrawHook(Builder& builder, Value& input) {
  const bool in_place = builder.random().Chance(0.4);
  const auto body = [&](const Values& params) -> std::optional<Values> {
    const std::optional<Values> results =
        DrawSomeOp(builder, kKeepsZero | (in_place ? kWrites : 0), in_place ? 0 : kWrites,
                   {.primary = params[0], .exact_operand = true});
    const bool keeps_form = results && (in_place || (results->front()->shape == input.shape &&
                                                     results->front()->dtype == input.dtype));
    return keeps_form ? results : std::nullopt;
  };
  std::optional<Region> region = builder.WriteDetached("hook", {&input}, body);
  if (!region) return std::nullopt;
  return Hook{in_place, *std::move(region)};
}

std::map<std::string, std::vector<Hook>> DrawHooks(Builder& builder) {
  std::map<std::string, std::vector<Hook>> hooks;
  if (!builder.plan().rich_signature || builder.plan().no_grad || builder.random().Chance(0.4))
    return hooks;
  for (Value* input : builder.Visible(
           [](const Value& v) { return v.is_input && v.is_dense() && v.requires_grad; })) {
    for (double chance = 0.5; builder.random().Chance(chance); chance /= 3) {
      if (std::optional<Hook> hook = DrawHook(builder, *input))
        hooks[input->name].push_back(*std::move(hook));
    }
  }
  return hooks;
}

void GroupIntoList(Random& random, std::vector<Input>& inputs) {
  if (inputs.empty()) return;
  size_t i = random.Index(inputs.size());
  for (int64_t left = random.Between(1, 3); left > 0 && i < inputs.size(); --left, ++i) {
    const Input::Kind kind = inputs[i].kind;
    if (kind == Input::Kind::kParameter || kind == Input::Kind::kBuffer) return;
    inputs[i].list = "items";
  }
}

// Compilers specialise sizes 0 and 1 whatever is asked.
void MarkDynamicDims(Random& random, Program& program) {
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    Input& input = program.inputs[i];
    if (input.kind != Input::Kind::kTensor) continue;
    for (size_t dim = 0; dim < program.calls[0].bindings[i].sizes.size(); ++dim) {
      const bool large =
          std::all_of(program.calls.begin(), program.calls.end(),
                      [&](const Call& call) { return call.bindings[i].sizes[dim] > 1; });
      if (large && random.Chance(0.4)) input.dynamic_dims.push_back(static_cast<int64_t>(dim));
    }
  }
}

}  // namespace

void DrawCompileOptions(const Profile& profile, Random& random, Program& program) {
  CompileOptions& options = program.options;
  options.shapes = CompileOptions::Shapes::kAutomatic;
  options.config.clear();
  for (Input& input : program.inputs) input.dynamic_dims.clear();

  for (const auto& [name, chance] : profile.switches) {
    if (random.Chance(chance)) options.config.emplace_back(Arg::Bool(true)).keyword = name;
  }
  if (!random.Chance(profile.chances.compile_options)) return;

  const double shapes = random.Uniform();
  if (shapes < 0.4) {
    options.shapes = CompileOptions::Shapes::kDynamic;
  } else if (shapes < 0.5) {
    options.shapes = CompileOptions::Shapes::kStatic;
  } else if (shapes < 0.65) {
    MarkDynamicDims(random, program);
  }
  options.allow_graph_breaks |= random.Chance(0.15);
  for (double chance = 0.6; random.Chance(chance); chance /= 2) {
    const Arg& entry = random.Pick(ConfigChoices());
    if (profile.switches.contains(entry.keyword)) continue;
    std::erase_if(options.config, [&](const Arg& other) { return other.keyword == entry.keyword; });
    options.config.push_back(entry);
  }
}

Program FinishProgram(Builder& builder) {
  Random& random = builder.random();
  const Plan& plan = builder.plan();
  const Values outputs = ChooseOutputs(builder);
  // With a full graph, compilers refuse most uses of a size that depends on data.
  const bool needs_breaks = builder.reads_data_on_host() && random.Chance(0.75);
  std::map<std::string, std::vector<Hook>> hooks = DrawHooks(builder);

  Program program = builder.Finish(outputs);
  for (Input& input : program.inputs) input.hooks = std::move(hooks[input.name]);
  RemoveDeadCode(program);
  NormaliseNames(program);
  if (plan.rich_signature && random.Chance(0.4)) GroupIntoList(random, program.inputs);
  for (Call& call : program.calls) {
    call.cotangent.seed = random.Next() >> 44;
    if (builder.profile().exact) call.cotangent.distribution = Distribution::kSmallInts;
  }
  program.options.allow_graph_breaks = needs_breaks;
  DrawCompileOptions(builder.profile(), random, program);
  return program;
}

}  // namespace lockstep::gen
