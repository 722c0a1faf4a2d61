// Samplers for numbers, strings, dtypes and other plain arguments.

#include <cmath>

#include "generators/draw/op_draw.h"
#include "generators/draw/samplers.h"
#include "generators/inputs.h"
#include "generators/operands.h"

namespace lockstep::gen {
namespace {

constexpr int64_t kInts[] = {0, 1, 1, -1, 2, 2, 3, -2, -3, 4, 5, 7};
constexpr double kFloats[] = {0.5,  0.5,  -0.5, 2.0,  1.0, 0.0, 1.5,
                              -1.5, 0.25, 0.1,  -0.3, 0.7, 2.5, 3.3};
constexpr int64_t kHardInts[] = {127, -128, 255, 256, 65504, (1 << 24) + 1, INT32_MAX, INT32_MIN};
constexpr double kHardFloats[] = {-0.0, kInfinity, -kInfinity, NAN, 1e-30, 1e30, 6e-8, 65504};

Arg DrawLiteral(Builder& builder, const Wish& wish, bool real) {
  Random& random = builder.random();
  if (builder.plan().hard_data() && !wish.restricts_elements() && random.Chance(0.2)) {
    return real ? Arg::Float(random.Pick(kHardFloats)) : Arg::Int(random.Pick(kHardInts));
  }
  for (int attempt = 0; attempt < 16; ++attempt) {
    const double number = real ? random.Pick(kFloats) : static_cast<double>(random.Pick(kInts));
    if (number < wish.low || number > wish.high || (wish.nonzero && number == 0)) continue;
    return real ? Arg::Float(number) : Arg::Int(static_cast<int64_t>(number));
  }
  return Arg::Float(std::clamp(1.0, wish.low, wish.high));
}

Value* NewNumberInput(Builder& builder, const Wish& wish, bool real) {
  std::vector<Arg> per_call;
  for (int call = 0; call < builder.calls(); ++call) {
    const bool repeats = call > 0 && !builder.plan().vary_scalars;
    per_call.push_back(repeats ? per_call.front() : DrawLiteral(builder, wish, real));
  }
  return NewScalar(builder, per_call);
}

Value* PickNumber(Builder& builder, const Wish& wish, bool may_be_real) {
  return builder.Pick([&](const Value& value) {
    return value.is_number() && (may_be_real || value.kind == Value::Kind::kInt) &&
           wish.AdmitsElements(value);
  });
}

bool Number(OpDraw& draw, const Term&, Slot& slot) {
  Builder& builder = draw.builder();
  Random& random = draw.random();
  const DType dtype = draw.has_primary() ? draw.primary().dtype : builder.plan().dtype;
  // Only an operand takes part in type promotion; other numbers must suit the tensor.
  const bool promotes = draw.op().spec->params[slot.param].type == ParamType::kOperand;
  const bool real = random.Chance(IsFloating(dtype) ? 0.65 : 0.15 * promotes);
  if (dtype == DType::kUInt8) slot.wish.low = std::max(slot.wish.low, 0.0);
  if (!slot.wish.restricts_elements() &&
      random.Chance(dtype == DType::kBool ? 0.7 : 0.02 * promotes)) {
    return slot.Fill(Arg::Bool(random.Chance(0.5)));
  }
  const Value* value = PickNumber(builder, slot.wish, IsFloating(dtype) || promotes);
  if (value != nullptr && random.Chance(value->open ? 0.9 : 0.25)) return slot.Fill(value->ref());
  value = random.Chance(builder.plan().scalar_value) ? NewNumberInput(builder, slot.wish, real)
                                                     : nullptr;
  return slot.Fill(value != nullptr ? value->ref() : DrawLiteral(builder, slot.wish, real));
}

// A number that is not a literal, since arithmetic on literals never reaches a compiler.
bool NumberValue(OpDraw& draw, const Term&, Slot& slot) {
  Builder& builder = draw.builder();
  const Value* value = PickNumber(builder, slot.wish, true);
  if (value == nullptr || (!value->open && draw.random().Chance(0.5))) {
    const std::optional<Values> size =
        draw.random().Chance(0.6) ? DrawOp(builder, DrawableOpNamed("size")) : std::nullopt;
    value = size ? size->front() : NewNumberInput(builder, slot.wish, draw.random().Chance(0.4));
  }
  return value != nullptr && slot.Fill(value->ref());
}

bool None(OpDraw&, const Term&, Slot& slot) { return slot.Fill(Arg::None()); }

template <bool kValue>
bool Truth(OpDraw&, const Term&, Slot& slot) {
  return slot.Fill(Arg::Bool(kValue));
}

bool Text(OpDraw&, const Term& term, Slot& slot) {
  return slot.Fill(Arg::String(term.args[0].name));
}

bool Choose(OpDraw& draw, const Term&, Slot& slot) {
  return slot.Fill(Arg::String(draw.random().Pick(draw.op().spec->params[slot.param].choices)));
}

bool AnyDType(OpDraw& draw, const Term&, Slot& slot) {
  Wish wish{.dtypes = slot.wish.dtypes};
  // Most casts should keep the gradient flowing.
  if (draw.has_primary() && draw.primary().requires_grad && draw.random().Chance(0.7)) {
    wish.dtypes &= kFloatingDTypes;
  }
  if (draw.has_primary() && draw.random().Chance(0.9)) wish.dtypes &= ~MaskOf(draw.primary().dtype);
  return slot.Fill(Arg::Type(FreshDType(draw.builder(), wish)));
}

bool OwnDType(OpDraw& draw, const Term&, Slot& slot) {
  return slot.Fill(
      Arg::Type(draw.has_primary() ? draw.primary().dtype : draw.builder().plan().dtype));
}

bool SameWidthDType(OpDraw& draw, const Term&, Slot& slot) {
  const DType own = draw.primary().dtype;
  Wish wish{.dtypes = 0};
  for (const DType dtype : kStorageDTypes) {
    if (ByteWidth(dtype) == ByteWidth(own) && dtype != own) wish.dtypes |= MaskOf(dtype);
  }
  wish.dtypes &= slot.wish.dtypes;
  return wish.dtypes != 0 && slot.Fill(Arg::Type(FreshDType(draw.builder(), wish)));
}

bool List(OpDraw& draw, const Term& term, Slot& slot) {
  std::vector<Arg> items;
  for (const Term& item : term.args) {
    std::optional<Arg> arg = Arg::Float(item.number);
    if (item.kind != Term::Kind::kFloat) {
      const std::optional<Extent> number = draw.Evaluate(item);
      arg = number ? IntArg(draw.builder(), *number) : std::nullopt;
    }
    if (!arg) return false;
    items.push_back(*std::move(arg));
  }
  return slot.Fill(Arg::List(std::move(items)));
}

bool Repeat(OpDraw& draw, const Term& item, size_t count, Slot& slot) {
  Term list{.args = std::vector<Term>(count, item)};
  return List(draw, list, slot);
}

bool Times(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<Extent> count = draw.Evaluate(term.args[0]);
  return count && count->min() >= 0 && Repeat(draw, term.args[1], count->min(), slot);
}

bool OneForEach(OpDraw& draw, const Term& term, Slot& slot) {
  const Arg* list = draw.Need(term.args[0].name);
  return list != nullptr &&
         Repeat(draw, term.args[1], list->is_list() ? list->items.size() : 1, slot);
}

bool LiteralData(OpDraw& draw, const Term&, Slot& slot) {
  const bool real = IsFloating(draw.builder().plan().dtype);
  if (draw.random().Chance(0.3)) return slot.Fill(DrawLiteral(draw.builder(), slot.wish, real));
  std::vector<Arg> items(FreshSize(draw.builder(), 6, true)[0]);
  for (Arg& item : items) item = DrawLiteral(draw.builder(), slot.wish, real);
  return slot.Fill(Arg::List(std::move(items)));
}

constexpr Sampler kSamplers[] = {
    {"number", "", Number},
    {"number_value", "", NumberValue},
    {"none", "", None},
    {"true", "", Truth<true>},
    {"false", "", Truth<false>},
    {"text", "w", Text},
    {"choice", "", Choose},
    {"dtype", "", AnyDType},
    {"own_dtype", "", OwnDType},
    {"same_width_dtype", "", SameWidthDType},
    {"list", "*", List},
    {"times", "ee", Times},
    {"one_for_each", "pe", OneForEach},
    {"literal_data", "", LiteralData},
};

}  // namespace

std::span<const Sampler> NumberSamplers() { return kSamplers; }

}  // namespace lockstep::gen
