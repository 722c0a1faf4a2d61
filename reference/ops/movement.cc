#include <algorithm>

#include "program/limits.h"
#include "reference/numeric/arithmetic.h"
#include "reference/ops/tables.h"
#include "reference/tensor/promotion.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

int64_t Wrapped(int64_t index, int64_t size) { return (index % size + size) % size; }

// Each result element is the input's at the index that `source` makes of its own.
absl::StatusOr<Array> Rearranged(const Array& input, const Shape& sizes,
                                 const std::function<void(Shape& index)>& source) {
  Shape from;
  return Tabulate(input.dtype, sizes, [&](const Shape& index) {
    source(from = index);
    return input.at(from);
  });
}

absl::StatusOr<std::vector<Array>> PromotedList(const OpCall& call) {
  const Values& items = call.Arg("tensors").items;
  if (items.empty()) return Invalid("it needs a tensor");
  DType dtype = items.front().tensor.dtype;
  for (const Value& item : items) {
    ASSIGN_OR_RETURN(dtype, PromoteTypes(dtype, item.tensor.dtype));
  }
  std::vector<Array> arrays;
  for (const Value& item : items) {
    ASSIGN_OR_RETURN(arrays.emplace_back(), Convert(call.Read(item), dtype));
  }
  return arrays;
}

absl::Status Cat(OpCall& call) {
  ASSIGN_OR_RETURN(std::vector<Array> arrays, PromotedList(call));
  // An empty vector joins tensors of any shape.
  const auto is_empty_vector = [](const Array& array) { return array.sizes == Shape{0}; };
  if (!std::all_of(arrays.begin(), arrays.end(), is_empty_vector))
    std::erase_if(arrays, is_empty_vector);
  if (arrays.front().rank() == 0) return Invalid("0-d tensors cannot be joined");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), arrays.front().rank()));
  return call.Return(Concatenate(arrays, dim));
}

absl::Status StackOp(OpCall& call) {
  ASSIGN_OR_RETURN(std::vector<Array> arrays, PromotedList(call));
  return call.Return(Stack(std::move(arrays), call.Int("dim")));
}

absl::Status Flip(OpCall& call) {
  const Array input = call.Read("input");
  ASSIGN_OR_RETURN(const std::vector<bool> flipped, DimMask(call.Ints("dims"), input.rank()));
  return call.Return(Rearranged(input, input.sizes, [&](Shape& index) {
    for (int dim = 0; dim < input.rank(); ++dim) {
      if (flipped[dim]) index[dim] = input.sizes[dim] - 1 - index[dim];
    }
  }));
}

absl::Status Roll(OpCall& call) {
  Array array = call.Read("input");
  const std::vector<int64_t> shifts = call.Ints("shifts");
  std::vector<int64_t> dims = call.Ints("dims");
  if (dims.empty()) {
    array.sizes = {array.count()};
    dims = {0};
  }
  if (shifts.size() != dims.size() || array.rank() == 0)
    return Invalid("each shift needs one dimension");
  for (size_t i = 0; i < dims.size(); ++i) {
    ASSIGN_OR_RETURN(const int dim, WrapDim(dims[i], array.rank()));
    const int64_t size = array.sizes[dim];
    ASSIGN_OR_RETURN(array, Rearranged(array, array.sizes, [&](Shape& index) {
                       index[dim] = Wrapped(index[dim] - shifts[i] % size, size);
                     }));
  }
  array.sizes = call.self().sizes();
  return call.Return(std::move(array));
}

absl::Status Repeat(OpCall& call) {
  Array input = call.Read("input");
  Shape sizes = call.Ints("repeats");
  if (sizes.size() < input.sizes.size()) return Invalid("it needs a count for each dimension");
  RETURN_IF_ERROR(CheckSizes(sizes));
  input.sizes.insert(input.sizes.begin(), sizes.size() - input.sizes.size(), 1);
  for (size_t dim = 0; dim < sizes.size(); ++dim) sizes[dim] *= input.sizes[dim];
  return call.Return(Rearranged(input, sizes, [&](Shape& index) {
    for (size_t dim = 0; dim < sizes.size(); ++dim) index[dim] %= input.sizes[dim];
  }));
}

absl::Status RepeatInterleave(OpCall& call) {
  Array input = call.Read("input");
  if (!call.Has("dim")) input.sizes = {input.count()};
  if (input.rank() == 0) return Invalid("a 0-d tensor has no dimension to repeat along");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.OptionalInt("dim").value_or(0), input.rank()));
  const int64_t repeats = call.Int("repeats");
  RETURN_IF_ERROR(CheckSizes({repeats}));
  Shape sizes = input.sizes;
  sizes[dim] *= repeats;
  return call.Return(Rearranged(input, sizes, [&](Shape& index) { index[dim] /= repeats; }));
}

