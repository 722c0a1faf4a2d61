#include "generators/builder.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "generators/weights.h"
#include "program/edit.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep::gen {
namespace {

constexpr int kMaxGeneratedRank = 6;
// PyTorch refuses a jagged value inside a transform or control flow.
constexpr double kJaggedCaptureChance = 0.03;
constexpr double kMaxUndecidedShare = 0.04;
// Past this, the next few ops overflow in half precision or lose every digit.
constexpr double kMaxMagnitude = 4096;

double Appeal(const Value& value, int depth) {
  double appeal = value.open ? 10 : 1;
  if (value.depth != depth) appeal *= value.open ? 0.06 : 0.3;
  if (value.requires_grad) appeal *= 2;
  if (value.is_dense() && Product(value.shape).max() <= 1) appeal *= 0.25;
  return appeal;
}

void Scale(std::vector<double>& weights, const std::vector<double>& factors) {
  for (size_t i = 0; i < weights.size(); ++i) weights[i] *= factors[i];
}

}  // namespace

Builder::Builder(const Profile& profile, Plan plan, Random& random)
    : profile_(profile), plan_(std::move(plan)), random_(random) {
  program_.options.no_grad = plan_.no_grad;
  program_.calls.resize(plan_.calls);
  for (int call = 0; call < plan_.calls; ++call) sessions_.emplace_back(plan_.no_grad);
  scopes_.push_back({.weights = plan_.weights});
}

bool Builder::IsInside(absl::string_view context) const {
  return std::any_of(scopes_.begin(), scopes_.end(),
                     [&](const Scope& scope) { return scope.context == context; });
}

Values Builder::Visible(ValueFilter accepts) {
  Values values;
  const auto consider = [&](Value& value) {
    const bool hidden =
        value.is_jagged() && value.depth < depth() && !scopes_.back().sees_outer_jagged;
    if (!value.reserved && !hidden && accepts(value)) values.push_back(&value);
  };
  if (sees_inputs()) std::for_each(inputs_.begin(), inputs_.end(), consider);
  std::for_each(locals_.begin() + scopes_.back().first_visible, locals_.end(), consider);
  return values;
}

Value* Builder::Pick(ValueFilter accepts) {
  const Values values = Visible(accepts);
  if (values.empty()) return nullptr;
  std::vector<double> weights;
  weights.reserve(values.size());
  for (const Value* value : values) weights.push_back(Appeal(*value, depth()));
  weights.back() *= 2;
  return values[PickWeighted(random_, weights)];
}

Value* Builder::Find(const std::string& name) {
  for (std::deque<Value>* values : {&locals_, &inputs_}) {
    for (auto value = values->rbegin(); value != values->rend(); ++value) {
      if (value->name == name) return &*value;
    }
  }
  return nullptr;
}

bool Builder::IsReadOnly(const Value& value) const {
  return std::any_of(locals_.begin(), locals_.end(), [&](const Value& local) {
    return local.read_only && local.SharesStorageWith(value);
  });
}

bool Builder::IsWritable(Value& value) {
  // Any op may have saved it for backward since it was last looked at.
  return Describe(sessions_, value) && value.writable && !IsReadOnly(value);
}

ObservedTensor Builder::Elements(const Value& value, int call) const {
  return sessions_[call].Elements(value.name);
}

std::string Builder::FreshName(absl::string_view prefix) {
  // Finished programs have no underscore in their names, so an adopted one cannot clash.
  return absl::StrCat(prefix, "_", next_name_++);
}

Builder::Checkpoint Builder::Mark() {
  Checkpoint checkpoint{{}, ops_in_scope().size(), locals_.size(), openings_.size(), progress_};
  for (int call = 0; call < calls(); ++call) checkpoint.marks[call] = sessions_[call].Mark();
  return checkpoint;
}

void Builder::RollBack(const Checkpoint& checkpoint) {
  for (int call = 0; call < calls(); ++call) sessions_[call].RollBack(checkpoint.marks[call]);
  for (; openings_.size() > checkpoint.openings; openings_.pop_back()) {
    const auto& [value, was_open] = openings_.back();
    if (value != nullptr) value->open = was_open;
  }
  scopes_.back().ops.resize(checkpoint.ops);
  locals_.resize(checkpoint.locals);
  const bool undid_writes = progress_.writes != checkpoint.progress.writes;
  progress_ = checkpoint.progress;
  if (undid_writes) RefreshAll();
}

bool Builder::Try(absl::FunctionRef<bool()> write) {
  const Checkpoint checkpoint = Mark();
  if (write()) return true;
  RollBack(checkpoint);
  return false;
}

Value* Builder::Define(std::string name) {
  Value& value = locals_.emplace_back();
  value.name = std::move(name);
  value.depth = depth();
  value.open = true;
  return Describe(sessions_, value) ? &value : nullptr;
}

