#include <utility>

#include "program/op_spec.h"
#include "reference/autograd/sweep.h"
#include "reference/interpreter.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// A region that has run with its params as the leaves of a new level.
struct Trace {
  SweepRange range;
  int first_step = 0;
  Tensors outputs;
  std::vector<Array> leaves;
  std::vector<Array> values;  // Of the outputs, as the new level sees them.
};

absl::StatusOr<Trace> RunTraced(OpCall& call, const Tensors& inputs, Mode::LevelKind kind) {
  if (inputs.empty()) return Invalid("it needs an input");
  Machine& machine = call.machine();
  const Mode& mode = machine.mode;
  Trace trace{.range = {.level = mode.depth(), .first = machine.tape.size()},
              .first_step = static_cast<int>(machine.steps.size())};
  const LevelSet outer = mode.Active() & ~mode.Disabled() & ~mode.LevelsOf(Mode::LevelKind::kBatch);
  ModeScope scope(machine);
  scope.PushLevel(kind);
  scope.Fence();
  Tensors params;
  for (const Tensor& input : inputs) {
    if (!IsFloating(input.dtype)) return Invalid("it differentiates only floats");
    if (kind == Mode::LevelKind::kForward && input.may_overlap_itself()) {
      return Invalid("a primal may overlap itself, and then cannot hold a tangent");
    }
    params.push_back(machine.MakeLeaf(input, trace.range.level));
    trace.leaves.push_back(machine.Read(params.back()));
  }
  ASSIGN_OR_RETURN(trace.outputs, call.interpreter().RunRegion(call.op().regions[0], params));
  if (trace.outputs.empty()) return Invalid("the region needs an output");
  LevelSet tracked = 0;
  for (const Tensor& output : trace.outputs) {
    trace.values.push_back(machine.Read(output));
    tracked |= output.tracked();
  }
  for (const Tensor* argument : call.tensors()) tracked |= argument->tracked();
  trace.range.end = machine.tape.size();
  trace.range.record = (tracked & outer) != 0;
  return trace;
}

// Outer levels differentiate the sweep, whose formulas use what the region saved. Whether that
// gives a leaf a gradient of zeros or none is left open.
Origin DerivativeOrigin(OpCall& call, const Trace& trace, int first_sweep_step) {
  Machine& machine = call.machine();
  std::vector<const Tensor*> sources = call.tensors();
  for (const Tensor& output : trace.outputs) sources.push_back(&output);
  const Origin origin = machine.AddStep(call.spec().name.c_str(), sources, trace.range.end);
  if (origin.step == kNoStep) return origin;
  std::vector<Step::Edge>& edges = machine.steps[origin.step].inputs;
  machine.steps[origin.step].MakeUncertain();
  for (const Tensor& output : trace.outputs) {
    if (output.history->step != kNoStep) edges.push_back({output.history->step, false});
  }
  for (int step = first_sweep_step; step < origin.step; ++step) edges.push_back({step, false});
  return origin;
}

// If the region returns a tensor from outside as it is, PyTorch may hand on that very tensor or its
// tangent, with a history that `no_grad` does not cut. No gradient may then depend on `result`.
void DoubtHistoryIfPassedThrough(OpCall& call, const Tensor& output, Tensor& result) {
  Tensors outside = call.interpreter().Captured(call.op());
  for (const Tensor* argument : call.tensors()) outside.push_back(*argument);
  LevelSet disabled = 0;
  bool passed_through = false;
  for (const Tensor& tensor : outside) {
    disabled |= tensor.tracked() & call.machine().mode.Disabled();
    passed_through |= &tensor.memory() == &output.memory();
  }
  if (!passed_through || disabled == 0) return;
  result.history->tracked |= disabled;
  result.valid_at_version = -1;
}

// PyTorch may return an expanded tensor, a shared zero, or one of the tangents.
absl::Status ReturnDerivative(OpCall& call, Array array, const Origin& origin,
                              const Tensor* tangent_of = nullptr) {
  RETURN_IF_ERROR(call.machine().Charge(8 * array.count()));
  Tensor tensor = call.machine().Allocate(std::move(array), origin);
  tensor.memory().may_alias_anything = true;
  tensor.may_be_expanded = true;
  tensor.read_only_because = "is a derivative, which may share its storage";
  if (tangent_of != nullptr) DoubtHistoryIfPassedThrough(call, *tangent_of, tensor);
  return call.ReturnValue(Value::Of(std::move(tensor)));
}

absl::Status ReturnOutput(OpCall& call, const Tensor& output) {
  Machine& machine = call.machine();
  Array array = machine.Read(output);
  const Origin origin = machine.AddStep(call.spec().name.c_str(), {&output}, machine.tape.size());
  Tensor tensor = machine.MayAlias(std::move(array), origin, output);
  tensor.read_only_because = "is an output of a transform, which may share its storage";
  tensor.memory().may_alias_anything = true;
  DoubtHistoryIfPassedThrough(call, output, tensor);
  return call.ReturnValue(Value::Of(std::move(tensor)));
}

