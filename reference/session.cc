#include "reference/session.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "program/data.h"
#include "program/status.h"
#include "reference/call_state.h"
#include "reference/observe.h"

namespace lockstep {
namespace {

using reference::Element;
using reference::Tensor;
using reference::Value;

void DescribeElements(const reference::Elements& elements, ValueInfo& info) {
  constexpr double kUndecidedShare = 0.1;
  double mean_square = 0;
  info.low = reference::kInfinity;
  info.high = -reference::kInfinity;
  for (const Element& element : elements) {
    info.exact = info.exact && element.exact();
    info.all_finite = info.all_finite && element.finite();
    if (!element.finite()) continue;
    info.low = std::min(info.low, element.low());
    info.high = std::max(info.high, element.high());
    mean_square += element.value * element.value / elements.size();
  }
  if (info.low > info.high) info.low = info.high = 0;
  for (const Element& element : elements) {
    const double scale = std::max(std::sqrt(mean_square), std::abs(element.value));
    if (element.radius > (IsFloating(element.dtype) ? kUndecidedShare * scale : 0)) {
      info.undecided += 1.0 / elements.size();
    }
  }
}

void DescribeNumber(const Element& number, ValueInfo& info) {
  info.dtype = number.dtype;
  if (number.dtype == DType::kBool) {
    info.kind = ValueInfo::Kind::kBool;
    info.scalar = Arg::Bool(number.integer != 0);
  } else if (number.dtype == DType::kInt64) {
    info.kind = ValueInfo::Kind::kInt;
    info.scalar = Arg::Int(number.integer);
  } else {
    info.kind = ValueInfo::Kind::kFloat;
    info.scalar = Arg::Float(number.value);
  }
  DescribeElements({number}, info);
}

}  // namespace

struct Session::State {
  struct Checkpoint {
    int machine_mark;
    size_t name_count;
    reference::Mode mode;
  };

  explicit State(bool no_grad) : call(budget, no_grad) {}

  Checkpoint Save() {
    return {call.machine().Mark(), call.interpreter().name_count(), call.machine().mode};
  }

  void Restore(const Checkpoint& checkpoint) {
    call.machine().RollBack(checkpoint.machine_mark);
    call.interpreter().ForgetNamesFrom(checkpoint.name_count);
    call.machine().mode = checkpoint.mode;
  }

  void OpenScope(Checkpoint outside, reference::Mode mode, const std::vector<std::string>& names,
                 const reference::Tensors& params) {
    scopes.push_back(std::move(outside));
    call.machine().mode = std::move(mode);
    for (size_t i = 0; i < names.size(); ++i)
      call.interpreter().Define(names[i], Value::Of(params[i]));
  }

  const Value& Named(const std::string& name) {
    const Value* value = call.interpreter().Find(name);
    assert(value != nullptr);
    return *value;
  }

