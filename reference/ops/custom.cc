#include <algorithm>
#include <bit>
#include <utility>

#include "program/op_spec.h"
#include "program/traverse.h"
#include "reference/interpreter.h"
#include "reference/numeric/arithmetic.h"
#include "reference/ops/tables.h"

// As in PyTorch, the transforms around a call take their turns from the innermost outwards: each
// applies its rule, and leaves the rest of the call to those outside it.
namespace lockstep::reference {
namespace {

using SharedOp = std::shared_ptr<const CustomOp>;

// The arrays of a call's inputs or outputs, and their float elements in one list for the tape.
struct Bundle {
  std::vector<Array> arrays;
  LevelSet batched = 0;

  Elements Floats() const {
    Elements floats;
    for (const Array& array : arrays) {
      if (IsFloating(array.dtype))
        floats.insert(floats.end(), array.elements.begin(), array.elements.end());
    }
    return floats;
  }

  // The others become zeros unless `keep_others`.
  std::vector<Array> WithFloats(const Elements& floats, bool keep_others = true) const {
    std::vector<Array> result = arrays;
    auto next = floats.begin();
    for (Array& array : result) {
      for (Element& element : array.elements) {
        if (IsFloating(array.dtype)) {
          element = Cast(*next++, array.dtype);
        } else if (!keep_others) {
          element = Integer(0, array.dtype);
        }
      }
    }
    return result;
  }
};

Bundle ReadAll(Machine& machine, const Tensors& tensors) {
  Bundle bundle;
  for (const Tensor& tensor : tensors) {
    bundle.arrays.push_back(machine.Read(tensor));
    bundle.batched |= tensor.batched;
  }
  return bundle;
}

// Hides `level` and those inside it, until the scope ends.
void Lower(Machine& machine, ModeScope& scope, int level) {
  Mode& mode = machine.mode;
  mode.levels.resize(std::max(level, 1));
  mode.no_grad_depth = level == 0 ? 1 : std::min(mode.no_grad_depth, level);
  scope.Fence();
}

Tensors Lowered(Tensors tensors, int level) {
  for (Tensor& tensor : tensors) {
    if (tensor.batched != 0) tensor.trust = LayoutTrust::kUnknown;
    tensor.batched &= LevelBit(level) - 1;
    tensor.history = std::make_shared<History>(*tensor.history);
    tensor.history->tracked &= LevelBit(level) - 1;
    tensor.read_only_because = "is a param that the custom op does not declare in `mutates`";
  }
  return tensors;
}

absl::Status CheckMutated(Machine& machine, const Tensor& tensor, const Tensors& inputs) {
  Origin source;
  for (const Tensor& other : inputs) {
    if (machine.Tracked(other) != 0)
      return Invalid("an op that mutates takes no input that needs a gradient");
    if (&other != &tensor && &other.memory() == &tensor.memory()) {
      return Invalid("a mutated input shares its storage with another");
    }
    source.batched |= other.batched;
  }
  // It counts as written even if the body leaves it alone.
  return machine.Write(tensor, Load(tensor), source);
}

// Composite ops, such as attention, may return a view of a tensor that they made.
bool MayBeView(const Region& body, const std::string& name) {
  constexpr absl::string_view kPlainCategories[] = {"unary", "binary", "ternary", "convert",
                                                    "factory"};
  return std::none_of(body.ops.begin(), body.ops.end(), [&](const Op& op) {
    const OpSpec& spec = SpecOf(op);
    return op.results == std::vector{name} && spec.aliasing == Aliasing::kFresh &&
           std::count(std::begin(kPlainCategories), std::end(kPlainCategories), spec.category) > 0;
  });
}

absl::StatusOr<Tensors> RunBody(Interpreter& interpreter, const CustomOp& op,
                                const Tensors& inputs) {
  Machine& machine = interpreter.machine();
  Tensors params = Lowered(inputs, 0);
  for (size_t i = 0; i < params.size() && i < op.body.params.size(); ++i) {
    if (std::find(op.mutates.begin(), op.mutates.end(), op.body.params[i]) == op.mutates.end())
      continue;
    RETURN_IF_ERROR(CheckMutated(machine, inputs[i], inputs));
    params[i].read_only_because = nullptr;
  }
  const ModeScope scope(machine);
  machine.mode = {.no_grad_depth = 1};
  const int first_memory = machine.next_id();
  ASSIGN_OR_RETURN(Tensors outputs, interpreter.RunRegion(op.body, params));
  RETURN_IF_ERROR(CheckFresh(outputs, first_memory));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor made = outputs[i];
    Tensor& output = outputs[i] = machine.Allocate(machine.Read(made));
    output.may_be_expanded = made.may_overlap_itself();
    // A view that the body made has no history for a later write to extend.
    if (MayBeView(op.body, op.body.outputs[i])) output.valid_at_version = 0;
  }
  return outputs;
}

// Runs a backward or jvp rule from within a sweep, when the machine is in the mode outside it.
absl::StatusOr<Elements> RunDerivativeRule(Interpreter& interpreter, const Region& rule,
                                           std::vector<Array> arrays, LevelSet batched,
                                           const Bundle& expected) {
  Machine& machine = interpreter.machine();
  const Mode& mode = machine.mode;
  ModeScope scope(machine);
  const LevelSet differentiating = mode.Active() & ~mode.LevelsOf(Mode::LevelKind::kBatch);
  Tensors params;
  for (Array& array : arrays) {
    const Origin origin{TapeOf(array.elements) != nullptr ? differentiating : 0,
                        batched & mode.Active()};
    params.push_back(machine.Allocate(std::move(array), origin));
  }
  scope.Fence();
  ASSIGN_OR_RETURN(const Values outputs, interpreter.RunRegionForValues(rule, params));
  if (outputs.size() != expected.arrays.size())
    return Invalid("a rule has the wrong number of outputs");
  Elements floats;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Array& like = expected.arrays[i];
    if (!IsFloating(like.dtype)) continue;
    if (outputs[i].is_none()) {
      floats.insert(floats.end(), like.count(), Exact(0, like.dtype));
      continue;
    }
    if (!outputs[i].is_tensor() || outputs[i].tensor.sizes() != like.sizes ||
        !IsFloating(outputs[i].tensor.dtype)) {
      return Invalid("output ", i, " of a rule must be a float tensor of shape ",
                     ShapeText(like.sizes));
    }
    const Elements elements = machine.Read(outputs[i].tensor).elements;
    floats.insert(floats.end(), elements.begin(), elements.end());
  }
  return floats;
}

