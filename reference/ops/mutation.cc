#include "program/op_spec.h"
#include "reference/interpreter.h"
#include "reference/ops/selection.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;

// A tensor or a Python number, in the destination's dtype and spread over `sizes`.
absl::StatusOr<Array> Spread(const OpCall& call, Array value, bool is_number, const Shape& sizes) {
  const DType dtype = call.self().dtype;
  if (is_number) RETURN_IF_ERROR(NumberAs(value.elements.front(), dtype).status());
  // The gradient is summed in either dtype, so the narrower one bounds it.
  if (ByteWidth(dtype) <= ByteWidth(value.dtype)) {
    ASSIGN_OR_RETURN(value, Convert(std::move(value), dtype));
  }
  ASSIGN_OR_RETURN(value, Broadcast(std::move(value), sizes));
  return Convert(std::move(value), dtype);
}

absl::Status WriteWhole(OpCall& call, Array value, bool is_number) {
  ASSIGN_OR_RETURN(value, Spread(call, std::move(value), is_number, call.self().sizes()));
  return call.Write(call.self(), std::move(value), /*elementwise=*/true);
}

absl::Status Fill(OpCall& call) {
  Array value = call.Read("value");
  if (value.rank() != 0) return Invalid("`value` must be a number or a 0-d tensor");
  return WriteWhole(call, std::move(value), /*is_number=*/true);
}

absl::Status SetItem(OpCall& call) {
  ASSIGN_OR_RETURN(const Subscript subscript, ApplySubscript(call, call.Arg("indices").items));
  const bool is_number = call.Arg("value").is_number();
  const Shape& sizes = subscript.selection ? subscript.selection->sizes : subscript.view.sizes();
  Array value = call.Read("value");
  if (subscript.selection && !is_number && value.dtype != call.self().dtype) {
    return Invalid("with tensor indices, `value` must have the input's dtype");
  }
  while (value.sizes.size() > sizes.size() && value.sizes.front() == 1)
    value.sizes.erase(value.sizes.begin());
  // A 0-d value may be read as a number, and so checked for overflow.
  const bool is_checked = value.rank() == 0;
  ASSIGN_OR_RETURN(value, Spread(call, std::move(value), is_checked, sizes));
  if (!subscript.selection)
    return call.Write(subscript.view, std::move(value), /*elementwise=*/true);
  Array result = call.machine().Read(subscript.view);
  RETURN_IF_ERROR(Put(result, subscript.selection->positions, value.elements, is_number));
  return call.Write(subscript.view, std::move(result), /*elementwise=*/false);
}

// A GPU works on all the tensors at once, so none may depend on a write to another.
absl::Status CheckIndependent(const OpCall& call) {
  const Values& inputs = call.Arg("inputs").items;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t j = 0; j < call.tensors().size(); ++j) {
      if (j % inputs.size() != i && &call.tensors()[j]->memory() == &inputs[i].tensor.memory()) {
        return Invalid("a written tensor shares its storage with another of the list");
      }
    }
  }
  return absl::OkStatus();
}

// One autograd node stands for the whole list: if one result needs a gradient all do, and backward
// through any of them needs what was saved for the others.
absl::Status JoinHistories(OpCall& call, const Tensors& results) {
  Machine& machine = call.machine();
  const Origin joint =
      machine.AddStep(call.spec().name.c_str(), Pointers(results), machine.tape.size());
  if (joint.step == kNoStep) return absl::OkStatus();
  machine.steps[joint.step].MakeUncertain();
  // It saves its lists even where the op on one tensor saves only a dtype.
  for (size_t i = call.in_place() ? results.size() : 0; i < call.tensors().size(); ++i) {
    machine.Save(joint.step, *call.tensors()[i]);
  }
  for (const Tensor& result : results) {
    if (machine.Tracked(result) == 0) return Invalid("only some of the results need a gradient");
    const int own = machine.AddStep(call.spec().name.c_str(), {&result}, machine.tape.size()).step;
    machine.steps[own].inputs.push_back({joint.step, false});
    result.history->step = own;
  }
  return absl::OkStatus();
}

absl::Status ForEach(OpCall& call) {
  const absl::string_view op_name =
      absl::string_view(call.spec().name).substr(sizeof("_foreach_") - 1);
  const Values& inputs = call.Arg("inputs").items;
  const Value* other = call.args().size() > 1 ? &call.args()[1] : nullptr;
  if (inputs.empty()) return Invalid("it needs a tensor");
  if (other != nullptr && !other->is_number() &&
      (other->items.size() != inputs.size() || call.tensors().size() != 2 * inputs.size())) {
    return Invalid("`other` must be a number, or a list of as many tensors");
  }
  if (call.in_place()) RETURN_IF_ERROR(CheckIndependent(call));
  Tensors results;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Values args = {inputs[i]};
    if (other != nullptr) args.push_back(other->is_number() ? *other : other->items[i]);
    ASSIGN_OR_RETURN(const Values result, call.interpreter().Invoke(op_name, std::move(args)));
    results.push_back(call.in_place() ? inputs[i].tensor : result.front().tensor);
    if (!call.in_place()) RETURN_IF_ERROR(call.ReturnValue(result.front()));
  }
  return JoinHistories(call, results);
}

constexpr OpEntry kOps[] = {
    {"copy_", [](OpCall& call) { return WriteWhole(call, call.Read("src"), /*is_number=*/false); },
     kSavesNothing},
    {"fill_", Fill, kSavesNothing},
    {"zero_",
     [](OpCall& call) { return WriteWhole(call, call.Read(Value::Int(0)), /*is_number=*/true); },
     kSavesNothing},
    {"setitem", SetItem, kSavesIndices},
    {"_foreach_add", ForEach},
    {"_foreach_sub", ForEach},
    {"_foreach_mul", ForEach},
    {"_foreach_div", ForEach},
    {"_foreach_neg", ForEach},
    {"_foreach_abs", ForEach},
    {"_foreach_sqrt", ForEach},
};

}  // namespace

OpTable MutationOps() { return kOps; }

}  // namespace lockstep::reference
