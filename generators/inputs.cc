#include "generators/inputs.h"

#include <cmath>
#include <numeric>

#include "generators/jagged_inputs.h"
#include "generators/weights.h"
#include "program/data.h"

namespace lockstep::gen {
namespace {

constexpr int64_t kLargestConstant = 24;

// Permuted, with gaps, with an offset, or broadcast; the same seed gives other sizes the same
// style.
void DrawLayout(uint64_t seed, bool may_overlap_itself, Binding& binding) {
  const Shape& sizes = binding.sizes;
  binding.strides = ContiguousStrides(sizes);
  if (seed == kContiguous) return;
  Random random(seed);
  std::vector<size_t> order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (sizes.size() >= 4 && random.Chance(0.5)) {  // Channels last.
    std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  } else if (random.Chance(0.6)) {
    random.Shuffle(order);
  }
  if (random.Chance(0.4)) binding.offset = random.Between(1, 5);
  const bool gaps = random.Chance(0.4);
  const bool broadcasts = random.Chance(0.12) && may_overlap_itself;
  const size_t odd_dim = random.Index(std::max<size_t>(sizes.size(), 1));
  int64_t stride = 1;
  for (const size_t dim : order) {
    if (dim == odd_dim && broadcasts) {
      binding.strides[dim] = 0;
      continue;
    }
    if (dim == odd_dim && gaps) stride += random.Chance(0.5) ? stride : 1;
    binding.strides[dim] = stride;
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
}

// Along `dim` of a contiguous tensor, no index repeats as long as the bound allows.
std::vector<int64_t> UniqueIndices(Random& random, const Shape& sizes, int dim, int64_t bound) {
  const int64_t length = sizes.empty() ? 1 : sizes[dim];
  const int64_t step = sizes.empty() ? 1 : ContiguousStrides(sizes)[dim];
  std::vector<int64_t> indices(std::max<int64_t>(ElementCount(sizes), 1));
  if (ElementCount(sizes) == 0) return indices;
  std::vector<int64_t> choices(std::max<int64_t>(bound, 1));
  std::iota(choices.begin(), choices.end(), 0);
  for (size_t start = 0; start < indices.size(); ++start) {
    if (start / step % length != 0) continue;
    random.Shuffle(choices);
    for (int64_t i = 0; i < length; ++i) indices[start + i * step] = choices[i % choices.size()];
  }
  return indices;
}

Data UniformData(Random& random, double low, double high) {
  return {.seed = random.Next() >> 44,
          .distribution = Distribution::kUniform,
          .low = low,
          .high = high};
}

Data BoundedData(Builder& builder, const Wish& wish, DType dtype) {
  Random& random = builder.random();
  double low = std::max(wish.low, std::min(-3.0, wish.high - 3));
  double high = std::min(wish.high, std::max(3.0, wish.low + 3));
  if (dtype == DType::kUInt8) low = std::max(low, 0.0);
  if (wish.nonzero && low <= 0 && high >= 0) {
    const bool negative = low < -1 && random.Chance(0.3);
    (negative ? high : low) = negative ? -0.5 : 0.5;
  }
  const bool whole = !IsFloating(dtype) || builder.plan().data == Distribution::kSmallInts;
  if (!whole || std::ceil(low) > std::floor(high)) return UniformData(random, low, high);
  if (!IsFloating(dtype)) return UniformData(random, std::ceil(low), std::floor(high));
  Data data;
  for (int i = 0; i < 7; ++i) {
    data.reals.push_back(static_cast<double>(random.Between(std::ceil(low), std::floor(high))));
  }
  return data;
}

Data DrawData(Builder& builder, const Wish& wish, DType dtype, const Shape& sizes, int call) {
  Random& random = builder.random();
  if (wish.index_bound) {
    const int64_t bound = std::max<int64_t>((*wish.index_bound)[call], 1);
    if (wish.unique_along) return {.ints = UniqueIndices(random, sizes, *wish.unique_along, bound)};
    return UniformData(random, wish.negative_indices ? -bound : 0, bound - 1);
  }
  if (dtype == DType::kBool) return UniformData(random, wish.nonzero || wish.low > 0, 1);
  if (wish.restricts_elements()) return BoundedData(builder, wish, dtype);
  Distribution distribution = builder.plan().data;
  if (distribution == Distribution::kHard && random.Chance(0.4))
    distribution = Distribution::kNormal;
  if (distribution == Distribution::kNormal && IsInteger(dtype) && random.Chance(0.25)) {
    return dtype == DType::kUInt8 ? UniformData(random, 0, 255) : UniformData(random, -100, 100);
  }
  return {.seed = random.Next() >> 44, .distribution = distribution};
}

Arg NestedList(const ObservedTensor& elements, const Shape& sizes, size_t dim, size_t& next) {
  if (dim == sizes.size()) {
    const size_t i = next++;
    if (elements.dtype == DType::kBool) return Arg::Bool(elements.ints[i] != 0);
    return IsFloating(elements.dtype) ? Arg::Float(elements.reals[i]) : Arg::Int(elements.ints[i]);
  }
  std::vector<Arg> items;
  for (int64_t i = 0; i < sizes[dim]; ++i)
    items.push_back(NestedList(elements, sizes, dim + 1, next));
  return Arg::List(std::move(items));
}

bool CanBeConstant(const Extents& shape, int64_t most_elements) {
  return IsConstant(shape) && Product(shape)[0] > 0 && Product(shape)[0] <= most_elements;
}

Value* NewConstant(Builder& builder, Wish wish, DType dtype, const Extents& shape) {
  const Shape sizes = SizesInCall(shape, 0);
  if (wish.index_bound) wish.index_bound = Extent(wish.index_bound->min());
  ObservedTensor elements =
      InitialElements({"", dtype, ElementCount(sizes), DrawData(builder, wish, dtype, sizes, 0)});
  for (double& real : elements.reals) {
    // Short literals keep the listing readable.
    const double rounded = std::round(real * 16) / 16;
    if (!builder.plan().hard_data() && rounded >= wish.low && rounded <= wish.high) real = rounded;
  }
  size_t next = 0;
  return builder.Emit("tensor", {NestedList(elements, sizes, 0, next), Arg::Type(dtype)});
}

const Binding& BindingOf(const Builder& builder, const Value& input, int call) {
  const std::vector<Input>& inputs = builder.program().inputs;
  const auto found = std::find_if(inputs.begin(), inputs.end(),
                                  [&](const Input& other) { return other.name == input.name; });
  return builder.program().calls[call].bindings[found - inputs.begin()];
}

// Moves the view into the storage of `other`, if it fits there.
void Overlap(Builder& builder, const Binding& other, int call, CallInput& input) {
  const Call& so_far = builder.program().calls[call];
  const int64_t size = so_far.storages[so_far.StorageIndex(other.storage)].size;
  Binding& binding = input.binding;
  const int64_t spare = size - RequiredStorageSize(binding.sizes, binding.strides, 0);
  if (binding.sizes == other.sizes && (spare < 0 || builder.random().Chance(0.3))) {
    binding.strides = other.strides;
    binding.offset = other.offset;
  } else if (spare >= 0) {
    binding.offset = builder.random().Between(0, spare);
  } else {
    return;
  }
  binding.storage = other.storage;
  input.new_storages.clear();
}

Value* NewInput(Builder& builder, const Wish& wish, DType dtype, const Extents& shape,
                const Value* overlapped) {
  Random& random = builder.random();
  const Plan& plan = builder.plan();
  Input input{.name = builder.FreshName("x")};
  const bool requires_grad = DrawRequiresGrad(builder, wish, dtype) &&
                             (overlapped == nullptr || overlapped->requires_grad);
  const bool is_state =
      plan.rich_signature && overlapped == nullptr && IsConstant(shape) && random.Chance(0.5);
  if (is_state) input.kind = requires_grad ? Input::Kind::kParameter : Input::Kind::kBuffer;

  const auto draw_layout = [&] {
    return !wish.unique_along && random.Chance(plan.strided) ? random.Next() : kContiguous;
  };
  uint64_t layout = draw_layout();
  const int64_t surely_overlapping = random.Between(0, builder.calls() - 1);
  std::vector<CallInput> per_call;
  for (int call = 0; call < builder.calls(); ++call) {
    const bool may_differ = call > 0 && !is_state;
    if (may_differ && plan.vary_layouts) layout = draw_layout();
    CallInput& added = per_call.emplace_back(
        DrawCallInput(builder, wish, dtype, SizesInCall(shape, call), input.name, call, layout));
    added.binding.requires_grad = requires_grad && !(may_differ && random.Chance(0.02));
    if (overlapped != nullptr && (call == surely_overlapping || random.Chance(0.5))) {
      Overlap(builder, BindingOf(builder, *overlapped, call), call, added);
    }
  }
  Value* value = builder.AddInput(input, per_call);
  if (value != nullptr) value->shareable = !is_state && !wish.index_bound;
  return value;
}

}  // namespace

Extent FreshSize(Builder& builder, int64_t limit, bool nonempty) {
  Random& random = builder.random();
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Extent size = random.Chance(0.8) ? random.Pick(builder.plan().sizes)
                                           : Extent(random.Pick(builder.profile().sizes));
    if (size.max() <= limit && (!nonempty || size.min() > 0)) return size;
  }
  return Extent(limit >= 2 ? 2 : 1);
}

Extents FreshShape(Builder& builder, const Wish& wish) {
  std::vector<double> rank_weights = {3, 22, 40, 20, 7, 2.5, 1.5};
  for (int rank = 0; rank < static_cast<int>(rank_weights.size()); ++rank) {
    if (rank < wish.min_rank || rank > wish.max_rank) rank_weights[rank] = 0;
  }
  Extents shape;
  int64_t room = builder.plan().max_input_elements;
  for (int rank = PickWeighted(builder.random(), rank_weights); rank > 0; --rank) {
    shape.push_back(FreshSize(builder, room, wish.nonempty));
    room /= std::max<int64_t>(shape.back().max(), 1);
  }
  builder.random().Shuffle(shape);
  return shape;
}

DType FreshDType(Builder& builder, const Wish& wish) {
  const Plan& plan = builder.plan();
  if (wish.Allows(plan.dtype) && !builder.random().Chance(plan.other_dtype)) return plan.dtype;
  std::vector<double> weights;
  for (size_t i = 0; i < kStorageDTypes.size(); ++i) {
    // The root evens the weights out. The floor serves masks, indices and ops of one dtype, which
    // never need a half.
    const double floor = IsHalf(kStorageDTypes[i]) ? 0 : 1e-9;
    const double weight = std::sqrt(builder.profile().dtypes[i]) + floor;
    weights.push_back(wish.Allows(kStorageDTypes[i]) ? weight : 0);
  }
  const int chosen = PickWeighted(builder.random(), weights);
  return chosen < 0 ? plan.dtype : kStorageDTypes[chosen];
}

bool DrawRequiresGrad(Builder& builder, const Wish& wish, DType dtype) {
  if (!IsFloating(dtype) || wish.no_gradient) return false;
  if (builder.plan().no_grad) return builder.random().Chance(0.3);
  return !wish.to_be_written && (builder.program().inputs.empty() || builder.random().Chance(0.8));
}

CallInput DrawCallInput(Builder& builder, const Wish& wish, DType dtype, const Shape& sizes,
                        const std::string& storage_name, int call, uint64_t layout_seed) {
  Binding binding{.storage = storage_name, .sizes = sizes};
  DrawLayout(layout_seed, !wish.to_be_written, binding);
  int64_t size =
      std::max(RequiredStorageSize(sizes, binding.strides, binding.offset), binding.offset);
  // Room for a second input to lie at another offset.
  if ((builder.plan().overlap > 0 || wish.to_be_written) && !wish.index_bound) size += size / 2 + 1;
  Data data = DrawData(builder, wish, dtype, sizes, call);
  size = std::max<int64_t>(size, data.reals.size() + data.ints.size());
  return {{{storage_name, dtype, size, std::move(data)}}, binding};
}

Storage LiteralStorage(std::string name, DType dtype, std::vector<int64_t> elements) {
  const auto size = static_cast<int64_t>(elements.size());
  return {std::move(name), dtype, size, {.ints = std::move(elements)}};
}

Value* NewTensor(Builder& builder, const Wish& wish, const Extents& shape) {
  if (HasRagged(shape)) return NewJaggedLike(builder, wish, shape, /*same_offsets=*/true);
  const auto negative = [](const Extent& extent) { return extent.min() < 0; };
  if (std::any_of(shape.begin(), shape.end(), negative) ||
      Product(shape).max() > builder.plan().max_elements) {
    return nullptr;
  }
  const DType dtype = FreshDType(builder, wish);
  if (!builder.sees_inputs()) {
    return CanBeConstant(shape, kLargestConstant) ? NewConstant(builder, wish, dtype, shape)
                                                  : nullptr;
  }
  if (builder.op_count() > 0 && CanBeConstant(shape, 8) && !wish.to_be_written &&
      builder.random().Chance(0.06)) {
    return NewConstant(builder, wish, dtype, shape);
  }
  const Value* overlapped = nullptr;
  if (!wish.restricts_elements() && builder.random().Chance(builder.plan().overlap)) {
    overlapped = builder.Pick([&](const Value& value) {
      return value.shareable && value.dtype == dtype &&
             !(wish.to_be_written && value.requires_grad);
    });
  }
  return NewInput(builder, wish, dtype, shape, overlapped);
}

Value* NewWeight(Builder& builder, const Wish& wish, const Extents& shape) {
  if (!IsConstant(shape) || !builder.sees_inputs() ||
      Product(shape).max() > builder.plan().max_elements) {
    return NewTensor(builder, wish, shape);
  }
  const DType dtype = FreshDType(builder, wish);
  const Input input{.name = builder.FreshName("x"), .kind = Input::Kind::kParameter};
  CallInput weight =
      DrawCallInput(builder, wish, dtype, SizesInCall(shape, 0), input.name, 0, kContiguous);
  weight.binding.requires_grad = DrawRequiresGrad(builder, wish, dtype);
  return builder.AddInput(input, std::vector(builder.calls(), weight));
}

Value* NewOverlappingTensor(Builder& builder, const Wish& wish, const Extents& shape,
                            const Value& other) {
  return other.shareable ? NewInput(builder, wish, other.dtype, shape, &other) : nullptr;
}

Value* NewLiteralTensor(Builder& builder, DType dtype,
                        const std::vector<std::vector<int64_t>>& per_call, bool scalar) {
  const Input input{.name = builder.FreshName("x")};
  std::vector<CallInput> calls;
  for (const std::vector<int64_t>& elements : per_call) {
    const Shape sizes = scalar ? Shape() : Shape{static_cast<int64_t>(elements.size())};
    calls.push_back({{LiteralStorage(input.name, dtype, elements)},
                     {.storage = input.name, .sizes = sizes, .strides = ContiguousStrides(sizes)}});
  }
  return builder.AddInput(input, calls);
}

Value* NewScalar(Builder& builder, const std::vector<Arg>& per_call) {
  const Arg::Kind kind = per_call.front().kind;
  Input input{.name = builder.FreshName("x"), .kind = Input::Kind::kNone};
  if (kind == Arg::Kind::kInt) input.kind = Input::Kind::kInt;
  if (kind == Arg::Kind::kFloat) input.kind = Input::Kind::kFloat;
  if (kind == Arg::Kind::kBool) input.kind = Input::Kind::kBool;
  std::vector<CallInput> calls;
  for (const Arg& literal : per_call) {
    calls.push_back({{}, {.scalar = literal.kind == kind ? literal : per_call.front()}});
  }
  return builder.AddInput(input, calls);
}

}  // namespace lockstep::gen
