// cond, while_loop and scan.

#include <cmath>

#include "generators/inputs.h"
#include "generators/moves/moves.h"
#include "generators/moves/regions.h"
#include "generators/operands.h"
#include "program/op_spec.h"

namespace lockstep::gen {
namespace {

// PyTorch refuses operands and captures that alias each other, and carries or branch results whose
// strides differ. A few programs have them all the same.
constexpr double kRefusedFormChance = 0.02;

// While it lives, the regions can capture no operand, and one value at most of each storage.
class AliasesHidden {
 public:
  AliasesHidden(Builder& builder, Values shown) {
    if (builder.random().Chance(kRefusedFormChance)) return;
    Values candidates = builder.Visible([](const Value& value) { return value.is_dense(); });
    builder.random().Shuffle(candidates);
    for (Value* value : candidates) {
      const bool aliases = std::any_of(shown.begin(), shown.end(), [&](const Value* other) {
        return value->SharesStorageWith(*other);
      });
      (aliases ? hidden_ : shown).push_back(value);
    }
    for (Value* value : hidden_) value->reserved = true;
  }
  AliasesHidden(const AliasesHidden&) = delete;
  ~AliasesHidden() {
    for (Value* value : hidden_) value->reserved = false;
  }

 private:
  Values hidden_;
};

Value* UsuallyContiguous(Builder& builder, Value* value) {
  if (value == nullptr || value->contiguous || builder.random().Chance(kRefusedFormChance))
    return value;
  value = Contiguous(builder, value);
  if (value != nullptr) value->owns_storage = true;
  return value;
}

// Appends a fresh value like each model, made from `results`.
void AppendLike(Builder& builder, const Values& results, const Values& models, Values& outputs) {
  Values unused = results;
  for (Value* model : models) {
    auto source = std::find_if(unused.begin(), unused.end(),
                               [&](const Value* value) { return value->shape == model->shape; });
    if (source == unused.end()) source = unused.begin();
    Value* value = unused.empty() ? model : *source;
    if (!unused.empty()) unused.erase(source);
    value = UsuallyContiguous(builder, Conformed(builder, value, *model));
    outputs.push_back(UsuallyContiguous(builder, Unaliased(builder, value, outputs)));
  }
}

std::vector<int64_t> AlternatingTruths(Builder& builder) {
  std::vector<int64_t> truths = {builder.random().Between(0, 1)};
  while (truths.size() < builder.calls()) truths.push_back(1 - truths.back());
  return truths;
}

Value* ScalarTensorInput(Builder& builder, DType dtype, const std::vector<int64_t>& per_call) {
  std::vector<std::vector<int64_t>> elements;
  for (const int64_t element : per_call) elements.push_back({element});
  return NewLiteralTensor(builder, dtype, elements, /*scalar=*/true);
}

// Compares with a number between the lowest and the highest that the calls give, so that both
// branches are taken.
Value* Threshold(Builder& builder, Value* value) {
  if (value == nullptr) return nullptr;
  const bool differs = value->high - value->low > 0.5;
  const double middle = differs ? (value->low + value->high) / 2
                                : value->low + (builder.random().Chance(0.5) ? 1 : -1);
  if (!value->is_tensor())
    return builder.Emit("py_gt", {value->ref(), Arg::Int(std::floor(middle))});
  const Arg bound = Arg::Float(std::round(middle * 8) / 8);
  return builder.Emit(builder.random().Chance(0.5) ? "gt" : "lt", {value->ref(), bound});
}

Value* DrawPredicate(Builder& builder, Value& operand) {
  const double form = builder.sees_inputs() ? builder.random().Uniform() : 1;
  if (form < 0.3) return ScalarTensorInput(builder, DType::kBool, AlternatingTruths(builder));
  if (form < 0.36) {
    std::vector<Arg> truths;
    for (const int64_t truth : AlternatingTruths(builder)) truths.push_back(Arg::Bool(truth != 0));
    return NewScalar(builder, truths);
  }
  if (form < 0.5 && !IsConstant(operand.shape)) {
    return Threshold(builder, builder.Emit("numel", {operand.ref()}));
  }
  return Threshold(builder, Total(builder, &operand));
}

Values ConstantsLike(Builder& builder, const Values& models) {
  Values constants;
  for (const Value* model : models) {
    const Arg element = Arg::Int(builder.random().Between(0, 3));
    Value* constant = nullptr;
    if (model->rank() == 0) {
      constant = builder.Emit("tensor", {element, Arg::Type(model->dtype)});
    } else if (const std::optional<Arg> sizes = IntsArg(builder, model->shape)) {
      constant = builder.Emit("full", {*sizes, element, Arg::Type(model->dtype)});
    }
    if (constant != nullptr) constants.push_back(constant);
  }
  return constants;
}

Values ContiguousOperands(Builder& builder, int most) {
  Values operands = PickOperands(builder, {}, most);
  for (Value*& operand : operands) operand = UsuallyContiguous(builder, operand);
  return IfComplete(operands).value_or(Values());
}

bool EmitControl(Builder& builder, Op op, size_t result_count) {
  builder.NoteFamily(Family::kControlFlow);
  return builder.Emit(std::move(op), static_cast<int>(result_count)).has_value();
}

}  // namespace

bool WriteCond(Builder& builder) {
  Random& random = builder.random();
  const Values sources = PickOperands(builder, {}, 3);
  const Value* predicate =
      sources.empty() ? nullptr : DrawPredicate(builder, *random.Pick(sources));
  if (predicate == nullptr) return false;
  const Values operands = random.Chance(0.12) ? Values() : sources;
  const size_t result_count = random.Chance(0.7) ? 1 : 2;
  Op op = MakeOp("cond", {}, {predicate->ref(), RefsTo(operands)}, {{}, {}});
  const auto branch = [&](const Values& params) -> std::optional<Values> {
    Values models;
    for (size_t i = 0; i < result_count; ++i) {
      models.push_back((params.empty() ? sources : params)[i % sources.size()]);
    }
    const Values results =
        random.Chance(0.08) ? ConstantsLike(builder, models) : GrowBody(builder, 2, result_count);
    Values outputs;
    if (!results.empty()) AppendLike(builder, results, models, outputs);
    return IfComplete(outputs);
  };
  {
    const AliasesHidden hidden(builder, operands);
    if (!builder.WriteRegion(op, 0, operands.size(), branch) ||
        !builder.WriteRegion(op, 1, operands.size(), branch)) {
      return false;
    }
  }
  return EmitControl(builder, std::move(op), result_count);
}

bool WriteWhileLoop(Builder& builder) {
  Random& random = builder.random();
  Values carries = ContiguousOperands(builder, 2);
  if (carries.empty()) return false;
  // The counter starts from an input or from zero, and some calls make no trip at all.
  const int64_t limit = random.Between(1, 3);
  std::vector<int64_t> starts;
  while (starts.size() < builder.calls()) {
    starts.push_back(random.Chance(0.15) ? limit : random.Between(0, limit - 1));
  }
  Value* counter = builder.sees_inputs() && random.Chance(0.7)
                       ? ScalarTensorInput(builder, DType::kInt64, starts)
                       : builder.Emit("zeros", {Arg::Ints({}), Arg::Type(DType::kInt64)});
  if (counter == nullptr) return false;
  carries.insert(carries.begin(), counter);
  Op op = MakeOp("while_loop", {}, {RefsTo(carries)}, {{}, {}});

  const auto condition = [&](const Values& params) {
    const std::optional<Arg> bound = IntArg(builder, Extent(limit));
    Value* goes_on = bound ? builder.Emit("lt", {params[0]->ref(), *bound}) : nullptr;
    if (goes_on != nullptr && random.Chance(0.2)) {
      // Where the calls run without gradients, the condition may have effects too.
      if (builder.plan().no_grad) Grow(builder, 1);
      const Value* also = Threshold(builder, Total(builder, params[1]));
      goes_on = also ? builder.Emit("logical_and", {goes_on->ref(), also->ref()}) : nullptr;
    }
    return IfComplete({goes_on});
  };
  const auto body = [&](const Values& params) -> std::optional<Values> {
    params[0]->reserved = random.Chance(0.75);
    params[0]->open = false;
    const Values results = GrowBody(builder, 2, params.size() - 1);
    Values outputs = {builder.Emit("add", {params[0]->ref(), Arg::Int(1)})};
    if (results.empty()) return std::nullopt;
    AppendLike(builder, results, {params.begin() + 1, params.end()}, outputs);
    return IfComplete(outputs);
  };
  {
    const AliasesHidden hidden(builder, carries);
    if (!builder.WriteRegion(op, 0, carries.size(), condition) ||
        !builder.WriteRegion(op, 1, carries.size(), body)) {
      return false;
    }
  }
  return EmitControl(builder, std::move(op), carries.size());
}

bool WriteScan(Builder& builder) {
  Random& random = builder.random();
  constexpr int64_t kMostRows = 6;
  Values xs = {AnyTensor(builder, {.min_rank = 1, .nonempty = true})};
  if (xs[0] == nullptr) return false;
  const int64_t dim = random.Chance(0.7) ? 0 : random.Between(0, xs[0]->rank() - 1);
  Extents row = xs[0]->shape;
  if (row[dim].max() > kMostRows) return false;
  row.erase(row.begin() + dim);
  if (random.Chance(0.25)) xs.push_back(NewTensor(builder, {}, xs[0]->shape));

  Values carries;
  for (int count = random.Chance(0.75) ? 1 : 2; count > 0; --count) {
    const Wish wish = Wish::Of(xs[0]->dtype);
    const Extents shape = SameOrSmaller(random, row);
    Value* init = TensorOfShape(builder, wish, shape);
    const auto aliases = [&](const Value* other) {
      return other && init && init->SharesStorageWith(*other);
    };
    if (aliases(xs[0]) || std::any_of(carries.begin(), carries.end(), aliases)) {
      init = NewTensor(builder, wish, shape);
    }
    carries.push_back(UsuallyContiguous(builder, init));
  }
  Values operands = carries;
  operands.insert(operands.end(), xs.begin(), xs.end());
  if (!IfComplete(operands)) return false;

  Op op =
      MakeOp("scan", {},
             {RefsTo(carries), RefsTo(xs), Arg::Int(dim), Arg::Bool(random.Chance(0.25))}, {{}});
  const auto body = [&](const Values& params) -> std::optional<Values> {
    // The carry must meet the row, or the loop is only a map.
    const Value* mixed = builder.Emit(random.Chance(0.6) ? "add" : "mul",
                                      {params[0]->ref(), params[carries.size()]->ref()});
    const Values results = mixed == nullptr ? Values() : GrowBody(builder, 2, 3);
    if (results.empty()) return std::nullopt;
    Values outputs;
    AppendLike(builder, results, {params.begin(), params.begin() + carries.size()}, outputs);
    for (int ys = random.Chance(0.8) ? 1 : 2; ys > 0; --ys) {
      outputs.push_back(Unaliased(builder, random.Pick(results), outputs));
    }
    return IfComplete(outputs);
  };
  {
    const AliasesHidden hidden(builder, operands);
    if (!builder.WriteRegion(op, 0, operands.size(), body)) return false;
  }
  const size_t result_count = op.regions[0].outputs.size();
  return EmitControl(builder, std::move(op), result_count);
}

}  // namespace lockstep::gen
