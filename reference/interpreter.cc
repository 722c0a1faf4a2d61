#include "reference/interpreter.h"

#include <algorithm>
#include <utility>

#include "program/op_spec.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reference/op_call.h"
#include "reference/ops/jagged.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// Custom ops and their rules nest beyond what the program's text shows. Levels must fit a LevelSet.
constexpr int kMaxRunningRegions = 28;
constexpr int64_t kWorkPerOp = 200;

bool IsInt(const Value& value) { return value.is_exact_int(); }
bool IsNumber(const Value& value) { return value.is_number(); }
bool IsTensorOrJagged(const Value& value) { return value.is_tensor() || value.is_jagged(); }

bool IsListOf(const Value& value, bool (*accepts)(const Value&)) {
  return value.is_list() && std::all_of(value.items.begin(), value.items.end(), accepts);
}

bool HasType(const Value& value, ParamType type) {
  switch (type) {
    case ParamType::kTensor:
      return IsTensorOrJagged(value);
    case ParamType::kTensorList:
      return IsListOf(value, IsTensorOrJagged);
    case ParamType::kOperand:
      return IsTensorOrJagged(value) || value.is_number();
    case ParamType::kScalar:
      return value.is_number();
    case ParamType::kInt:
      return IsInt(value);
    case ParamType::kIntList:
      return IsListOf(value, IsInt);
    case ParamType::kFloatList:
      return IsListOf(value, IsNumber);
    case ParamType::kBool:
      return value.is_number() && value.number.dtype == DType::kBool && value.number.exact();
    case ParamType::kString:
      return value.kind == Value::Kind::kString;
    case ParamType::kDType:
      return value.kind == Value::Kind::kDType && value.dtype != DType::kComplex64;
    case ParamType::kIndexList:
      return value.is_list();
    case ParamType::kAny:
      break;
  }
  return true;
}

absl::Status CheckArgTypes(const OpSpec& spec, Values& args) {
  for (size_t i = 0; i < args.size(); ++i) {
    const ParamSpec& param = spec.params[i];
    if (param.type == ParamType::kIntList && args[i].is_number()) args[i] = Value::List({args[i]});
    if (!(param.nullable && args[i].is_none()) && !HasType(args[i], param.type)) {
      return Invalid("`", param.name, "` has the wrong type, or rounding could change it");
    }
  }
  return absl::OkStatus();
}

int64_t ElementsTouched(const OpCall& call, const Tensor& tensor) {
  if (call.spec().aliasing == Aliasing::kView) return 0;
  // A dtype view encodes its whole buffer.
  const bool reinterprets = tensor.dtype != tensor.buffer->dtype;
  return tensor.layout.count() + (reinterprets ? std::ssize(tensor.buffer->elements) : 0);
}

// An op copies its operands, and arranges one of them anew.
int64_t ScratchBytes(const OpCall& call) {
  int64_t total = 0;
  int64_t largest = 0;
  for (const Tensor* tensor : call.tensors()) {
    total += ElementsTouched(call, *tensor);
    largest = std::max(largest, ElementsTouched(call, *tensor));
  }
  return BytesOfElements(total + largest);
}

absl::Status CheckTensorArgs(const OpCall& call) {
  for (const Tensor* tensor : call.tensors()) {
    RETURN_IF_ERROR(call.machine().CheckReadable(*tensor));
    RETURN_IF_ERROR(call.machine().Charge(ElementsTouched(call, *tensor)));
    if (tensor->history->by_element) {
      call.machine().budget.Hold(BytesOfHistory(tensor->layout.count()));
    }
    const bool is_first = tensor == call.tensors().front();
    if (is_first ? !call.spec().Accepts(tensor->dtype) : tensor->dtype == DType::kComplex64) {
      return Invalid("it does not take ", DTypeName(tensor->dtype));
    }
  }
  return absl::OkStatus();
}

bool HasJagged(const Values& values) {
  return std::any_of(values.begin(), values.end(), [](const Value& value) {
    return value.is_jagged() || HasJagged(value.items);
  });
}

}  // namespace

void Interpreter::Define(const std::string& name, Value value, bool lasting) {
  if (value.is_tensor() && value.tensor.object == 0) value.tensor.object = machine_.NewId();
  names_[name].push_back(std::move(value));
  if (!lasting) defined_.push_back(name);
}

const Value* Interpreter::Find(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() || found->second.empty() ? nullptr : &found->second.back();
}

void Interpreter::ForgetNamesFrom(size_t count) {
  for (; defined_.size() > count; defined_.pop_back()) names_[defined_.back()].pop_back();
}

void Interpreter::DefineCustomOp(const CustomOp& custom_op) {
  custom_ops_[custom_op.name] = std::make_shared<const CustomOp>(custom_op);
}

std::shared_ptr<const CustomOp> Interpreter::FindCustomOp(const std::string& name) const {
  const auto found = custom_ops_.find(name);
  return found == custom_ops_.end() ? nullptr : found->second;
}

