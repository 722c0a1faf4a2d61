#include "generators/operands.h"

#include <cmath>

#include "generators/inputs.h"

namespace lockstep::gen {
namespace {

struct Dimension {
  const Value* tensor;
  int dim;
  const Extent& size() const { return tensor->shape[dim]; }
};

Value* SizeOf(Builder& builder, const Dimension& dimension) {
  // Reading a size leaves the elements unread.
  Value& tensor = *builder.Find(dimension.tensor->name);
  const bool was_open = tensor.open;
  Value* size = builder.Emit("size", {tensor.ref(), Arg::Int(dimension.dim)});
  tensor.open = was_open;
  return size;
}

// `number` as a size, as a size times or plus a constant, or as the product of two sizes.
Value* FromSizes(Builder& builder, const Extent& number) {
  std::vector<Dimension> dimensions;
  for (const Value* tensor : builder.Visible([](const Value& value) { return value.is_plain(); })) {
    for (int dim = 0; dim < tensor->rank(); ++dim) dimensions.push_back({tensor, dim});
  }
  builder.random().Shuffle(dimensions);
  for (const Dimension& dimension : dimensions) {
    if (dimension.size() == number) return SizeOf(builder, dimension);
  }
  if (number.is_constant()) return nullptr;
  const auto combine = [&](const char* op, const Dimension& dimension, const Arg& other) {
    const Value* size = SizeOf(builder, dimension);
    return size == nullptr ? nullptr : builder.Emit(op, {size->ref(), other});
  };
  for (const Dimension& dimension : dimensions) {
    const Extent difference = number - dimension.size();
    if (difference.is_constant()) return combine("py_add", dimension, Arg::Int(difference[0]));
    const Extent quotient = number / dimension.size();
    if (dimension.size().is_constant() || quotient * dimension.size() != number) continue;
    if (quotient.is_constant()) return combine("py_mul", dimension, Arg::Int(quotient[0]));
    for (const Dimension& other : dimensions) {
      const Value* size = other.size() == quotient ? SizeOf(builder, other) : nullptr;
      if (size != nullptr) return combine("py_mul", dimension, size->ref());
    }
  }
  return nullptr;
}

Arg BoundArg(double bound, DType dtype, double (*whole)(double)) {
  if (std::isinf(bound)) return Arg::None();
  return IsFloating(dtype) ? Arg::Float(bound) : Arg::Int(static_cast<int64_t>(whole(bound)));
}

// Smooth ways come first: a clamp leaves no gradient outside its bounds.
Value* WithinBounds(Builder& builder, Value* value, Wish wish) {
  if (wish.nonzero && wish.low <= 0) wish.low = 0.25;
  const Value* source = value;
  for (const char* op : {"exp", "sigmoid", "tanh", "add"}) {
    const bool shifts = op == absl::string_view("add");
    if (builder.random().Chance(0.4) ||
        !(shifts ? std::isfinite(wish.low) : IsFloating(source->dtype))) {
      continue;
    }
    std::vector<Arg> args = {source->ref()};
    if (shifts)
      args.push_back(
          Arg::Int(static_cast<int64_t>(std::min(std::ceil(wish.low - source->low), 1e9))));
    const bool within = builder.Try([&] {
      value = builder.Emit(op, args);
      return value != nullptr && wish.AdmitsElements(*value);
    });
    if (within) return value;
  }
  return builder.Emit("clamp", {source->ref(), BoundArg(wish.low, source->dtype, std::ceil),
                                BoundArg(wish.high, source->dtype, std::floor)});
}

}  // namespace

std::optional<Arg> IntArg(Builder& builder, const Extent& number) {
  if (number.is_constant() && !builder.random().Chance(builder.plan().scalar_value / 3)) {
    return Arg::Int(number[0]);
  }
  const Value* source = builder.Pick([&](const Value& value) {
    return value.kind == Value::Kind::kInt && value.integer == number && !value.data_sized;
  });
  if (source == nullptr) source = FromSizes(builder, number);
  if (source == nullptr && number.is_constant()) return Arg::Int(number[0]);
  if (source == nullptr) {
    std::vector<Arg> per_call;
    for (int call = 0; call < builder.calls(); ++call) per_call.push_back(Arg::Int(number[call]));
    source = NewScalar(builder, per_call);
  }
  if (source == nullptr) return std::nullopt;
  return source->ref();
}

std::optional<Arg> IntsArg(Builder& builder, const Extents& numbers) {
  std::vector<Arg> items;
  for (const Extent& number : numbers) {
    std::optional<Arg> item = IntArg(builder, number);
    if (!item) return std::nullopt;
    items.push_back(*std::move(item));
  }
  return Arg::List(std::move(items));
}

int64_t EitherSign(Random& random, int64_t dim, int64_t rank) {
  return random.Chance(0.35) ? dim - std::max<int64_t>(rank, 1) : dim;
}

Extents SameOrSmaller(Random& random, Extents shape) {
  if (random.Chance(0.55)) return shape;
  const Extent rows = shape.empty() ? Extent() : shape[0];
  const size_t dropped = random.Chance(0.5) ? random.Index(shape.size() + 1) : 0;
  if (HasRagged(shape) && dropped == 1) shape[1] = Extent(1);
  shape.erase(shape.begin(), shape.begin() + dropped);
  for (Extent& extent : shape) {
    if (random.Chance(0.35)) extent = Extent(1);
  }
  if (HasRagged(shape)) shape[0] = rows;
  return shape;
}

Value* AnyTensor(Builder& builder, const Wish& wish) {
  Value* value = builder.Pick(
      [&](const Value& candidate) { return !candidate.data_sized && wish.Admits(candidate); });
  return value != nullptr ? value : NewTensor(builder, wish, FreshShape(builder, wish));
}

Value* TensorOfShape(Builder& builder, const Wish& wish, const Extents& shape) {
  Value* value = builder.Pick([&](const Value& candidate) {
    return candidate.shape == shape && !candidate.data_sized && wish.Admits(candidate);
  });
  if (value != nullptr && (!builder.sees_inputs() || builder.random().Chance(0.55))) return value;
  return NewTensor(builder, wish, shape);
}

Value* Adapt(Builder& builder, Value* value, const Wish& wish) {
  if (value == nullptr || value->dtype == DType::kComplex64 || wish.index_bound) return nullptr;
  if (!wish.Allows(value->dtype)) {
    const DType dtype = FreshDType(builder, wish);
    value = dtype == DType::kBool ? builder.Emit("gt", {value->ref(), Arg::Int(0)})
                                  : WithDType(builder, value, dtype);
  }
  if (value != nullptr && !wish.AdmitsElements(*value)) value = WithinBounds(builder, value, wish);
  return value != nullptr && wish.Allows(value->dtype) ? value : nullptr;
}

Value* WithRank(Builder& builder, Value* value, int rank) {
  if (value == nullptr || value->rank() == rank) return value;
  if (rank == 0) return Total(builder, value);
  if (value->rank() > rank) {
    const int64_t first = builder.random().Between(0, rank - 1);
    return builder.Emit("flatten",
                        {value->ref(), Arg::Int(first), Arg::Int(first + value->rank() - rank)});
  }
  std::vector<Arg> subscript(rank - value->rank(), Arg::None());
  subscript.insert(subscript.begin() + builder.random().Index(2), Arg::Ellipsis());
  return builder.Emit("getitem", {value->ref(), Arg::List(std::move(subscript))});
}

Value* WithDType(Builder& builder, Value* value, DType dtype) {
  if (value == nullptr || value->dtype == dtype) return value;
  Value* converted = builder.Emit("to", {value->ref(), Arg::Type(dtype)});
  if (converted != nullptr) converted->owns_storage = true;
  return converted;
}

Value* Contiguous(Builder& builder, Value* value) {
  if (value == nullptr || value->contiguous) return value;
  return builder.Emit("contiguous", {value->ref()});
}

Value* Total(Builder& builder, Value* value) {
  if (value == nullptr || value->rank() == 0) return value;
  const bool averages = IsFloating(value->dtype) && !builder.profile().exact &&
                        Product(value->shape).min() > 0 && builder.random().Chance(0.5);
  return builder.Emit(averages ? "mean" : "sum", {value->ref()});
}

Value* Unaliased(Builder& builder, Value* value, const Values& others) {
  if (value == nullptr) return nullptr;
  const bool taken = std::find(others.begin(), others.end(), value) != others.end();
  if (value->owns_storage && value->depth == builder.depth() && !taken) return value;
  return builder.Emit("clone", {value->ref()});
}

Value* Conformed(Builder& builder, Value* value, const Value& model) {
  if (value != nullptr && (value->shape != model.shape || value->data_sized)) {
    if (!BroadcastsTo(value->shape, model.shape) || value->data_sized)
      value = Total(builder, value);
    if (value != nullptr && value->shape != model.shape) {
      value =
          builder.Emit(builder.random().Chance(0.7) ? "add" : "mul", {model.ref(), value->ref()});
    }
  }
  return WithDType(builder, value, model.dtype);
}

Values UnreadResults(Builder& builder) {
  Values values = builder.Visible([&](const Value& value) {
    return value.open && value.depth == builder.depth() && value.is_dense() &&
           value.dtype != DType::kComplex64;
  });
  std::reverse(values.begin(), values.end());
  return values;
}

}  // namespace lockstep::gen
