// Samplers for dimensions and sizes.

#include <numeric>

#include "generators/draw/op_draw.h"
#include "generators/draw/samplers.h"
#include "generators/inputs.h"
#include "generators/operands.h"

namespace lockstep::gen {
namespace {

// In random order. A 0-d tensor takes dimension 0, and a jagged one is not cut across its rows.
std::vector<int64_t> ShuffledDims(OpDraw& draw) {
  const int64_t first = draw.primary().is_jagged() ? 1 : 0;
  std::vector<int64_t> dims(std::max(draw.rank(), 1) - first);
  std::iota(dims.begin(), dims.end(), first);
  draw.random().Shuffle(dims);
  return dims;
}

bool FillDims(OpDraw& draw, std::vector<int64_t> dims, Slot& slot) {
  for (int64_t& dim : dims) dim = EitherSign(draw.random(), dim, draw.rank());
  if (draw.op().spec->params[slot.param].type == ParamType::kInt)
    return slot.Fill(Arg::Int(dims[0]));
  return slot.Fill(Arg::Ints(dims));
}

bool Axis(OpDraw& draw, const Term&, Slot& slot) {
  return FillDims(draw, {ShuffledDims(draw)[0]}, slot);
}

bool OtherAxis(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<int> taken = draw.NeedDim(term.args[0].name);
  std::vector<int64_t> dims = ShuffledDims(draw);
  std::erase(dims, taken.value_or(-1));
  return !dims.empty() && FillDims(draw, {dims[0]}, slot);
}

bool NewAxis(OpDraw& draw, const Term&, Slot& slot) {
  const int64_t dim = draw.random().Between(draw.primary().is_jagged() ? 2 : 0, draw.rank());
  return slot.Fill(Arg::Int(EitherSign(draw.random(), dim, draw.rank() + 1)));
}

bool Axes(OpDraw& draw, const Term&, Slot& slot) {
  std::vector<int64_t> dims = ShuffledDims(draw);
  const bool several = draw.random().Chance(draw.primary().is_jagged() ? 0.1 : 0.35);
  dims.resize(several ? 1 + draw.random().Index(dims.size()) : 1);
  return FillDims(draw, std::move(dims), slot);
}

bool UnitAxes(OpDraw& draw, const Term&, Slot& slot) {
  std::vector<int64_t> dims = ShuffledDims(draw);
  std::erase_if(dims,
                [&](int64_t dim) { return draw.rank() == 0 || !draw.primary().shape[dim].is(1); });
  return !dims.empty() && FillDims(draw, std::move(dims), slot);
}

bool Permutation(OpDraw& draw, const Term&, Slot& slot) {
  return FillDims(draw, draw.rank() == 0 ? std::vector<int64_t>() : ShuffledDims(draw), slot);
}

bool AxesInOrder(OpDraw& draw, const Term&, Slot& slot) {
  std::vector<int64_t> dims(draw.rank());
  std::iota(dims.begin(), dims.end(), 0);
  return slot.Fill(Arg::Ints(dims));
}

// One that divides the size in every call.
int64_t DrawDivisor(OpDraw& draw, const Extent& size) {
  int64_t common = 0;
  for (int call = 0; call < draw.builder().calls(); ++call) common = std::gcd(common, size[call]);
  std::vector<int64_t> divisors = {1};
  for (int64_t divisor = 2; divisor <= common; ++divisor) {
    if (common % divisor == 0) divisors.insert(divisors.end(), divisor < common ? 3 : 1, divisor);
  }
  return draw.random().Pick(divisors);
}

bool Divisor(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<Extent> size = draw.Evaluate(term.args[0]);
  return size && slot.Fill(Arg::Int(DrawDivisor(draw, *size)));
}

// One size may be left for the op to work out, by preference one that differs between calls.
bool FillSizes(OpDraw& draw, Extents sizes, Slot& slot) {
  auto inferred = std::find_if_not(sizes.begin(), sizes.end(), std::mem_fn(&Extent::is_constant));
  const bool varies = inferred != sizes.end();
  if (!sizes.empty() && Product(sizes).min() > 0 && draw.random().Chance(varies ? 0.7 : 0.3)) {
    *(varies ? inferred : sizes.begin() + draw.random().Index(sizes.size())) = Extent(-1);
  }
  return slot.Fill(IntsArg(draw.builder(), sizes));
}

bool Factors(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<Extent> size = draw.Evaluate(term.args[0]);
  if (!size) return false;
  const Extent divisor(DrawDivisor(draw, *size));
  Extents factors = {divisor, *size / divisor};
  draw.random().Shuffle(factors);
  return FillSizes(draw, std::move(factors), slot);
}

bool Partition(OpDraw& draw, const Term& term, Slot& slot) {
  const std::optional<Extent> size = draw.Evaluate(term.args[0]);
  if (!size) return false;
  Extents parts = {*size};
  for (int64_t cuts = draw.random().Between(1, 2); cuts > 0 && parts[0].min() > 1; --cuts) {
    const int64_t least = draw.builder().plan().empty_tensors ? 0 : 1;
    parts.emplace_back(draw.random().Between(least, parts[0].min() - least));
    parts[0] = parts[0] - parts.back();
  }
  draw.random().Shuffle(parts);
  return slot.Fill(IntsArg(draw.builder(), parts));
}

// Merges, splits, swaps and adds dimensions.
bool Reshaped(OpDraw& draw, const Term&, Slot& slot) {
  Random& random = draw.random();
  Extents sizes = draw.primary().shape;
  for (int64_t edits = random.Between(1, 2); edits > 0; --edits) {
    const auto at = sizes.begin() + random.Index(std::max<size_t>(sizes.size(), 1));
    const int64_t edit = random.Between(0, 5);
    if (sizes.empty() || edit == 0) {
      sizes.insert(at, Extent(1));
    } else if (at + 1 == sizes.end() || edit <= 2) {
      const Extent divisor(DrawDivisor(draw, *at));
      *at = *at / divisor;
      sizes.insert(at + random.Index(2), divisor);
    } else if (edit == 3) {
      std::swap(at[0], at[1]);
    } else {
      at[0] = at[0] * at[1];
      sizes.erase(at + 1);
    }
  }
  if (random.Chance(0.15)) sizes = {Product(sizes)};
  return FillSizes(draw, std::move(sizes), slot);
}

bool Expanded(OpDraw& draw, const Term&, Slot& slot) {
  Extents sizes = draw.primary().shape;
  int64_t room =
      draw.builder().plan().max_input_elements / std::max<int64_t>(Product(sizes).max(), 1);
  bool grew = false;
  for (Extent& size : sizes) {
    if (size.is(1) && draw.random().Chance(0.8)) {
      size = FreshSize(draw.builder(), room);
      room /= std::max<int64_t>(size.max(), 1);
      grew = true;
    } else if (draw.random().Chance(size.is_constant() ? 0.3 : 0.8)) {
      size = Extent(-1);
    }
  }
  if (!grew || draw.random().Chance(0.2)) {
    sizes.insert(sizes.begin(), FreshSize(draw.builder(), std::max<int64_t>(room, 2)));
  }
  return slot.Fill(IntsArg(draw.builder(), sizes));
}

bool OwnSizes(OpDraw& draw, const Term&, Slot& slot) {
  return slot.Fill(IntsArg(draw.builder(), draw.primary().shape));
}

// Sizes with which a new tensor can meet one that is there.
bool SomeSizes(OpDraw& draw, const Term&, Slot& slot) {
  Builder& builder = draw.builder();
  const Value* model = builder.Pick([](const Value& value) { return value.is_plain(); });
  return slot.Fill(IntsArg(builder, model != nullptr ? SameOrSmaller(draw.random(), model->shape)
                                                     : FreshShape(builder, {})));
}

bool TrailingSizes(OpDraw& draw, const Term&, Slot& slot) {
  const Extents& shape = draw.primary().shape;
  const Extents sizes(shape.end() - (shape.size() > 1 && draw.random().Chance(0.3) ? 2 : 1),
                      shape.end());
  draw.BindEllipsis(sizes);
  return slot.Fill(IntsArg(draw.builder(), sizes));
}

bool PaddedSizes(OpDraw& draw, const Term&, Slot& slot) {
  Extents sizes = draw.primary().shape;
  sizes[1] = Extent(draw.primary().longest_row.max() + draw.random().Between(0, 1));
  return slot.Fill(IntsArg(draw.builder(), sizes));
}

// Sizes, `stride` and `storage_offset` of a view that stays within as many elements as the primary
// has.
bool StridedWindow(OpDraw& draw, const Term&, Slot& slot) {
  Random& random = draw.random();
  const Value& base = draw.primary();
  int64_t room = Product(base.shape).min() - 1;
  if (room < 0) return false;
  Shape sizes;
  Shape strides;
  const bool may_overlap = random.Chance(0.3);
  int64_t spanned = 0;
  for (int64_t rank = random.Between(1, 3); rank > 0; --rank) {
    strides.push_back(may_overlap ? random.Between(0, 2) : spanned + random.Between(1, 2));
    const int64_t most = strides.back() == 0 ? 3 : std::min<int64_t>(room / strides.back() + 1, 4);
    sizes.push_back(random.Between(std::min<int64_t>(2, most), most));
    spanned += (sizes.back() - 1) * strides.back();
    room -= (sizes.back() - 1) * strides.back();
  }
  if (random.Chance(0.6)) {
    std::reverse(sizes.begin(), sizes.end());
    std::reverse(strides.begin(), strides.end());
  }
  draw.Set("stride", Arg::Ints(strides));
  const bool places = base.offset.is_constant() && random.Chance(0.5);
  draw.Set("storage_offset",
           places ? Arg::Int(base.offset[0] + random.Between(0, room)) : Arg::None());
  return slot.Fill(Arg::Ints(sizes));
}

constexpr Sampler kSamplers[] = {
    {"axis", "", Axis},
    {"other_axis", "p", OtherAxis},
    {"new_axis", "", NewAxis},
    {"axes", "", Axes},
    {"unit_axes", "", UnitAxes},
    {"permutation", "", Permutation},
    {"axes_in_order", "", AxesInOrder},
    {"divisor", "e", Divisor},
    {"factors", "e", Factors},
    {"partition", "e", Partition},
    {"reshaped", "", Reshaped},
    {"expanded", "", Expanded},
    {"own_sizes", "", OwnSizes},
    {"some_sizes", "", SomeSizes},
    {"trailing_sizes", "", TrailingSizes},
    {"padded_sizes", "", PaddedSizes},
    {"strided_window", "", StridedWindow},
};

}  // namespace

std::span<const Sampler> ShapeSamplers() { return kSamplers; }

}  // namespace lockstep::gen
