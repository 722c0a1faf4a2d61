// Samplers for lists of tensors and for subscripts.

#include "absl/strings/str_cat.h"
#include "generators/draw/op_draw.h"
#include "generators/draw/samplers.h"
#include "generators/inputs.h"
#include "generators/jagged_inputs.h"
#include "generators/operands.h"

namespace lockstep::gen {
namespace {

// The primary and one to three others, in any order. `other` describes or gives each of those.
bool FillList(OpDraw& draw, Slot& slot, absl::FunctionRef<Value*(Slot&)> other) {
  Values list = {draw.Resolve(slot)};
  for (int64_t count = draw.random().Chance(0.7) ? 1 : draw.random().Between(2, 3); count > 0;
       --count) {
    if (list.back() == nullptr) return false;
    Slot next{.param = slot.param, .wish = slot.wish, .mixes_dtypes = slot.mixes_dtypes};
    next.wish.may_be_jagged = draw.primary().is_jagged();
    list.push_back(other(next));
  }
  if (list.back() == nullptr) return false;
  draw.random().Shuffle(list);
  return slot.Fill(RefsTo(list));
}

bool Alone(OpDraw& draw, const Term&, Slot& slot) {
  Value* tensor = draw.Resolve(slot);
  return tensor != nullptr && slot.Fill(RefsTo({tensor}));
}

bool Joinable(OpDraw& draw, const Term& term, Slot& slot) {
  return FillList(draw, slot, [&](Slot& next) -> Value* {
    const std::optional<int> dim = draw.NeedDim(term.args[0].name);
    if (!dim) return nullptr;
    Builder& builder = draw.builder();
    Extents shape = draw.primary().shape;
    if (!shape[*dim].is_ragged() && draw.random().Chance(0.6)) shape[*dim] = FreshSize(builder, 5);
    if (HasRagged(shape) && draw.random().Chance(0.3)) {
      return NewJaggedLike(builder, Wish::Of(draw.primary().dtype), shape, /*same_offsets=*/false);
    }
    next.shape = std::move(shape);
    return draw.Resolve(next);
  });
}

bool Stackable(OpDraw& draw, const Term&, Slot& slot) {
  return FillList(draw, slot, [&](Slot& next) {
    next.shape = draw.primary().shape;
    return draw.Resolve(next);
  });
}

bool Several(OpDraw& draw, const Term&, Slot& slot) {
  Builder& builder = draw.builder();
  const bool writes = draw.op().spec->mutates_first_arg;
  std::vector<Extent> storages;
  return FillList(draw, slot, [&](Slot& next) {
    storages.push_back(draw.primary().storage);
    Wish& wish = next.wish;
    wish.to_be_written = writes;
    if (builder.plan().other_dtype == 0) wish.dtypes = MaskOf(draw.primary().dtype);
    Value* value = builder.Pick([&](const Value& candidate) {
      return wish.Admits(candidate) && !candidate.data_sized && (!writes || candidate.writable) &&
             std::find(storages.begin(), storages.end(), candidate.storage) == storages.end();
    });
    if (value == nullptr || draw.random().Chance(0.3)) {
      value = NewTensor(builder, wish, FreshShape(builder, wish));
    }
    if (value != nullptr) storages.push_back(value->storage);
    return value;
  });
}

bool EachLike(OpDraw& draw, const Term& term, Slot& slot) {
  const Arg* models = draw.Need(term.args[0].name);
  if (models == nullptr) return false;
  Values list;
  for (const Arg& item : models->items) {
    const Value& model = *draw.builder().Find(item.text);
    slot.wish.dtypes = MaskOf(model.dtype);
    list.push_back(TensorOfShape(draw.builder(), slot.wish, model.shape));
    if (list.back() == nullptr) return false;
  }
  return slot.Fill(RefsTo(list));
}

// Also sets `equation`. A second operand shares some of the first one's letters.
bool Einsum(OpDraw& draw, const Term&, Slot& slot) {
  Random& random = draw.random();
  Values operands = {draw.Resolve(slot)};
  if (operands[0] == nullptr) return false;
  Extents sizes = operands[0]->shape;
  std::string equation = std::string("abcdef").substr(0, sizes.size());
  if (random.Chance(0.85)) {
    if (random.Chance(0.7)) sizes.push_back(FreshSize(draw.builder(), 5));
    std::vector<char> letters;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (i == equation.size() || random.Chance(0.6)) letters.push_back(static_cast<char>('a' + i));
    }
    random.Shuffle(letters);
    Slot second{.param = slot.param, .wish = {.dtypes = slot.wish.dtypes}, .shape = Extents()};
    for (const char letter : letters) second.shape->push_back(sizes[letter - 'a']);
    operands.push_back(draw.Resolve(second));
    if (operands[1] == nullptr) return false;
    absl::StrAppend(&equation, ",", std::string(letters.begin(), letters.end()));
  }
  std::vector<char> kept;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (random.Chance(0.6)) kept.push_back(static_cast<char>('a' + i));
  }
  random.Shuffle(kept);
  draw.Set("equation", Arg::String(equation + "->" + std::string(kept.begin(), kept.end())));
  return slot.Fill(RefsTo(operands));
}

// Index tensors of one subscript broadcast together; one that never repeats makes the whole unique.
class IndexTensors {
 public:
  IndexTensors(OpDraw& draw, bool unique) : draw_(draw), unique_(unique) {}