absl::Status Grad(OpCall& call) {
  Machine& machine = call.machine();
  ASSIGN_OR_RETURN(Trace trace,
                   RunTraced(call, call.TensorList("inputs"), Mode::LevelKind::kReverse));
  const Tensor& loss = trace.outputs.front();
  if (loss.rank() != 0 || !IsFloating(loss.dtype))
    return Invalid("the loss must be a 0-d float tensor");
  const bool depends = (loss.tracked() & LevelBit(trace.range.level)) != 0;
  ASSIGN_OR_RETURN(Reach reach, FindReach(machine.steps, {depends ? loss.history->step : kNoStep},
                                          trace.first_step, trace.range));
  const int first_sweep_step = static_cast<int>(machine.steps.size());
  ReverseSweep sweep(machine.tape, trace.range, std::move(reach.live_nodes));
  sweep.Seed(trace.values.front().elements.front(), Exact(1, loss.dtype));
  RETURN_IF_ERROR(sweep.Run());
  for (Array& leaf : trace.leaves) {
    for (Element& element : leaf.elements) element = sweep.Gradient(element);
  }
  const Origin origin = DerivativeOrigin(call, trace, first_sweep_step);
  for (Array& gradient : trace.leaves)
    RETURN_IF_ERROR(ReturnDerivative(call, std::move(gradient), origin));
  for (size_t i = 1; i < trace.outputs.size(); ++i)
    RETURN_IF_ERROR(ReturnOutput(call, trace.outputs[i]));
  return absl::OkStatus();
}

// The tangent of each output.
absl::StatusOr<std::vector<Array>> PushForward(Machine& machine, const Trace& trace,
                                               const std::vector<Array>& tangents) {
  RETURN_IF_ERROR(machine.Charge(8 * int64_t{trace.range.end - trace.range.first}));
  ForwardSweep sweep(machine.tape, trace.range);
  for (size_t i = 0; i < tangents.size(); ++i) {
    for (int64_t j = 0; j < tangents[i].count(); ++j)
      sweep.Seed(trace.leaves[i].elements[j], tangents[i].elements[j]);
  }
  RETURN_IF_ERROR(sweep.Run());
  std::vector<Array> results = trace.values;
  for (Array& result : results) {
    if (!IsFloating(result.dtype)) return Invalid("the outputs must be floats");
    for (Element& element : result.elements) element = sweep.Tangent(element);
  }
  return results;
}

absl::Status Jvp(OpCall& call) {
  Machine& machine = call.machine();
  const Tensors primals = call.TensorList("primals");
  std::vector<Array> tangents;
  for (const Tensor& tangent : call.TensorList("tangents")) {
    const size_t i = tangents.size();
    if (i >= primals.size() || tangent.sizes() != primals[i].sizes() ||
        tangent.dtype != primals[i].dtype) {
      return Invalid("tangent ", i, " must have its primal's shape and dtype");
    }
    tangents.push_back(machine.Read(tangent));
    machine.Freeze(tangent, "is a tangent, which a result of `jvp` may alias");
  }
  if (tangents.size() != primals.size()) return Invalid("each primal needs a tangent");
  ASSIGN_OR_RETURN(const Trace trace, RunTraced(call, primals, Mode::LevelKind::kForward));
  const int first_sweep_step = static_cast<int>(machine.steps.size());
  ASSIGN_OR_RETURN(std::vector<Array> results, PushForward(machine, trace, tangents));
  const Origin origin = DerivativeOrigin(call, trace, first_sweep_step);
  for (const Tensor& output : trace.outputs) RETURN_IF_ERROR(ReturnOutput(call, output));
  for (size_t i = 0; i < results.size(); ++i) {
    RETURN_IF_ERROR(ReturnDerivative(call, std::move(results[i]), origin, &trace.outputs[i]));
  }
  return absl::OkStatus();
}

absl::Status Jacobian(OpCall& call) {
  Machine& machine = call.machine();
  const Tensor& input = call.self();
  if (input.layout.count() == 0) return Invalid("the input is empty");
  ASSIGN_OR_RETURN(const Trace trace, RunTraced(call, {input}, Mode::LevelKind::kForward));
  const int first_sweep_step = static_cast<int>(machine.steps.size());
  std::vector<std::vector<Array>> columns(trace.outputs.size());
  for (const Array& value : trace.values)
    RETURN_IF_ERROR(CheckSizes({value.count(), input.layout.count()}));
  for (int64_t i = 0; i < input.layout.count(); ++i) {
    ASSIGN_OR_RETURN(Array direction, Filled(input.sizes(), Exact(0, input.dtype)));
    direction.elements[i] = Exact(1, input.dtype);
    ASSIGN_OR_RETURN(std::vector<Array> results, PushForward(machine, trace, {direction}));
    for (size_t k = 0; k < results.size(); ++k) columns[k].push_back(std::move(results[k]));
  }
  const Origin origin = DerivativeOrigin(call, trace, first_sweep_step);
  for (std::vector<Array>& parts : columns) {
    ASSIGN_OR_RETURN(Array jacobian, Stack(std::move(parts), -1));
    jacobian.sizes.pop_back();
    jacobian.sizes.insert(jacobian.sizes.end(), input.sizes().begin(), input.sizes().end());
    RETURN_IF_ERROR(ReturnDerivative(call, std::move(jacobian), origin));
  }
  return absl::OkStatus();
}

constexpr OpEntry kOps[] = {
    {"grad", Grad},
    {"jvp", Jvp},
    {"jacfwd", Jacobian},
};

}  // namespace

OpTable DerivativeOps() { return kOps; }

}  // namespace lockstep::reference