absl::StatusOr<Value> Interpreter::Resolve(const Arg& arg) const {
  Value value;
  switch (arg.kind) {
    case Arg::Kind::kNone:
      break;
    case Arg::Kind::kRef:
      if (const Value* found = Find(arg.text)) return *found;
      return Invalid("`", arg.text, "` is not defined");
    case Arg::Kind::kInt:
      return Value::Int(arg.integer);
    case Arg::Kind::kFloat:
      return Value::Number(Exact(arg.real, DType::kFloat64));
    case Arg::Kind::kBool:
      return Value::Bool(arg.integer != 0);
    case Arg::Kind::kString:
      value.kind = Value::Kind::kString;
      value.text = arg.text;
      break;
    case Arg::Kind::kDType:
      value.kind = Value::Kind::kDType;
      value.dtype = arg.dtype;
      break;
    case Arg::Kind::kEllipsis:
      value.kind = Value::Kind::kEllipsis;
      break;
    case Arg::Kind::kList:
    case Arg::Kind::kSlice:
      value.kind = arg.is_list() ? Value::Kind::kList : Value::Kind::kSlice;
      for (const Arg& item : arg.items) {
        ASSIGN_OR_RETURN(value.items.emplace_back(), Resolve(item));
      }
  }
  return value;
}

absl::StatusOr<Values> Interpreter::Dispatch(absl::string_view name, Values args, const Op* op) {
  const ImplementedOp* found = FindImplementedOp(name);
  if (found == nullptr) return absl::UnimplementedError("the reference cannot run it");
  const OpSpec& spec = *found->spec;
  for (size_t i = args.size(); i < spec.params.size(); ++i) {
    ASSIGN_OR_RETURN(args.emplace_back(), Resolve(spec.params[i].default_value.value_or(Arg())));
  }
  RETURN_IF_ERROR(machine_.Charge(kWorkPerOp));
  RETURN_IF_ERROR(CheckArgTypes(spec, args));
  const bool has_jagged = HasJagged(args);
  OpCall call(*this, spec, *found->entry, std::move(args), op);
  const Budget::Scratch scratch(machine_.budget, ScratchBytes(call));
  RETURN_IF_ERROR(CheckTensorArgs(call));
  RETURN_IF_ERROR(
      Budget::Guard([&] { return has_jagged ? RunOnJagged(call) : found->entry->run(call); }));
  return call.TakeResults();
}

absl::StatusOr<Values> Interpreter::Invoke(absl::string_view name, Values args) {
  return Dispatch(name, std::move(args), nullptr);
}

absl::StatusOr<Value> Interpreter::InvokeOne(absl::string_view name, Values args) {
  ASSIGN_OR_RETURN(Values results, Invoke(name, std::move(args)));
  return std::move(results.front());
}

absl::StatusOr<Values> Interpreter::Evaluate(const Op& op) {
  Values args;
  args.reserve(op.args.size());
  for (const Arg& arg : op.args) {
    ASSIGN_OR_RETURN(args.emplace_back(), Resolve(arg));
  }
  return Dispatch(op.name, std::move(args), &op);
}

absl::Status Interpreter::Run(const Op& op) {
  absl::StatusOr<Values> results = Evaluate(op);
  if (results.ok() && results->size() != op.results.size()) {
    results = Invalid("it has ", results->size(), " results, not ", op.results.size());
  }
  if (!results.ok()) {
    if (failed_line_ == 0) failed_line_ = op.line;
    const std::string target = op.results.empty() ? "" : op.results.front() + " = ";
    return WithContext(results.status(), absl::StrCat("`", target, op.name, "`"));
  }
  for (size_t i = 0; i < op.results.size(); ++i) Define(op.results[i], std::move((*results)[i]));
  return absl::OkStatus();
}

absl::StatusOr<Values> Interpreter::RunRegionForValues(const Region& region,
                                                       const Tensors& params) {
  if (params.size() != region.params.size()) {
    return Invalid("a region has ", region.params.size(), " params for ", params.size(),
                   " tensors");
  }
  if (probing_) {
    probed_ = {machine_.mode, params};
    return absl::CancelledError();
  }
  if (region_depth_ == kMaxRunningRegions) return Invalid("regions and custom ops nest too deeply");
  const size_t outer_names = name_count();
  ++region_depth_;
  for (size_t i = 0; i < params.size(); ++i) Define(region.params[i], Value::Of(params[i]));
  absl::Status status;
  for (size_t i = 0; i < region.ops.size() && status.ok(); ++i) status = Run(region.ops[i]);
  Values outputs;
  for (const std::string& name : region.outputs) {
    const Value* output = Find(name);
    outputs.push_back(output != nullptr ? *output : Value());
    if (status.ok() && outputs.back().is_tensor()) status = machine_.CheckReadable(output->tensor);
  }
  --region_depth_;
  ForgetNamesFrom(outer_names);
  RETURN_IF_ERROR(status);
  return outputs;
}

absl::StatusOr<Tensors> Interpreter::RunRegion(const Region& region, const Tensors& params) {
  ASSIGN_OR_RETURN(const Values outputs, RunRegionForValues(region, params));
  Tensors tensors;
  for (const Value& output : outputs) {
    if (!output.is_tensor() || output.tensor.dtype == DType::kComplex64) {
      return Invalid("the outputs of a region must be real, dense tensors");
    }
    tensors.push_back(output.tensor);
  }
  return tensors;
}

Tensors Interpreter::Captured(const Op& op) const {
  Tensors tensors;
  for (const Region& region : op.regions) {
    for (const std::string& name : Captures(region)) {
      const Value* value = Find(name);
      if (value != nullptr && IsTensorOrJagged(*value)) tensors.push_back(value->tensor);
    }
  }
  return tensors;
}

absl::StatusOr<Interpreter::RegionEntry> Interpreter::ProbeRegion(const Op& op) {
  probing_ = true;
  const absl::Status status = Evaluate(op).status();
  probing_ = false;
  if (!probed_) return status.ok() ? Invalid("`", op.name, "` runs no region") : status;
  return *std::exchange(probed_, std::nullopt);
}

int Interpreter::TakeFailedLine() { return std::exchange(failed_line_, 0); }

}  // namespace lockstep::reference