void Builder::SetOpen(Value& value, bool open) {
  if (value.open == open) return;
  openings_.emplace_back(&value, value.open);
  value.open = open;
}

void Builder::DropLocalsFrom(size_t first) {
  for (auto& [value, was_open] : openings_) {
    if (value != nullptr && value->depth > depth()) value = nullptr;
  }
  locals_.resize(first);
}

void Builder::RefreshAll() {
  const auto refresh = [&](Value& value) { Describe(sessions_, value); };
  if (sees_inputs()) std::for_each(inputs_.begin(), inputs_.end(), refresh);
  std::for_each(locals_.begin() + scopes_.back().first_visible, locals_.end(), refresh);
}

void Builder::NoteWrite(const Value& written) {
  ++progress_.writes;
  const Values sharing =
      Visible([&](const Value& value) { return value.SharesStorageWith(written); });
  for (Value* value : sharing) Describe(sessions_, *value);
  // A write that nothing reads is dead, and the oldest name covers the most of the storage.
  if (!sharing.empty()) SetOpen(*sharing.front(), true);
}

bool Builder::IsWorthKeeping(const Value& value, bool operands_finite) {
  if (profile_.exact && !(value.exact && value.all_finite)) return false;
  if (value.undecided > kMaxUndecidedShare || value.rank() > kMaxGeneratedRank) return false;
  const Extent elements = Product(value.shape);
  if (elements.max() > plan_.max_elements) return false;
  if (elements.min() == 0 && !plan_.empty_tensors && !value.data_sized && !random_.Chance(0.05)) {
    return false;
  }
  if (plan_.hard_data()) return true;
  if (operands_finite && !value.all_finite && !random_.Chance(0.05)) return false;
  const bool rounds = value.kind == Value::Kind::kFloat || IsFloating(value.dtype);
  return !rounds || std::max(-value.low, value.high) <= kMaxMagnitude;
}

bool Builder::Apply(const Op& op, Values& results) {
  for (Session& session : sessions_) {
    if (!session.Apply(op).ok()) return false;
  }
  const OpSpec& spec = SpecOf(op);
  bool finite = true;
  bool data_sized = spec.data_dependent;
  Values written;
  for (size_t i = 0; i < op.args.size(); ++i) {
    ForEachRef(op.args[i], [&](const std::string& name) {
      Value* operand = Find(name);
      SetOpen(*operand, false);
      finite &= operand->all_finite;
      const bool shapes_result = operand->is_tensor() || spec.results == 1;
      const bool is_mask = operand->is_dense() && operand->dtype == DType::kBool &&
                           spec.params[i].type == ParamType::kIndexList;
      const bool only_scales = !operand->is_tensor() && spec.params[i].type == ParamType::kOperand;
      data_sized |= (operand->data_sized && shapes_result && !only_scales) || is_mask;
      // These pad the rows first, to the length of the longest.
      progress_.reads_data_on_host |=
          operand->is_jagged() && (spec.category == "reduction" || spec.category == "softmax");
      operand->reserved |= spec.category == "jagged" && i > 0 && operand->is_tensor();
      if (i == 0 && spec.mutates_first_arg) written.push_back(operand);
    });
  }
  progress_.reads_data_on_host |= data_sized;
  for (const std::string& name : op.results) {
    Value* result = Define(name);
    if (result == nullptr) return false;
    result->owns_storage = spec.aliasing == Aliasing::kFresh && spec.category != "transform";
    result->data_sized = data_sized && (result->rank() > 0 || !result->is_tensor());
    if (!IsWorthKeeping(*result, finite)) return false;
    results.push_back(result);
  }
  if (!op.regions.empty() && HasSideEffects(program_, op)) RefreshAll();
  return std::all_of(written.begin(), written.end(), [&](const Value* value) {
    NoteWrite(*value);
    return !IsReadOnly(*value) && IsWorthKeeping(*value, finite);
  });
}

std::optional<Values> Builder::Emit(Op op, int result_count) {
  if (result_count < 0) result_count = SpecOf(op).results;
  if (result_count == OpSpec::kVariable) {
    const absl::StatusOr<int> counted = sessions_[0].CountResults(op);
    if (!counted.ok() || *counted == 0 || *counted > plan().max_results) return std::nullopt;
    result_count = *counted;
  }
  op.results.clear();
  for (int i = 0; i < result_count; ++i) op.results.push_back(FreshName("v"));
  Values results;
  if (!Try([&] { return Apply(op, results); })) return std::nullopt;
  scopes_.back().ops.push_back(std::move(op));
  ++progress_.ops;
  return results;
}

Value* Builder::Emit(absl::string_view op_name, std::vector<Arg> args) {
  const std::optional<Values> results = Emit(MakeOp(op_name, {}, std::move(args)));
  return results ? results->front() : nullptr;
}