template <bool kUpper>
absl::Status Triangle(OpCall& call) {
  const Array input = call.Read("input");
  if (input.rank() < 2) return Invalid("it needs a matrix");
  const int64_t diagonal = call.Int("diagonal");
  return call.Return(Tabulate(input.dtype, input.sizes, [&](const Shape& index) {
    const int64_t above = index.back() - index[input.rank() - 2];
    return (kUpper ? above >= diagonal : above <= diagonal) ? input.at(index)
                                                            : Constant(0, input.dtype);
  }));
}

struct PadMode {
  const char* name;
  int64_t (*most_padding)(int64_t size);
  int64_t (*source)(int64_t index, int64_t size);  // Out of range for the constant.
};

constexpr PadMode kPadModes[] = {
    {"constant", [](int64_t) { return kMaxElements; },
     [](int64_t index, int64_t) { return index; }},
    {"reflect", [](int64_t size) { return size - 1; },
     [](int64_t index, int64_t size) {
       return index < size ? std::abs(index) : 2 * (size - 1) - index;
     }},
    {"replicate", [](int64_t) { return kMaxElements; },
     [](int64_t index, int64_t size) { return std::clamp<int64_t>(index, 0, size - 1); }},
    {"circular", [](int64_t size) { return size; }, Wrapped},
};

absl::Status Pad(OpCall& call) {
  const Array input = call.Read("input");
  const std::vector<int64_t> pads = call.Ints("pad");
  const PadMode& mode =
      *std::find_if(std::begin(kPadModes), std::end(kPadModes),
                    [&](const PadMode& m) { return call.String("mode") == m.name; });
  const bool is_constant = &mode == kPadModes;
  const int padded = static_cast<int>(pads.size() / 2);
  const int leading = input.rank() - padded;
  if (pads.size() % 2 != 0 || leading < 0)
    return Invalid("`pad` must hold a pair for each of the last dimensions");
  ASSIGN_OR_RETURN(const Element filler,
                   NumberAs(call.Has("value") ? call.Number("value") : Integer(0), input.dtype));
  if (!is_constant) {
    if (padded < 1 || padded > 3 || leading < 1 || leading > 2)
      return Invalid("this mode does not take such a rank");
    if (call.Has("value") && !call.Number("value").is(0))
      return Invalid("this mode takes no value");
    if (input.count() == 0 || input.dtype == DType::kBool)
      return Invalid("this mode takes no empty or bool tensor");
  }
  Shape sizes = input.sizes;
  Shape before(sizes.size(), 0);
  for (int i = 0; i < padded; ++i) {
    const int dim = input.rank() - 1 - i;
    const int64_t least = is_constant ? -sizes[dim] : 0;
    const auto [low, high] = std::minmax(pads[2 * i], pads[2 * i + 1]);
    if (low < least || high > mode.most_padding(sizes[dim]) || (high < 0 && low + high < least)) {
      return Invalid("the padding does not suit size ", sizes[dim]);
    }
    before[dim] = pads[2 * i];
    sizes[dim] += low + high;
  }
  return call.Return(Tabulate(input.dtype, sizes, [&](Shape index) {
    for (int dim = leading; dim < input.rank(); ++dim) {
      index[dim] = mode.source(index[dim] - before[dim], input.sizes[dim]);
      if (index[dim] < 0 || index[dim] >= input.sizes[dim]) return filler;
    }
    return input.at(index);
  }));
}

absl::Status PixelShuffle(OpCall& call) {
  const Array input = call.Read("input");
  const int64_t factor = call.Int("upscale_factor");
  const int channel = input.rank() - 3;
  if (channel < 0 || factor <= 0 || factor > kMaxElements ||
      input.sizes[channel] % (factor * factor) != 0) {
    return Invalid("the channels must be a multiple of the factor's square");
  }
  Shape sizes = input.sizes;
  sizes[channel] /= factor * factor;
  sizes[channel + 1] *= factor;
  sizes[channel + 2] *= factor;
  return call.Return(Rearranged(input, sizes, [&](Shape& index) {
    for (const int dim : {channel + 1, channel + 2}) {
      index[channel] = index[channel] * factor + index[dim] % factor;
      index[dim] /= factor;
    }
  }));
}

constexpr OpEntry kOps[] = {
    {"cat", Cat, kSavesNothing},
    {"stack", StackOp, kSavesNothing},
    {"flip", Flip, kSavesNothing},
    {"roll", Roll, kSavesNothing},
    {"repeat", Repeat, kSavesNothing},
    {"repeat_interleave", RepeatInterleave, kSavesNothing},
    {"tril", Triangle<false>, kSavesNothing},
    {"triu", Triangle<true>, kSavesNothing},
    {"pad", Pad, kSavesInputs},
    {"pixel_shuffle", PixelShuffle, kSavesNothing},
};

}  // namespace

OpTable MovementOps() { return kOps; }

}  // namespace lockstep::reference