  Value* Next(const Extent& bound) {
    Builder& builder = draw_.builder();
    if (bound.min() <= 0) return nullptr;
    Wish wish{.dtypes = MaskOf(DType::kInt64), .index_bound = bound};
    wish.negative_indices = draw_.random().Chance(0.3);
    if (shape_) return TensorOfShape(builder, wish, SameOrSmaller(draw_.random(), *shape_));
    if (unique_) {
      wish.unique_along = 0;
      shape_ = {Extent(draw_.random().Between(1, bound.min()))};
    } else {
      shape_ = {FreshSize(builder, 5)};
      if (draw_.random().Chance(0.25))
        shape_->resize(draw_.random().Chance(0.5) ? 0 : 2, Extent(2));
    }
    return TensorOfShape(builder, wish, *shape_);
  }

 private:
  OpDraw& draw_;
  bool unique_;
  std::optional<Extents> shape_;
};

bool FillMask(OpDraw& draw, Slot& slot) {
  const Extents& shape = draw.primary().shape;
  Slot mask{.param = slot.param, .wish = Wish::Of(DType::kBool)};
  mask.shape = Extents(shape.begin(), draw.random().Chance(0.6) ? shape.end() : shape.begin() + 1);
  Value* tensor = draw.Resolve(mask);
  return tensor != nullptr && slot.Fill(RefsTo({tensor}));
}

bool Mask(OpDraw& draw, const Term&, Slot& slot) { return draw.rank() > 0 && FillMask(draw, slot); }

template <bool kUnique>
bool IndexList(OpDraw& draw, const Term&, Slot& slot) {
  if (draw.rank() == 0) return false;
  IndexTensors tensors(draw, kUnique);
  Values list;
  for (int64_t dim = 0, count = draw.random().Between(1, std::min(draw.rank(), 3)); dim < count;
       ++dim) {
    list.push_back(tensors.Next(draw.primary().shape[dim]));
    if (list.back() == nullptr) return false;
  }
  return slot.Fill(RefsTo(list));
}

Arg DrawSlice(OpDraw& draw, const Extent& size) {
  Random& random = draw.random();
  const int64_t length = size.min();
  Arg start;
  Arg stop;
  Arg step;
  const int64_t first =
      random.Chance(0.6) ? random.Between(0, std::max<int64_t>(length - 1, 0)) : 0;
  if (first > 0) start = Arg::Int(EitherSign(random, first, length));
  if (random.Chance(0.5)) {
    const int64_t end = random.Between(first + 1, std::max(length, first) + 1);
    stop = Arg::Int(end < length ? EitherSign(random, end, length) : end);
    if (random.Chance(draw.builder().plan().scalar_value) && (size - Extent(1)).min() > first) {
      stop = IntArg(draw.builder(), size - Extent(1)).value_or(stop);
    }
  }
  if (random.Chance(0.25)) step = Arg::Int(random.Between(2, 3));
  return Arg::Slice(std::move(start), std::move(stop), std::move(step));
}

enum class Indexing : uint8_t { kBasic, kAdvanced, kAdvancedUnique };

template <Indexing kIndexing>
bool Subscript(OpDraw& draw, const Term&, Slot& slot) {
  Random& random = draw.random();
  const bool advanced = kIndexing != Indexing::kBasic;
  if (advanced && draw.rank() == 0) return false;
  const int64_t count = random.Between(std::min(draw.rank(), 1), draw.rank());
  const int64_t first = random.Chance(0.25) ? draw.rank() - count : 0;
  const int64_t surely_tensor = advanced ? random.Between(0, count - 1) : -1;
  IndexTensors tensors(draw, kIndexing == Indexing::kAdvancedUnique);
  std::vector<Arg> items;
  if (first > 0 || count == 0) items.push_back(Arg::Ellipsis());
  for (int64_t i = 0; i < count; ++i) {
    const Extent& size = draw.primary().shape[first + i];
    if (random.Chance(0.08)) items.push_back(Arg::None());
    if (i == surely_tensor || (advanced && random.Chance(0.3))) {
      const Value* index = tensors.Next(size);
      if (index == nullptr) return false;
      items.push_back(index->ref());
    } else if (size.min() > 0 && random.Chance(0.3)) {
      items.push_back(Arg::Int(random.Between(-size.min(), size.min() - 1)));
    } else {
      items.push_back(DrawSlice(draw, size));
    }
  }
  return slot.Fill(Arg::List(std::move(items)));
}

bool Everything(OpDraw& draw, const Term&, Slot& slot) {
  const bool by_slice = draw.rank() > 0 && draw.random().Chance(0.5);
  return slot.Fill(Arg::List({by_slice ? Arg::Slice({}, {}, {}) : Arg::Ellipsis()}));
}

constexpr Sampler kSamplers[] = {
    {"alone", "", Alone},
    {"joinable", "p", Joinable},
    {"stackable", "", Stackable},
    {"several", "", Several},
    {"each_like", "p", EachLike},
    {"einsum", "", Einsum},
    {"mask_index", "", Mask},
    {"index_list", "", IndexList<false>},
    {"unique_index_list", "", IndexList<true>},
    {"basic_subscript", "", Subscript<Indexing::kBasic>},
    {"tensor_subscript", "", Subscript<Indexing::kAdvanced>},
    {"unique_subscript", "", Subscript<Indexing::kAdvancedUnique>},
    {"everything", "", Everything},
};

}  // namespace

std::span<const Sampler> ListSamplers() { return kSamplers; }

}  // namespace lockstep::gen
