#include "reference/evaluate.h"

#include <algorithm>

#include "program/data.h"
#include "program/features.h"
#include "program/run_settings.h"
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

bool HasSameShapes(const Call& a, const Call& b) {
  return std::ranges::equal(a.bindings, b.bindings, [](const Binding& x, const Binding& y) {
    return x.sizes == y.sizes && x.scalar == y.scalar;
  });
}

}  // namespace

absl::StatusOr<Observation> Evaluate(const Program& program, const std::atomic<bool>* cancel) {
  const Op* unknown = nullptr;
  ForEachOp(program, [&](const Op& op) {
    if (unknown == nullptr && !ReferenceImplements(op.name)) unknown = &op;
  });
  if (unknown != nullptr) {
    return absl::UnimplementedError(absl::StrCat("the reference cannot run `", unknown->name, "`"));
  }
  if (SettingOf(program, kAutocast) != 0) {
    return absl::UnimplementedError("the reference cannot run under autocast");
  }
  if (FoldsHalfWeights(program)) {
    return absl::UnimplementedError("the reference cannot bound folded weights of half precision");
  }
  Observation observation;
  reference::Budget budget(cancel);
  for (const Call& call : program.calls) {
    budget.StartCall(static_cast<int>(
        std::count_if(program.calls.begin() + std::ssize(observation.calls), program.calls.end(),
                      [&](const Call& later) { return HasSameShapes(call, later); })));
    reference::CallState state(budget, program.options.no_grad);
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
