#include <algorithm>
#include <utility>

#include "program/limits.h"
#include "program/op_spec.h"
#include "reference/interpreter.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

absl::Status TooManyTrips() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the loop runs more than ", kMaxLoopTrips, " times"));
}

// What `cond`, `while_loop` and `scan` share: PyTorch's rules for their regions, and one autograd
// node that saves everything the regions can see.
class ControlFlow {
 public:
  explicit ControlFlow(OpCall& call)
      : call_(call), machine_(call.machine()), visible_(call.interpreter().Captured(call.op())) {
    for (const Tensor* tensor : call.tensors()) visible_.push_back(*tensor);
    for (const Tensor& tensor : visible_) batched_ |= tensor.batched;
  }

  // `may_write_outside` holds only while gradients are disabled.
  absl::StatusOr<Tensors> Run(int index, const Tensors& params, bool may_write_outside = true) {
    ModeScope scope(machine_);
    const int first_memory = machine_.next_id();
    if (!may_write_outside || machine_.mode.GradEnabled() || machine_.mode.depth() > 1)
      scope.Fence();
    ASSIGN_OR_RETURN(Tensors outputs,
                     call_.interpreter().RunRegion(call_.op().regions[index], params));
    RETURN_IF_ERROR(CheckFresh(outputs, first_memory));
    return outputs;
  }

  // A compiler traces a region that does not run, so it must be valid too.
  absl::StatusOr<Tensors> RunAndUndo(int index, const Tensors& params) {
    const int mark = machine_.Mark();
    absl::StatusOr<Tensors> outputs = Run(index, params);
    machine_.RollBack(mark, /*refund_work=*/false);
    return outputs;
  }

  // A copy, since a compiler may hold a carry or a slice in any layout and any buffer.
  Tensor LoopParam(const Tensor& tensor) {
    Tensor param = machine_.Allocate(machine_.Read(tensor),
                                     {machine_.Tracked(tensor), batched_, tensor.history->step});
    param.read_only_because = "is a param of a loop";
    param.may_be_expanded = tensor.may_overlap_itself();
    return param;
  }

  // `certain` are the tensors whose histories surely get the gradient; `others` may get zeros.
  Origin Join(const Tensors& certain, const Tensors& others = {}) {
    std::vector<const Tensor*> inputs = Pointers(certain);
    const size_t certain_edges =
        std::count_if(inputs.begin(), inputs.end(), [&](const Tensor* tensor) {
          return machine_.Tracked(*tensor) != 0 && tensor->history->step != kNoStep;
        });
    for (const Tensor& tensor : others) inputs.push_back(&tensor);
    for (const Tensor& tensor : visible_) inputs.push_back(&tensor);
    const Origin origin = machine_.AddStep(call_.spec().name.c_str(), inputs, machine_.tape.size());
    if (origin.step == kNoStep) return origin;
    machine_.steps[origin.step].MakeUncertain(certain_edges);
    for (const Tensor& tensor : visible_) machine_.Save(origin.step, tensor);
    return origin;
  }

  Tensor Copy(const Tensor& output, const Tensors& others) {
    Array array = machine_.Read(output);
    Tensor copy = machine_.MayAlias(std::move(array), Join({output}, others), output);
    copy.valid_at_version.reset();
    return copy;
  }

 private:
  OpCall& call_;
  Machine& machine_;
  Tensors visible_;
  LevelSet batched_ = 0;
};

absl::StatusOr<bool> Decide(const Element& predicate) {
  if (predicate.dtype != DType::kBool) return Invalid("the predicate must be bool");
  if (!predicate.exact()) return Invalid("rounding could change the predicate");
  return predicate.integer != 0;
}

absl::Status Cond(OpCall& call) {
  const Array predicate = call.Read("pred");
  if (predicate.count() != 1) return Invalid("the predicate must have one element");
  ASSIGN_OR_RETURN(const bool holds, Decide(predicate.elements.front()));
  const LevelSet predicate_levels = call.TensorArg("pred").batched;
  const bool is_batched = predicate_levels != 0;
  const Tensors operands = call.TensorList("operands");
  ControlFlow flow(call);
  // Under a batched predicate both branches run, and `where` picks from their results.
  ASSIGN_OR_RETURN(Tensors untaken,
                   is_batched ? flow.Run(holds, operands) : flow.RunAndUndo(holds, operands));
  ASSIGN_OR_RETURN(const Tensors taken, flow.Run(!holds, operands));
  if (taken.size() != untaken.size())
    return Invalid("the branches have different numbers of outputs");
  for (size_t i = 0; i < taken.size(); ++i) {
    if (taken[i].dtype != untaken[i].dtype || taken[i].rank() != untaken[i].rank() ||
        (is_batched && taken[i].sizes() != untaken[i].sizes())) {
      return Invalid("the branches disagree on the dtype or shape of output ", i);
    }
  }
  // Backward runs through all the outputs at once, with zeros for the unused.
  if (!is_batched) untaken.clear();
  untaken.insert(untaken.end(), taken.begin(), taken.end());
  for (const Tensor& output : taken) {
    Tensor result = flow.Copy(output, untaken);
    // PyTorch runs the branch under a `vmap` of its own, which expands what does not vary.
    result.may_be_expanded |= (result.batched & ~output.batched & ~predicate_levels) != 0;
    RETURN_IF_ERROR(call.ReturnValue(Value::Of(std::move(result))));
  }
  return absl::OkStatus();
}

