#include "reference/op_call.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "program/op_spec.h"
#include "reference/interpreter.h"
#include "reference/result_layout.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

constexpr int64_t kWorkPerElement = 8;

void CollectTensors(const Values& values, std::vector<const Tensor*>& tensors) {
  for (const Value& value : values) {
    if (value.is_tensor() || value.is_jagged()) tensors.push_back(&value.tensor);
    CollectTensors(value.items, tensors);
  }
}

bool IsInputSaved(Backward backward, const Tensor& input, bool is_first, bool others_tracked) {
  if (backward >= Backward::kSavesNothing) return false;
  if (backward == Backward::kSavesFactors) return others_tracked;
  if (backward == Backward::kSavesDivisor) return others_tracked || !is_first;
  return backward <= Backward::kSavesInputs || !IsFloating(input.dtype);
}

void LoosenDerivatives(Array& array, double roundings) {
  for (Element& element : array.elements) {
    if (element.node == nullptr) continue;
    const Element slope = Loosened(Exact(1, element.dtype), roundings);
    element = WithWeights(element, {&element, 1}, {&slope, 1});
  }
}

// What does not vary over a batch is computed once, and the cotangents of all entries are summed
// and rounded there. The loop computes it anew for each entry.
void AllowForBatchSum(const OpCall& call, Array& result) {
  const Mode& mode = call.machine().mode;
  if ((mode.LevelsOf(Mode::LevelKind::kBatch) & ~call.Batched()) == 0) return;
  LoosenDerivatives(result, 1);
}

absl::Status CheckNoOverlap(const Tensor& destination, const Tensor& operand, bool elementwise) {
  if (&destination.memory() != &operand.memory()) return absl::OkStatus();
  if (destination.buffer == operand.buffer && destination.dtype == operand.dtype) {
    if (elementwise && destination.layout == operand.layout) return absl::OkStatus();
    std::vector<bool> written(destination.storage_size());
    for (const int64_t position : destination.layout.Positions()) written[position] = true;
    const std::vector<int64_t> read = operand.layout.Positions();
    if (std::none_of(read.begin(), read.end(), [&](int64_t at) { return written[at]; })) {
      return absl::OkStatus();
    }
  }
  return Invalid("an operand may overlap the written tensor");
}

}  // namespace

OpCall::OpCall(Interpreter& interpreter, const OpSpec& spec, const OpEntry& entry, Values args,
               const Op* op)
    : interpreter_(interpreter),
      machine_(interpreter.machine()),
      spec_(spec),
      entry_(entry),
      op_(op),
      args_(std::move(args)),
      first_node_(machine_.tape.size()),
      backward_(entry.backward) {
  CollectTensors(args_, tensors_);
}

bool OpCall::in_place() const { return spec_.mutates_first_arg; }

const Value& OpCall::Arg(absl::string_view name) const {
  const int index = spec_.ParamIndex(name);
  assert(index >= 0);
  return args_[index];
}

std::optional<int64_t> OpCall::OptionalInt(absl::string_view name) const {
  return Has(name) ? std::optional(Int(name)) : std::nullopt;
}

std::vector<int64_t> OpCall::Ints(absl::string_view name) const {
  std::vector<int64_t> numbers;
  for (const Value& item : Arg(name).items) numbers.push_back(item.number.integer);
  return numbers;
}

DType OpCall::DTypeOr(DType otherwise) const {
  return Has("dtype") ? Arg("dtype").dtype : otherwise;
}

Tensors OpCall::TensorList(absl::string_view name) const {
  Tensors list;
  for (const Value& item : Arg(name).items) list.push_back(item.tensor);
  return list;
}

Array OpCall::Read(const Value& value) const {
  if (value.is_number()) return {value.number.dtype, {}, {value.number}};
  return machine_.Read(value.tensor);
}

void OpCall::AllowAbsentGradients() {
  if (origin_ && origin_->step != kNoStep) machine_.steps[origin_->step].MakeUncertain();
}

LevelSet OpCall::Batched() const {
  LevelSet batched = 0;
  for (const Tensor* tensor : tensors_) batched |= tensor->batched;
  return batched;
}