JointRule RuleFor(Interpreter& interpreter, const SharedOp& op, const Bundle& inputs,
                  const Bundle& outputs, int level, bool is_reverse) {
  const JointRule::Map map = [&interpreter, op, inputs, outputs, is_reverse](
                                 const Elements& x, const Elements& y, const Elements& directions) {
    std::vector<Array> arrays = inputs.WithFloats(x);
    for (Array& array : outputs.WithFloats(y)) arrays.push_back(std::move(array));
    for (Array& array :
         (is_reverse ? outputs : inputs).WithFloats(directions, /*keep_others=*/false)) {
      arrays.push_back(std::move(array));
    }
    absl::StatusOr<Elements> results =
        RunDerivativeRule(interpreter, is_reverse ? *op->backward : *op->jvp, std::move(arrays),
                          inputs.batched, is_reverse ? inputs : outputs);
    return results.ok() ? results : WithContext(results.status(), "a rule of `" + op->name + "`");
  };
  return {.pull = map, .push = map, .level = level};
}

// The step of a differentiated call saves what its rule reads.
void DescribeRule(Machine& machine, int step, const Region& rule, const Tensors& inputs,
                  const Tensors& outputs) {
  const std::vector<std::string> read = Captures({.ops = rule.ops, .outputs = rule.outputs});
  for (size_t i = 0; i < inputs.size() + outputs.size() && i < rule.params.size(); ++i) {
    if (std::find(read.begin(), read.end(), rule.params[i]) == read.end()) continue;
    machine.Save(step, i < inputs.size() ? inputs[i] : outputs[i - inputs.size()]);
  }
  if (std::find(rule.outputs.begin(), rule.outputs.end(), kNoGradient) == rule.outputs.end())
    return;
  machine.steps[step].MakeUncertain();
}

absl::StatusOr<Tensors> CallOp(Interpreter& interpreter, const SharedOp& op, const Tensors& inputs);

absl::StatusOr<Tensors> CallDifferentiated(Interpreter& interpreter, const SharedOp& op,
                                           const Tensors& inputs, int level) {
  Machine& machine = interpreter.machine();
  const bool is_reverse = machine.mode.levels[level].kind == Mode::LevelKind::kReverse;
  const std::optional<Region>& rule = is_reverse ? op->backward : op->jvp;
  if (!rule) return Invalid("`", op->name, "` has no ", is_reverse ? "backward" : "jvp", " rule");
  Tensors outputs;
  {
    ModeScope scope(machine);
    Lower(machine, scope, level);
    ASSIGN_OR_RETURN(outputs, CallOp(interpreter, op, Lowered(inputs, level)));
  }
  const uint32_t first_node = machine.tape.size();
  const Bundle read = ReadAll(machine, inputs);
  const Bundle made = ReadAll(machine, outputs);
  const Elements floats = machine.tape.RecordJoint(
      read.Floats(), made.Floats(), RuleFor(interpreter, op, read, made, level, is_reverse));
  std::vector<const Tensor*> sources = Pointers(inputs);
  for (const Tensor& output : outputs) sources.push_back(&output);
  const Origin origin = machine.AddStep("call", sources, first_node);
  std::vector<Array> arrays = made.WithFloats(floats);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool is_view = outputs[i].valid_at_version.has_value();
    outputs[i] = machine.MayAlias(std::move(arrays[i]), origin, outputs[i]);
    if (is_view) outputs[i].read_only_because = "is a view that a custom op made";
  }
  DescribeRule(machine, origin.step, *rule, inputs, outputs);
  return outputs;
}