absl::Status CheckCarried(const Tensors& before, const Tensors& after) {
  for (size_t i = 0; i < before.size(); ++i) {
    if (i >= after.size() || before[i].dtype != after[i].dtype ||
        before[i].sizes() != after[i].sizes()) {
      return Invalid("carry ", i, " does not keep its dtype and shape");
    }
  }
  return absl::OkStatus();
}

Tensors LoopParams(ControlFlow& flow, const Tensors& tensors) {
  Tensors params;
  for (const Tensor& tensor : tensors) params.push_back(flow.LoopParam(tensor));
  return params;
}

absl::Status WhileLoop(OpCall& call) {
  ControlFlow flow(call);
  Tensors carries = call.TensorList("carries");
  if (carries.empty()) return Invalid("it needs a carry");
  Tensors history;
  for (int64_t trip = 0;; ++trip) {
    const Tensors params = LoopParams(flow, carries);
    ASSIGN_OR_RETURN(const Tensors test, flow.Run(0, params));
    if (test.size() != 1 || test.front().rank() != 0)
      return Invalid("the condition must give one 0-d tensor");
    ASSIGN_OR_RETURN(const bool goes_on, Decide(Load(test.front()).front()));
    if (!goes_on && trip > 0) break;
    if (trip == kMaxLoopTrips) return TooManyTrips();
    ASSIGN_OR_RETURN(Tensors next, goes_on ? flow.Run(1, params) : flow.RunAndUndo(1, params));
    if (next.size() != carries.size())
      return Invalid("the body must give one output for each carry");
    RETURN_IF_ERROR(CheckCarried(carries, next));
    if (!goes_on) break;
    carries = std::move(next);
    history.insert(history.end(), carries.begin(), carries.end());
  }
  for (const Tensor& carry : carries) {
    RETURN_IF_ERROR(call.ReturnValue(Value::Of(flow.Copy(carry, history))));
  }
  return absl::OkStatus();
}

// PyTorch batches the body of a scan op by op, so a param or result is batched only if its source
// is, whatever else the scan sees.
absl::Status Scan(OpCall& call) {
  const Tensors sequences = call.TensorList("xs");
  Tensors carries = call.TensorList("init");
  if (sequences.empty() || carries.empty()) return Invalid("it needs a carry and a sequence");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), sequences.front().rank()));
  const auto length_of = [&](const Tensor& x) { return x.rank() > dim ? x.sizes()[dim] : 0; };
  const int64_t length = length_of(sequences.front());
  for (const Tensor& sequence : sequences) {
    if (length_of(sequence) != length || length == 0) {
      return Invalid("the sequences must have one length, of at least 1");
    }
    if (length > kMaxLoopTrips) return TooManyTrips();
  }
  ControlFlow flow(call);
  Tensors history;
  std::vector<Tensors> ys;
  for (int64_t trip = 0; trip < length; ++trip) {
    const int64_t at = call.Bool("reverse") ? length - 1 - trip : trip;
    Tensors inputs = carries;
    for (const Tensor& sequence : sequences) {
      ASSIGN_OR_RETURN(inputs.emplace_back(), ViewOf(sequence, [&](const Layout& layout) {
                         return Selected(layout, dim, at);
                       }));
    }
    Tensors params = LoopParams(flow, inputs);
    for (size_t i = 0; i < params.size(); ++i) params[i].batched = inputs[i].batched;
    ASSIGN_OR_RETURN(const Tensors outputs, flow.Run(0, params, /*may_write_outside=*/false));
    RETURN_IF_ERROR(CheckCarried(carries, outputs));
    std::copy_n(outputs.begin(), carries.size(), carries.begin());
    ys.resize(outputs.size() - carries.size(), Tensors(length));
    for (size_t i = 0; i < ys.size(); ++i) ys[i][at] = outputs[carries.size() + i];
    history.insert(history.end(), outputs.begin(), outputs.end());
  }
  for (const Tensor& carry : carries) {
    Tensor result = flow.Copy(carry, history);
    result.batched = carry.batched;
    RETURN_IF_ERROR(call.ReturnValue(Value::Of(std::move(result))));
  }
  for (const Tensors& slices : ys) {
    std::vector<Array> arrays;
    for (const Tensor& slice : slices) arrays.push_back(call.machine().Read(slice));
    ASSIGN_OR_RETURN(Array stacked, Stack(std::move(arrays), 0));
    Tensor result = call.machine().Allocate(std::move(stacked), flow.Join(slices, history));
    result.batched = 0;
    for (const Tensor& slice : slices) result.batched |= slice.batched;
    RETURN_IF_ERROR(call.ReturnValue(Value::Of(std::move(result))));
  }
  return absl::OkStatus();
}

absl::Status NoGrad(OpCall& call) {
  const ModeScope scope(call.machine());
  call.machine().mode.no_grad_depth = call.machine().mode.depth();
  ASSIGN_OR_RETURN(const Tensors outputs, call.interpreter().RunRegion(call.op().regions[0], {}));
  for (const Tensor& output : outputs) RETURN_IF_ERROR(call.ReturnValue(Value::Of(output)));
  return absl::OkStatus();
}

constexpr OpEntry kOps[] = {
    {"cond", Cond},
    {"while_loop", WhileLoop},
    {"scan", Scan},
    {"no_grad", NoGrad},
};

}  // namespace

OpTable ControlOps() { return kOps; }

}  // namespace lockstep::reference
