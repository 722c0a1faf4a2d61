#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/observation.h"
#include "program/program.h"
#include "reference/interpreter.h"

namespace lockstep::reference {

// One call, from binding its inputs to observing its results.
class CallState {
 public:
  CallState(Budget& budget, bool no_grad);

  Interpreter& interpreter() { return interpreter_; }
  Machine& machine() { return interpreter_.machine(); }

  absl::Status AddStorage(const Storage& storage);
  absl::Status Bind(const Input& input, const Binding& binding);

  // Runs backward and the hooks. Those of an input in `inputs` replace the ones it was bound with.
  absl::StatusOr<CallObservation> Finish(const std::vector<std::string>& outputs,
                                         const std::vector<double>& cotangent_pattern,
                                         const std::vector<Input>& inputs);

 private:
  struct NamedStorage {
    std::string name;
    Tensor whole;
  };
  struct BoundInput {
    Input input;
    std::optional<Tensor> leaf;
  };

  absl::StatusOr<Tensor> WholeStorage(const std::string& name) const;
  absl::StatusOr<Value> BindTensor(const Input& input, const Binding& binding);
  absl::Status ChargeForObserving(const Values& outputs);
  absl::Status RunBackward(const Values& outputs, const std::vector<double>& cotangent_pattern,
                           const std::vector<Input>& inputs, CallObservation& observation);
  absl::StatusOr<Array> RunHooks(const std::vector<Hook>& hooks, Array gradient);

  Interpreter interpreter_;
  bool no_grad_;
  std::vector<NamedStorage> storages_;
  std::vector<BoundInput> inputs_;
};

}  // namespace lockstep::reference