// The first entry of the rule's outputs, on a batch of `size` copies of the inputs.
absl::StatusOr<Tensors> RunBatchRule(Interpreter& interpreter, const Region& rule, Tensors params,
                                     int64_t size) {
  for (Tensor& param : params) {
    Shape sizes = param.sizes();
    sizes.insert(sizes.begin(), size);
    ASSIGN_OR_RETURN(param,
                     ViewOf(param, [&](const Layout& layout) { return Expanded(layout, sizes); }));
    param.trust = LayoutTrust::kUnknown;
  }
  ASSIGN_OR_RETURN(Tensors outputs, interpreter.RunRegion(rule, params));
  for (Tensor& output : outputs) {
    if (output.rank() == 0 || output.sizes()[0] != size) {
      return Invalid("the vmap rule must put the batch in front");
    }
    ASSIGN_OR_RETURN(output,
                     ViewOf(output, [](const Layout& layout) { return Selected(layout, 0, 0); }));
    output.trust = LayoutTrust::kUnknown;
  }
  return outputs;
}

bool HaveSameTypes(const Tensors& a, const Tensors& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Tensor& x, const Tensor& y) {
    return x.dtype == y.dtype && x.sizes() == y.sizes();
  });
}

bool HaveSameValues(const Tensor& a, const Tensor& b) {
  const Elements first = Load(a);
  const Elements second = Load(b);
  return std::equal(first.begin(), first.end(), second.begin(), second.end(),
                    [](const Element& x, const Element& y) {
                      return x.is_nan() ? y.is_nan() : Equal(x, y) != Truth::kNo;
                    });
}

// The rule must treat entries separately, so it runs on a batch of this one. A batch of two shows
// most rules that do not.
absl::StatusOr<Tensors> CallBatched(Interpreter& interpreter, const CustomOp& op,
                                    const Tensors& inputs, int level) {
  Machine& machine = interpreter.machine();
  ModeScope scope(machine);
  Lower(machine, scope, level);
  const Tensors params = Lowered(inputs, level);
  ASSIGN_OR_RETURN(Tensors outputs, RunBatchRule(interpreter, *op.vmap, params, 1));
  ASSIGN_OR_RETURN(const Tensors unbatched, RunBody(interpreter, op, params));
  if (!HaveSameTypes(outputs, unbatched)) {
    return Invalid("the vmap rule must give each entry the shapes and dtypes that the body does");
  }
  const auto is_batched = [](const Tensor& param) { return param.batched != 0; };
  // Under an outer vmap, the rule may apply again inside itself; the innermost run makes the check.
  if (std::none_of(params.begin(), params.end(), is_batched)) {
    ASSIGN_OR_RETURN(const Tensors doubled,
                     RunBatchRule(interpreter, *op.vmap, Lowered(inputs, 0), 2));
    if (!HaveSameTypes(outputs, doubled) ||
        !std::equal(outputs.begin(), outputs.end(), doubled.begin(), HaveSameValues)) {
      return Invalid("the vmap rule must treat the entries of the batch separately");
    }
  }
  return outputs;
}

absl::StatusOr<Tensors> CallOp(Interpreter& interpreter, const SharedOp& op,
                               const Tensors& inputs) {
  const Machine& machine = interpreter.machine();
  LevelSet tracked = 0;
  LevelSet batched = 0;
  for (const Tensor& input : inputs) {
    tracked |= machine.Tracked(input);
    batched |= input.batched;
  }
  const LevelSet turns = tracked | (op->vmap ? batched : 0);
  const int level = std::bit_width(turns) - 1;
  ASSIGN_OR_RETURN(Tensors outputs, turns == 0 ? RunBody(interpreter, *op, inputs)
                                    : (tracked & LevelBit(level)) != 0
                                        ? CallDifferentiated(interpreter, op, inputs, level)
                                        : CallBatched(interpreter, *op, inputs, level));
  for (Tensor& output : outputs) output.batched |= batched;
  return outputs;
}

absl::Status CallCustom(OpCall& call) {
  const SharedOp op = call.interpreter().FindCustomOp(call.String("name"));
  if (op == nullptr) return Invalid("there is no custom op `", call.String("name"), "`");
  ASSIGN_OR_RETURN(const Tensors outputs,
                   CallOp(call.interpreter(), op, call.TensorList("inputs")));
  for (const Tensor& output : outputs) RETURN_IF_ERROR(call.ReturnValue(Value::Of(output)));
  return absl::OkStatus();
}

constexpr OpEntry kOps[] = {{"call", CallCustom}};

}  // namespace

OpTable CustomOps() { return kOps; }

}  // namespace lockstep::reference
