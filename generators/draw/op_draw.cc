#include "generators/draw/op_draw.h"

#include "generators/draw/samplers.h"
#include "generators/inputs.h"
#include "generators/operands.h"
#include "generators/weights.h"

namespace lockstep::gen {
namespace {

constexpr int kOpsTried = 8;
// So that ops also meet the edges of their domains.
constexpr double kIgnoreBoundsChance = 0.08;

// How far the profile lets this op take such an operand.
double OperandFactor(const Profile& profile, const DrawableOp& op, const Value& operand) {
  double factor = 1;
  for (const auto& [context, applies] :
       {std::pair{"data_sized", operand.data_sized},
        {"holes", operand.has_holes},
        {"jagged_gradient", operand.is_jagged() && operand.requires_grad}}) {
    if (!applies) continue;
    const auto rare = profile.factors_inside.find(context);
    if (rare != profile.factors_inside.end()) factor *= rare->second.ops[op.index];
  }
  return factor;
}

}  // namespace

std::optional<Values> DrawOp(Builder& builder, const DrawableOp& op, const DrawOptions& options) {
  std::optional<Values> results;
  builder.Try([&] { return (results = OpDraw(builder, op, options).Run()).has_value(); });
  if (results && op.spec->mutates_first_arg) builder.NoteFamily(Family::kMutation);
  return results;
}

std::optional<Values> DrawSomeOp(Builder& builder, uint32_t with, uint32_t without,
                                 const DrawOptions& options) {
  const std::vector<DrawableOp>& ops = DrawableOps();
  std::vector<double> weights = builder.weights().ops;
  const Value* primary = options.primary;
  if (primary != nullptr && primary->is_jagged()) with |= kTakesJagged;
  for (const DrawableOp& op : ops) {
    const bool suits = primary == nullptr || (op.primary != DrawableOp::kNoPrimary &&
                                              (op.dtypes & MaskOf(primary->dtype)) != 0);
    if ((op.traits & (with | without)) != with || !suits) weights[op.index] = 0;
  }
  for (int attempt = 0; attempt < kOpsTried; ++attempt) {
    const int chosen = PickWeighted(builder.random(), weights);
    if (chosen < 0) break;
    // A second draw keeps ops with many ways to fail from being rare.
    for (int draw = 0; draw < 2; ++draw) {
      if (std::optional<Values> results = DrawOp(builder, ops[chosen], options)) return results;
    }
  }
  return std::nullopt;
}

OpDraw::OpDraw(Builder& builder, const DrawableOp& op, const DrawOptions& options)
    : builder_(builder),
      op_(op),
      options_(options),
      args_(op.params.size()),
      started_(op.params.size()),
      room_(builder.plan().max_input_elements) {}

std::optional<Values> OpDraw::Run() {
  if (op_.primary != DrawableOp::kNoPrimary && !DrawParam(op_.primary)) return std::nullopt;
  Op op{.name = op_.spec->name};
  for (size_t i = 0; i < args_.size(); ++i) {
    if (!DrawParam(static_cast<int>(i))) return std::nullopt;
  }
  op.args.reserve(args_.size());
  for (std::optional<Arg>& arg : args_) op.args.push_back(*std::move(arg));
  return builder_.Emit(std::move(op));
}

const Arg* OpDraw::Need(absl::string_view param_name) {
  const int index = op_.spec->ParamIndex(param_name);
  return index >= 0 && DrawParam(index) ? &*args_[index] : nullptr;
}

void OpDraw::Set(absl::string_view param_name, Arg arg) {
  args_[op_.spec->ParamIndex(param_name)] = std::move(arg);
}

std::optional<int> OpDraw::NeedDim(absl::string_view param_name) {
  const Arg* dim = Need(param_name);
  if (dim == nullptr || dim->kind != Arg::Kind::kInt || !has_primary()) return std::nullopt;
  const int64_t from_front = dim->integer < 0 ? dim->integer + std::max(rank(), 1) : dim->integer;
  if (from_front < 0 || from_front >= std::max(rank(), 1)) return std::nullopt;
  return static_cast<int>(from_front);
}

bool OpDraw::DrawParam(int index) {
  if (args_[index]) return true;
  if (started_[index]) return false;
  started_[index] = true;
  const DrawableParam& param = op_.params[index];
  const ParamSpec& spec = op_.spec->params[index];
  const bool neutral = options_.neutral && !param.neutral_choices.empty();
  const std::vector<DrawableParam::Steps>& choices =
      neutral ? param.neutral_choices : param.choices;
  const bool wanted =
      neutral || !spec.default_value || (!options_.neutral && random().Chance(param.chance));
  if (wanted && !choices.empty()) {
    const size_t first = random().Index(choices.size());
    for (const bool insist : {index != op_.primary, true}) {
      for (size_t i = 0; i < choices.size(); ++i) {
        if (TryChoice(index, choices[(first + i) % choices.size()], insist)) return true;
        if (args_[index] || (index == op_.primary && has_primary())) return false;
      }
      if (insist) break;
    }
  }
  args_[index] = spec.default_value;
  const bool absent_tensor = spec.type == ParamType::kTensor && args_[index];
  if (absent_tensor && builder_.plan().rich_signature && random().Chance(0.3)) {
    const Value* none = NewScalar(builder_, std::vector<Arg>(builder_.calls()));
    if (none != nullptr) args_[index] = none->ref();
  }
  return args_[index].has_value();
}

bool OpDraw::TryChoice(int index, const DrawableParam::Steps& steps, bool insist) {
  Slot slot{.param = index, .wish = {.dtypes = op_.dtypes}, .insist = insist};
  slot.wish.may_be_jagged = op_.spec->jagged && (!has_primary() || primary_->is_jagged());
  slot.wish.to_be_written = index == op_.primary && op_.spec->mutates_first_arg;
  if (index == op_.primary) symbols_ = {};
  for (const auto& [sampler, term] : steps) {
    if (!(sampler != nullptr ? sampler->apply(*this, term, slot) : FillFromTerm(term, slot))) {
      return false;
    }
  }
  if (!slot.arg) {
    const Value* tensor = Resolve(slot);
    if (tensor == nullptr) return false;
    slot.arg = tensor->ref();
  }
  args_[index] = std::move(slot.arg);
  return true;
}

bool OpDraw::FillFromTerm(const Term& term, Slot& slot) {
  const Plan& plan = builder_.plan();
  const bool as_input = !options_.neutral && random().Chance(plan.scalar_value / 2);
  if (term.kind != Term::Kind::kFloat) {
    const std::optional<Extent> number = Evaluate(term, as_input && plan.vary_scalars);
    return number && slot.Fill(IntArg(builder_, *number));
  }
  slot.arg = Arg::Float(term.number);
  if (!as_input) return true;
  // Later calls take the hint's other float literals.
  std::vector<Arg> per_call(builder_.calls(), *slot.arg);
  for (int call = 1; call < builder_.calls(); ++call) {
    const Term& other = random().Pick(op_.params[slot.param].choices).back().term;
    if (other.kind == Term::Kind::kFloat) per_call[call] = Arg::Float(other.number);
  }
  if (const Value* input = NewScalar(builder_, per_call)) slot.arg = input->ref();
  return true;
}

Value* OpDraw::Resolve(Slot& slot) {
  Wish& wish = slot.wish;
  const bool must_divide = wish.nonzero && !(has_primary() && IsFloating(primary_->dtype));
  if (!must_divide && random().Chance(builder_.plan().hard_data() ? 0.6 : kIgnoreBoundsChance)) {
    wish.low = -kInfinity;
    wish.high = kInfinity;
    wish.nonzero = false;
  }
  if (has_primary() || slot.param != op_.primary) return ResolveSecondary(slot);
  Value* value = ResolvePrimary(slot);
  if (value == nullptr || (slot.pattern && !Matches(*slot.pattern, value->shape, true)))
    return nullptr;
  broadcast_ = value->shape;
  return primary_ = value;
}

Value* OpDraw::ResolvePrimary(Slot& slot) {
  const Wish& wish = slot.wish;
  const double reluctance = random().Uniform();
  const auto has_form = [&](const Value& value) {
    return wish.AdmitsForm(value) && reluctance < OperandFactor(builder_.profile(), op_, value) &&
           (slot.pattern == nullptr || Matches(*slot.pattern, value.shape, false));
  };
  Value* value = options_.primary;
  if (value == nullptr) {
    value = builder_.Pick([&](const Value& candidate) {
      return wish.Allows(candidate.dtype) && has_form(candidate);
    });
    if (builder_.depth() == 0 && random().Chance(0.04)) value = nullptr;
  }
  if (value != nullptr && has_form(*value) && wish.Admits(*value)) return value;
  if (!slot.insist || options_.exact_operand) return nullptr;
  if (value != nullptr && has_form(*value)) return Adapt(builder_, value, wish);
  return options_.primary == nullptr ? MakePrimary(slot) : nullptr;
}

// No visible value suits: converts one, or adds an input.
Value* OpDraw::MakePrimary(Slot& slot) {
  const Wish& wish = slot.wish;
  Value* source = builder_.Pick([](const Value& value) { return value.is_plain(); });
  if (slot.made_by != nullptr) {
    const std::optional<Values> made = DrawOp(builder_, *slot.made_by);
    return made && wish.Admits(*made->front()) ? made->front() : nullptr;
  }
  if (!wish.may_be_dense) return nullptr;
  if (source != nullptr && !wish.fixed_layout && (builder_.depth() > 0 || random().Chance(0.4))) {
    const int rank = std::clamp(source->rank(), wish.min_rank, wish.max_rank);
    Value* value = Adapt(builder_, WithRank(builder_, source, rank), wish);
    return value != nullptr && wish.AdmitsForm(*value) ? value : nullptr;
  }
  const std::optional<Extents> shape =
      slot.pattern != nullptr ? Instantiate(*slot.pattern, wish) : FreshShape(builder_, wish);
  // The new shape is matched like any other, which a compound size would fail.
  slot.pattern = nullptr;
  return shape ? NewTensor(builder_, wish, *shape) : nullptr;
}

Extents OpDraw::BroadcastPartner() {
  if (primary_->data_sized) return {};
  Extents shape = SameOrSmaller(random(), broadcast_);
  if (op_.spec->mutates_first_arg || HasRagged(broadcast_)) return shape;
  const int64_t room =
      builder_.plan().max_input_elements / std::max<int64_t>(Product(broadcast_).max(), 1);
  if (shape.size() == broadcast_.size() && shape.size() < 6 && random().Chance(0.12)) {
    shape.insert(shape.begin(), FreshSize(builder_, room));
    return shape;
  }
  const auto unit = std::find(broadcast_.rbegin(), broadcast_.rend(), Extent(1));
  const auto from_back = static_cast<size_t>(unit - broadcast_.rbegin());
  if (from_back < shape.size() && random().Chance(0.4)) {
    shape.rbegin()[from_back] = FreshSize(builder_, room);
  }
  return shape;
}

Value* OpDraw::ResolveSecondary(Slot& slot) {
  if (!has_primary()) return nullptr;
  Wish& wish = slot.wish;
  const bool mixes = slot.mixes_dtypes && builder_.plan().other_dtype > 0 && random().Chance(0.6);
  if (!mixes && wish.Allows(primary_->dtype)) wish.dtypes = MaskOf(primary_->dtype);

  const bool broadcasts = slot.pattern == nullptr && !slot.shape;
  const auto has_form = [&](const Value& value) {
    if (!wish.AdmitsForm(value) || (value.data_sized && &value != primary_)) return false;
    if (!broadcasts)
      return slot.shape ? value.shape == *slot.shape : Matches(*slot.pattern, value.shape, false);
    if (primary_->data_sized) return &value == primary_ || value.rank() == 0;
    Extents joint = broadcast_;
    return op_.spec->mutates_first_arg ? BroadcastsTo(value.shape, joint)
                                       : BroadcastWith(joint, value.shape);
  };
  const bool may_be_primary = random().Chance(0.15) || !builder_.sees_inputs();
  Value* value = slot.always_new ? nullptr : builder_.Pick([&](const Value& candidate) {
    const bool mendable = wish.dtypes == MaskOf(DType::kBool) || wish.Allows(candidate.dtype);
    return (may_be_primary || &candidate != primary_) && mendable && has_form(candidate);
  });
  if (value != nullptr) {
    const bool as_it_is = wish.Admits(*value);
    const double keep =
        builder_.sees_inputs() ? (value->open ? 0.9 : 0.5) * (as_it_is ? 1 : 0.5) : 1;
    if (!random().Chance(keep)) value = nullptr;
    if (value != nullptr && slot.pattern != nullptr) Matches(*slot.pattern, value->shape, true);
    if (!as_it_is) value = Adapt(builder_, value, wish);
  }
  if (value == nullptr) {
    if (slot.pattern != nullptr) slot.shape = Instantiate(*slot.pattern, wish);
    if (broadcasts) slot.shape = BroadcastPartner();
    if (slot.shape) value = NewTensor(builder_, wish, *slot.shape);
  }
  if (value != nullptr && broadcasts) BroadcastWith(broadcast_, value->shape);
  return value;
}

}  // namespace lockstep::gen