absl::StatusOr<Origin> OpCall::RecordStep(const Array& result) {
  assert(result.count() == ElementCount(result.sizes));
  assert(result.elements.empty() || result.elements.front().dtype == result.dtype);
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  RETURN_IF_ERROR(machine_.Charge(kWorkPerElement * result.count()));
  if (origin_) {
    if (origin_->step != kNoStep) machine_.steps[origin_->step].end_node = machine_.tape.size();
    return *origin_;
  }
  if (backward_ == Backward::kConstant || !IsFloating(result.dtype)) {
    return Origin{.batched = Batched()};
  }
  origin_ = machine_.AddStep(spec_.name.c_str(), tensors_, first_node_);
  if (origin_->step == kNoStep) return *origin_;

  const bool has_tangent =
      (origin_->tracked & machine_.mode.LevelsOf(Mode::LevelKind::kForward)) != 0;
  if (backward_ == Backward::kUndefined) {
    if (has_tangent || machine_.protect_saved) return Invalid("it has no derivative");
    machine_.steps[origin_->step].differentiable = false;
  }
  // A tangent's formula is differentiated in turn, and may use what the backward formula does not.
  if (has_tangent && backward_ < Backward::kSavesIndices) backward_ = Backward::kSavesBoth;
  const auto is_tracked = [&](const Tensor* tensor) { return machine_.Tracked(*tensor) != 0; };
  const auto tracked_count = std::count_if(tensors_.begin(), tensors_.end(), is_tracked);
  // An op that works in place saves a copy of its first argument.
  for (size_t i = in_place() ? 1 : 0; i < tensors_.size(); ++i) {
    if (IsInputSaved(backward_, *tensors_[i], i == 0, tracked_count > is_tracked(tensors_[i]))) {
      machine_.Save(origin_->step, *tensors_[i]);
    }
  }
  return *origin_;
}

void OpCall::SaveResult(const Tensor& result) {
  const bool saved = IsFloating(result.dtype)
                         ? backward_ == Backward::kSavesBoth || backward_ == Backward::kSavesResult
                         : backward_ < Backward::kSavesNothing;
  if (origin_ && saved) machine_.Save(origin_->step, result);
}

absl::Status OpCall::Return(absl::StatusOr<Array> result) {
  RETURN_IF_ERROR(result.status());
  if (in_place()) {
    if (result->sizes != self().sizes()) {
      return Invalid("a result of shape ", ShapeText(result->sizes), " does not fit shape ",
                     ShapeText(self().sizes()));
    }
    if (!CanCast(result->dtype, self().dtype)) {
      return Invalid("a ", DTypeName(result->dtype), " result cannot be stored as ",
                     DTypeName(self().dtype));
    }
    const bool elementwise =
        entry_.strides == Strides::kPointwise || entry_.strides == Strides::kAgreed;
    return Write(self(), *std::move(result), elementwise);
  }
  AllowForBatchSum(*this, *result);
  ASSIGN_OR_RETURN(const Origin origin, RecordStep(*result));
  const auto [layout, trust] = ResultLayout(entry_.strides, result->sizes, tensors_);
  results_.push_back(Value::Of(machine_.Allocate(*std::move(result), origin, layout, trust)));
  SaveResult(results_.back().tensor);
  return absl::OkStatus();
}

absl::Status OpCall::ReturnValue(absl::StatusOr<Value> result) {
  RETURN_IF_ERROR(result.status());
  results_.push_back(*std::move(result));
  return absl::OkStatus();
}

absl::Status OpCall::ReturnView(absl::StatusOr<Tensor> view) {
  RETURN_IF_ERROR(view.status());
  // A view made under no_grad is cut off from its base's history, now and after any write.
  if ((view->tracked() & machine_.mode.Disabled()) != 0) {
    view->valid_at_version = -1;
  } else if (!machine_.mode.GradEnabled() && !view->valid_at_version) {
    view->valid_at_version = view->memory().version;
  }
  return ReturnValue(Value::Of(*std::move(view)));
}

absl::Status OpCall::ReturnMayAlias(Array result, const Tensor& source) {
  if ((source.tracked() & machine_.mode.Disabled()) != 0 && machine_.mode.depth() > 1) {
    return Invalid("whether the result has a gradient depends on whether it is a view");
  }
  ASSIGN_OR_RETURN(const Origin origin, RecordStep(result));
  Tensor tensor = machine_.MayAlias(std::move(result), origin, source);
  // If it is a view, it shares the source's requires_grad even under no_grad.
  if (origin.tracked == 0) tensor.history->tracked = source.tracked();
  return ReturnView(std::move(tensor));
}

absl::Status OpCall::Write(const Tensor& destination, Array result, bool elementwise) {
  for (size_t i = 1; i < tensors_.size(); ++i) {
    RETURN_IF_ERROR(CheckNoOverlap(destination, *tensors_[i], elementwise));
  }
  const bool was_promoted = result.dtype != destination.dtype;
  ASSIGN_OR_RETURN(result, Convert(std::move(result), destination.dtype));
  // The cotangent arrives in the destination's dtype, so the formula may run in that.
  if (was_promoted) LoosenDerivatives(result, 3);
  AllowForBatchSum(*this, result);
  ASSIGN_OR_RETURN(const Origin origin, RecordStep(result));
  RETURN_IF_ERROR(machine_.Write(destination, result.elements, origin));
  SaveResult(destination);
  return absl::OkStatus();
}

}  // namespace lockstep::reference