  reference::Budget budget;
  reference::CallState call;
  std::vector<Checkpoint> marks;
  std::vector<Checkpoint> scopes;
};

Session::Session(bool no_grad) : state_(std::make_unique<State>(no_grad)) {
  state_->call.machine().protect_saved = true;
}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

absl::Status Session::AddStorage(const Storage& storage) {
  return state_->call.AddStorage(storage);
}

absl::Status Session::Bind(const Input& input, const Binding& binding) {
  return state_->call.Bind(input, binding);
}

void Session::DefineCustomOp(const CustomOp& custom_op) {
  state_->call.interpreter().DefineCustomOp(custom_op);
}

absl::Status Session::Apply(const Op& op, bool keep_backward_valid) {
  const State::Checkpoint before = state_->Save();
  state_->call.machine().protect_saved = keep_backward_valid;
  absl::Status status = state_->call.interpreter().Run(op);
  state_->call.machine().protect_saved = true;
  if (!status.ok()) state_->Restore(before);
  return status;
}

absl::StatusOr<int> Session::CountResults(const Op& op) {
  const State::Checkpoint before = state_->Save();
  const absl::StatusOr<reference::Values> results = state_->call.interpreter().Evaluate(op);
  state_->Restore(before);
  RETURN_IF_ERROR(results.status());
  return static_cast<int>(results->size());
}

ValueInfo Session::Inspect(const std::string& name) const {
  const Value& value = state_->Named(name);
  ValueInfo info;
  if (value.is_number()) DescribeNumber(value.number, info);
  if (value.tensor.buffer == nullptr) return info;

  const reference::Machine& machine = state_->call.machine();
  const Tensor& tensor = value.tensor;
  info.kind = value.is_jagged() ? ValueInfo::Kind::kJagged : ValueInfo::Kind::kTensor;
  info.dtype = tensor.dtype;
  info.sizes = tensor.sizes();
  info.strides = tensor.layout.strides;
  info.offset = tensor.layout.offset;
  // Non-negative for both inputs and fresh memory.
  const int id = tensor.memory().id;
  info.storage = id < 0 ? -2 * id - 1 : 2 * id;
  info.storage_size = tensor.storage_size();
  info.layout_fixed = tensor.trust == reference::LayoutTrust::kFixed;
  info.is_input = tensor.memory().is_input;
  info.requires_grad = machine.Tracked(tensor) != 0;
  info.is_leaf = tensor.memory().holds_leaf && tensor.tracked() != 0;
  const reference::LevelSet batch_levels =
      machine.mode.LevelsOf(reference::Mode::LevelKind::kBatch);
  info.batched = (tensor.batched & batch_levels) > (~tensor.batched & batch_levels);
  info.writable = machine.CheckReadable(tensor).ok() && machine.CheckWritable(tensor, {}).ok();
  DescribeElements(Load(tensor.dtype == DType::kComplex64 ? ViewAsReal(tensor) : tensor), info);
  if (value.is_jagged()) {
    info.row_lengths = value.rows->lengths;
    info.ragged_id = value.rows->id;
    info.has_holes = value.rows->has_holes;
  }
  return info;
}

ObservedTensor Session::Elements(const std::string& name) const {
  return ObserveOutputs(state_->call.machine(), {state_->Named(name)}, 0).front().tensor;
}

int Session::Mark() {
  state_->marks.push_back(state_->Save());
  return static_cast<int>(state_->marks.size()) - 1;
}

void Session::RollBack(int mark) {
  const State::Checkpoint& checkpoint = state_->marks[mark];
  while (!state_->scopes.empty() && state_->scopes.back().machine_mark >= checkpoint.machine_mark) {
    state_->scopes.pop_back();
  }
  state_->Restore(checkpoint);
  state_->call.machine().Mark();  // So that the same mark can be rolled back to again.
}

absl::Status Session::EnterRegion(const Op& op, int index) {
  // All regions of an op take the same params, so it does not matter which starts first.
  Op probe = op;
  std::fill(probe.regions.begin(), probe.regions.end(), Region{op.regions[index].params});
  State::Checkpoint outside = state_->Save();
  auto entry = state_->call.interpreter().ProbeRegion(probe);
  if (!entry.ok()) {
    state_->Restore(outside);
    return entry.status();
  }
  state_->OpenScope(std::move(outside), entry->mode, op.regions[index].params, entry->params);
  return absl::OkStatus();
}

absl::Status Session::EnterDetached(const std::vector<std::string>& params,
                                    const std::vector<std::string>& like) {
  if (params.size() != like.size()) return Invalid("each param needs a tensor to copy");
  reference::Machine& machine = state_->call.machine();
  const reference::Mode mode{.no_grad_depth = 1, .write_fence = machine.next_id()};
  reference::Tensors copies;
  for (const std::string& name : like) {
    const Tensor& tensor = state_->Named(name).tensor;
    if (tensor.buffer == nullptr || tensor.dtype == DType::kComplex64) {
      return Invalid("`", name, "` is not a real tensor");
    }
    copies.push_back(machine.Allocate({tensor.dtype, tensor.sizes(), Load(tensor)}));
  }
  state_->OpenScope(state_->Save(), mode, params, copies);
  return absl::OkStatus();
}

void Session::LeaveScope() {
  state_->Restore(state_->scopes.back());
  state_->scopes.pop_back();
}

absl::StatusOr<CallObservation> Session::Finish(const std::vector<std::string>& outputs,
                                                const Data& cotangent,
                                                const std::vector<Input>& inputs) {
  const State::Checkpoint before = state_->Save();
  absl::StatusOr<CallObservation> observation =
      state_->call.Finish(outputs, CotangentPattern({.cotangent = cotangent}), inputs);
  state_->Restore(before);
  return observation;
}

}  // namespace lockstep
