#include "reference/evaluate.h"

#include "program/data.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reference/call_state.h"
#include "reference/ops/tables.h"

namespace lockstep {
namespace {

absl::StatusOr<CallObservation> RunCall(const Program& program, const Call& call,
                                        reference::CallState& state) {
  for (const CustomOp& custom_op : program.custom_ops)
    state.interpreter().DefineCustomOp(custom_op);
  for (const Storage& storage : call.storages) RETURN_IF_ERROR(state.AddStorage(storage));
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    RETURN_IF_ERROR(state.Bind(program.inputs[i], call.bindings[i]));
  }
  for (const Op& op : program.body.ops) RETURN_IF_ERROR(state.interpreter().Run(op));
  return state.Finish(program.body.outputs, CotangentPattern(call), {});
}

}  // namespace

absl::StatusOr<Observation> Evaluate(const Program& program) {
  const Op* unknown = nullptr;
  ForEachOp(program, [&](const Op& op) {
    if (unknown == nullptr && !ReferenceImplements(op.name)) unknown = &op;
  });
  if (unknown != nullptr) {
    return absl::UnimplementedError(absl::StrCat("the reference cannot run `", unknown->name, "`"));
  }
  Observation observation;
  for (const Call& call : program.calls) {
    reference::CallState state(program.options.no_grad);
    absl::StatusOr<CallObservation> observed = RunCall(program, call, state);
    if (!observed.ok()) {
      const int line = state.interpreter().TakeFailedLine();
      const std::string place = line == 0 ? "" : absl::StrCat(line, ": ");
      return WithContext(observed.status(), absl::StrCat(place, "call ", observation.calls.size()));
    }
    observation.calls.push_back(*std::move(observed));
  }
  return observation;
}

bool ReferenceImplements(absl::string_view op_name) {
  return reference::FindImplementedOp(op_name) != nullptr;
}

}  // namespace lockstep