std::optional<Region> Builder::WriteInOpenedScope(Scope scope, std::vector<std::string> params,
                                                  RegionWriter write) {
  scope.weights = weights();
  scope.sees_outer_jagged = random_.Chance(kJaggedCaptureChance);
  if (const auto rare = profile_.factors_inside.find(scope.context);
      rare != profile_.factors_inside.end()) {
    Scale(scope.weights.ops, rare->second.ops);
    Scale(scope.weights.moves, rare->second.moves);
  }
  const size_t first_local = locals_.size();
  const int writes_before = progress_.writes;
  scopes_.push_back(std::move(scope));

  Values values;
  for (const std::string& name : params) values.push_back(Define(name));
  std::optional<Region> region;
  if (std::find(values.begin(), values.end(), nullptr) == values.end()) {
    if (const std::optional<Values> outputs = write(values)) {
      region = Region{std::move(params), std::move(scopes_.back().ops), {}};
      for (const Value* output : *outputs) {
        region->outputs.push_back(output == nullptr ? kNoGradient : output->name);
      }
    }
  }

  scopes_.pop_back();
  DropLocalsFrom(first_local);
  for (Session& session : sessions_) session.LeaveScope();
  if (progress_.writes != writes_before) RefreshAll();
  return region;
}

bool Builder::WriteRegion(Op& op, int index, size_t param_count, RegionWriter write) {
  std::vector<std::string>& params = op.regions[index].params;
  params.clear();
  for (size_t i = 0; i < param_count; ++i) params.push_back(FreshName("p"));
  for (int call = 0; call < calls(); ++call) {
    if (sessions_[call].EnterRegion(op, index).ok()) continue;
    while (call-- > 0) sessions_[call].LeaveScope();
    return false;
  }
  const Scope& outer = scopes_.back();
  std::optional<Region> region =
      WriteInOpenedScope({op.name, outer.detached, outer.first_visible}, params, write);
  if (!region) return false;
  op.regions[index] = *std::move(region);
  return true;
}

std::optional<Region> Builder::WriteDetached(const std::string& context, const Values& like,
                                             RegionWriter write) {
  std::vector<std::string> params;
  for (size_t i = 0; i < like.size(); ++i) params.push_back(FreshName("p"));
  for (int call = 0; call < calls(); ++call) {
    if (sessions_[call].EnterDetached(params, NamesOf(like)).ok()) continue;
    while (call-- > 0) sessions_[call].LeaveScope();
    return std::nullopt;
  }
  const int ops_before = progress_.ops;
  std::optional<Region> region =
      WriteInOpenedScope({context, /*detached=*/true, locals_.size()}, std::move(params), write);
  // A rule is not what the program is about, so it leaves the budget to the other ops.
  if (context == "rule") progress_.ops = ops_before;
  return region;
}

Value* Builder::AddInput(Input input, const std::vector<CallInput>& per_call) {
  if (!sees_inputs()) return nullptr;
  for (int call = 0; call < calls(); ++call) {
    for (const Storage& storage : per_call[call].new_storages) {
      if (!sessions_[call].AddStorage(storage).ok()) return nullptr;
      program_.calls[call].storages.push_back(storage);
    }
    if (!sessions_[call].Bind(input, per_call[call].binding).ok()) return nullptr;
  }
  for (int call = 0; call < calls(); ++call) {
    program_.calls[call].bindings.push_back(per_call[call].binding);
  }
  Value& value = inputs_.emplace_back();
  value.name = input.name;
  value.is_input = true;
  Describe(sessions_, value);
  program_.inputs.push_back(std::move(input));
  return &value;
}

void Builder::AddCustomOp(CustomOp custom_op) {
  for (Session& session : sessions_) session.DefineCustomOp(custom_op);
  program_.custom_ops.push_back(std::move(custom_op));
}

bool Builder::Adopt(const Program& program, size_t op_count) {
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    std::vector<CallInput> per_call;
    for (const Call& call : program.calls) {
      per_call.push_back({i == 0 ? call.storages : std::vector<Storage>(), call.bindings[i]});
    }
    if (AddInput(program.inputs[i], per_call) == nullptr) return false;
  }
  for (const CustomOp& custom_op : program.custom_ops) AddCustomOp(custom_op);
  for (size_t i = 0; i < op_count; ++i) {
    Values results;
    if (!Apply(program.body.ops[i], results)) return false;
    scopes_.back().ops.push_back(program.body.ops[i]);
  }
  return true;
}

Program Builder::Finish(const Values& outputs) {
  program_.body.ops = std::move(scopes_.front().ops);
  program_.body.outputs = NamesOf(outputs);
  return std::move(program_);
}

}  // namespace lockstep::gen
