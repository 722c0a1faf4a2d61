// Samplers that say what a tensor argument must be, and the guards that rule a choice out.

#include "generators/draw/op_draw.h"
#include "generators/draw/samplers.h"
#include "generators/operands.h"

namespace lockstep::gen {
namespace {

bool Nothing(OpDraw&, const Term&, Slot&) { return true; }

template <bool Wish::* kFlag>
bool Require(OpDraw&, const Term&, Slot& slot) {
  return slot.wish.*kFlag = true;
}

template <bool Slot::* kFlag, bool kValue>
bool SetFlag(OpDraw&, const Term&, Slot& slot) {
  slot.*kFlag = kValue;
  return true;
}

template <DTypeMask kMask>
bool DTypes(OpDraw&, const Term&, Slot& slot) {
  slot.wish.dtypes = kMask;
  return true;
}

bool When(OpDraw& draw, const Term& term, Slot&) {
  const std::optional<Extent> left = draw.Evaluate(term.args[0]);
  return left && left == draw.Evaluate(term.args[1]);
}

template <bool kGiven>
bool With(OpDraw& draw, const Term& term, Slot&) {
  const OpSpec& spec = *draw.op().spec;
  const Arg* arg = draw.Need(term.args[0].name);
  if (arg == nullptr) return false;
  const bool is_none_input =
      arg->is_ref() && draw.builder().Find(arg->text)->kind == Value::Kind::kNone;
  const Arg usual = spec.params[spec.ParamIndex(term.args[0].name)].default_value.value_or(Arg());
  return (*arg != usual && !is_none_input) == kGiven;
}

// A jagged primary passes now and then, to see whether the compiler still refuses it.
bool IfDense(OpDraw& draw, const Term&, Slot&) {
  return draw.primary().is_dense() || draw.random().Chance(0.03);
}

bool Let(OpDraw& draw, const Term& term, Slot&) {
  const std::optional<Extent> value = draw.Evaluate(term.args[1]);
  if (value) draw.Bind(term.args[0].name, *value);
  return value.has_value();
}

bool Ranks(OpDraw&, const Term& term, Slot& slot) {
  slot.wish.min_rank = static_cast<int>(term.args[0].number);
  slot.wish.max_rank = static_cast<int>(term.args[1].number);
  return true;
}

bool Pattern(OpDraw&, const Term& term, Slot& slot) {
  slot.pattern = &term;
  const auto fixed = static_cast<int>(std::count_if(
      term.args.begin(), term.args.end(), [](const Term& item) { return item.name != "..."; }));
  slot.wish.min_rank = std::max(slot.wish.min_rank, fixed);
  if (fixed == term.args.size()) slot.wish.max_rank = fixed;
  return true;
}

bool Like(OpDraw& draw, const Term&, Slot& slot) {
  if (!draw.has_primary()) return false;
  slot.shape = draw.primary().shape;
  return true;
}

bool OrSmaller(OpDraw& draw, const Term&, Slot& slot) {
  if (slot.shape) slot.shape = SameOrSmaller(draw.random(), *slot.shape);
  return slot.shape.has_value();
}

bool Along(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<int> dim = draw.NeedDim(term.args[0].name);
  const std::optional<Extent> size = draw.Evaluate(term.args[1]);
  if (!dim || !size) return false;
  slot.shape = draw.primary().shape;
  for (int i = 0; i < draw.rank(); ++i) {
    Extent& extent = (*slot.shape)[i];
    if (extent.min() > 1 && draw.random().Chance(0.15)) extent = extent - Extent(1);
    if (i == *dim) extent = *size;
  }
  return true;
}

// The shape that another op would give, with this op's arguments for the parameters they share.
bool ResultOf(OpDraw& draw, const Term& term, Slot& slot) {
  const OpSpec& other = *FindOpSpec(term.args[0].name);
  Op op{.name = other.name};
  for (const ParamSpec& param : other.params) {
    const Arg* arg = draw.Need(param.name);
    if (arg == nullptr) return false;
    op.args.push_back(*arg);
  }
  Builder& builder = draw.builder();
  builder.Try([&] {
    if (const std::optional<Values> results = builder.Emit(std::move(op))) {
      // Only a single value suits every number of selected elements.
      slot.shape = results->front()->data_sized ? Extents() : results->front()->shape;
    }
    return false;
  });
  return slot.shape.has_value();
}

bool Range(OpDraw&, const Term& term, Slot& slot) {
  slot.wish.low = term.args[0].number;
  slot.wish.high = term.args[1].number;
  return true;
}

bool Index(OpDraw& draw, const Term& term, Slot& slot) {
  slot.wish.dtypes = MaskOf(DType::kInt64);
  slot.wish.index_bound = draw.Evaluate(term.args[0]);
  return slot.wish.index_bound.has_value();
}

bool Unique(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<int> dim = draw.NeedDim(term.args[0].name);
  slot.wish.unique_along = slot.pattern != nullptr ? 0 : dim.value_or(0);
  return dim.has_value();
}

bool Jagged(OpDraw&, const Term&, Slot& slot) {
  slot.wish.may_be_dense = false;
  return true;
}

// Rows of an existing jagged value, with no dimension after the ragged one.
bool Ragged(OpDraw& draw, const Term&, Slot& slot) {
  const Value* model =
      draw.builder().Pick([](const Value& value) { return value.is_jagged() && !value.has_holes; });
  if (model == nullptr) return false;
  slot.wish.may_be_jagged = true;
  slot.shape = Extents(model->shape.begin(), model->shape.begin() + 2);
  return true;
}

bool MadeBy(OpDraw&, const Term& term, Slot& slot) {
  slot.made_by = &DrawableOpNamed(term.args[0].name);
  return true;
}

constexpr Sampler kSamplers[] = {
    {"when", "ee", When},
    {"with", "p", With<true>},
    {"without", "p", With<false>},
    {"if_dense", "", IfDense},
    {"let", "we", Let},

    {"any", "", Nothing},
    {"primary", "", Nothing},
    {"made_by", "o", MadeBy},
    {"new", "", SetFlag<&Slot::always_new, true>},
    {"constant", "", Require<&Wish::no_gradient>},
    {"fixed_layout", "", Require<&Wish::fixed_layout>},
    {"jagged", "", Jagged},

    {"ranks", "nn", Ranks},
    {"nonempty", "", Require<&Wish::nonempty>},
    {"shape", "*", Pattern},
    {"broadcast", "", SetFlag<&Slot::mixes_dtypes, true>},
    {"like", "", Like},
    {"along", "pe", Along},
    {"result_of", "o", ResultOf},
    {"or_smaller", "", OrSmaller},
    {"ragged", "", Ragged},

    {"any_dtype", "", SetFlag<&Slot::mixes_dtypes, true>},
    {"same_dtype", "", SetFlag<&Slot::mixes_dtypes, false>},
    {"bool", "", DTypes<MaskOf(DType::kBool)>},
    {"float32", "", DTypes<MaskOf(DType::kFloat32)>},
    {"floating", "", DTypes<kFloatingDTypes>},

    {"range", "nn", Range},
    {"nonzero", "", Require<&Wish::nonzero>},
    {"index", "e", Index},
    {"unique", "p", Unique},
};

}  // namespace

std::span<const Sampler> TensorSamplers() { return kSamplers; }

}  // namespace lockstep::gen
