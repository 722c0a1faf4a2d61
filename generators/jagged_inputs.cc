#include "generators/jagged_inputs.h"

#include "generators/inputs.h"
#include "generators/operands.h"

namespace lockstep::gen {
namespace {

using PerCallInts = std::vector<std::vector<int64_t>>;

constexpr double kHoleChance = 0.12;

Extent DrawRowCount(Builder& builder) {
  Random& random = builder.random();
  return Extent::PerCall(random.Chance(0.25) ? builder.calls() : 1,
                         [&](int) { return random.Chance(0.1) ? 1 : random.Between(2, 4); });
}

// Cuts [0, total] into rows; some are empty only if the total is small or by chance.
PerCallInts DrawOffsets(Builder& builder, const Extent& total) {
  Random& random = builder.random();
  const Extent rows = DrawRowCount(builder);
  const bool empty_rows = random.Chance(0.35);
  PerCallInts per_call;
  for (int call = 0; call < builder.calls(); ++call) {
    const int64_t least = !empty_rows && total[call] >= rows[call] ? 1 : 0;
    const int64_t spare = total[call] - least * rows[call];
    std::vector<int64_t>& offsets = per_call.emplace_back(std::vector<int64_t>{0, spare});
    for (int64_t row = 1; row < rows[call]; ++row) offsets.push_back(random.Between(0, spare));
    std::sort(offsets.begin(), offsets.end());
    for (int64_t row = 0; row <= rows[call]; ++row) offsets[row] += least * row;
  }
  return per_call;
}

PerCallInts DrawLengths(Random& random, const PerCallInts& offsets) {
  PerCallInts per_call;
  for (const std::vector<int64_t>& cuts : offsets) {
    std::vector<int64_t>& lengths = per_call.emplace_back();
    for (size_t row = 0; row + 1 < cuts.size(); ++row) {
      const int64_t room = cuts[row + 1] - cuts[row];
      lengths.push_back(room - random.Between(0, std::min<int64_t>(room, 1)));
    }
  }
  return per_call;
}

Value* ReservedVector(Builder& builder, const PerCallInts& per_call) {
  Value* vector = NewLiteralTensor(builder, DType::kInt64, per_call, /*scalar=*/false);
  if (vector != nullptr) vector->reserved = true;
  return vector;
}

// `set_rows` names the offsets and lengths in each call's binding, and adds any new storages.
Value* AddJaggedInput(Builder& builder, const Wish& wish, const Extent& total, const Extents& rest,
                      absl::FunctionRef<void(const std::string&, int, CallInput&)> set_rows) {
  Extents shape = rest;
  shape.insert(shape.begin(), total);
  if (Product(shape).max() > builder.plan().max_elements) return nullptr;
  const Input input{.name = builder.FreshName("x"), .kind = Input::Kind::kJagged};
  const DType dtype = FreshDType(builder, wish);
  const bool requires_grad = DrawRequiresGrad(builder, wish, dtype);
  std::vector<CallInput> per_call;
  for (int call = 0; call < builder.calls(); ++call) {
    CallInput& added = per_call.emplace_back(DrawCallInput(
        builder, wish, dtype, SizesInCall(shape, call), input.name, call, kContiguous));
    added.binding.requires_grad = requires_grad;
    set_rows(input.name, call, added);
  }
  return builder.AddInput(input, per_call);
}

Value* InputWithRowsOf(Builder& builder, const Wish& wish, const Value& model, const Extents& rest,
                       bool same_offsets) {
  const Program& program = builder.program();
  size_t index = 0;
  while (program.inputs[index].name != model.name) ++index;
  const auto set_rows = [&](const std::string& name, int call, CallInput& added) {
    const Call& so_far = program.calls[call];
    added.binding.offsets = so_far.bindings[index].offsets;
    added.binding.lengths = so_far.bindings[index].lengths;
    if (same_offsets) return;
    added.new_storages.push_back(so_far.storages[so_far.StorageIndex(added.binding.offsets)]);
    added.new_storages.back().name = added.binding.offsets = name + "_offsets";
  };
  return AddJaggedInput(builder, wish, model.total_length, rest, set_rows);
}

}  // namespace

Value* NewJaggedInput(Builder& builder, const Wish& wish, const Extents& rest) {
  Random& random = builder.random();
  const Extent total = Extent::PerCall(builder.calls(), [&](int) { return random.Between(3, 9); });
  const PerCallInts offsets = DrawOffsets(builder, total);
  const PerCallInts lengths =
      random.Chance(kHoleChance) ? DrawLengths(random, offsets) : PerCallInts();
  const auto set_rows = [&](const std::string& name, int call, CallInput& added) {
    added.binding.offsets = name + "_offsets";
    added.new_storages.push_back(
        LiteralStorage(added.binding.offsets, DType::kInt64, offsets[call]));
    if (lengths.empty()) return;
    added.binding.lengths = name + "_lengths";
    added.new_storages.push_back(
        LiteralStorage(added.binding.lengths, DType::kInt64, lengths[call]));
  };
  return AddJaggedInput(builder, wish, total, rest, set_rows);
}

Value* JaggedFromValues(Builder& builder, const Value& values) {
  const PerCallInts cuts = DrawOffsets(builder, values.shape[0]);
  const Value* offsets = ReservedVector(builder, cuts);
  if (offsets == nullptr) return nullptr;
  std::vector<Arg> args = {values.ref(), offsets->ref()};
  if (builder.random().Chance(kHoleChance)) {
    const Value* lengths = ReservedVector(builder, DrawLengths(builder.random(), cuts));
    if (lengths == nullptr) return nullptr;
    args.push_back(lengths->ref());
  }
  return builder.Emit("nested_tensor_from_jagged", std::move(args));
}

Value* JaggedFromPadded(Builder& builder, const Value& padded) {
  PerCallInts cuts(builder.calls(), {0});
  for (int call = 0; call < builder.calls(); ++call) {
    for (int64_t row = 0; row < padded.shape[0][call]; ++row) {
      cuts[call].push_back(cuts[call].back() + builder.random().Between(0, padded.shape[1][call]));
    }
  }
  const Value* offsets = ReservedVector(builder, cuts);
  const std::optional<Arg> total = IntArg(
      builder, Extent::PerCall(builder.calls(), [&](int call) { return cuts[call].back(); }));
  if (offsets == nullptr || !total) return nullptr;
  return builder.Emit("nested_from_padded", {padded.ref(), offsets->ref(), *total});
}

Value* NewJaggedLike(Builder& builder, const Wish& wish, const Extents& shape, bool same_offsets) {
  const Values models = builder.Visible(
      [&](const Value& value) { return value.is_jagged() && value.shape[1] == shape[1]; });
  if (models.empty()) return nullptr;
  const Value& model = *models.front();
  Extents rest(shape.begin() + 2, shape.end());
  if (model.is_input && (model.has_holes || builder.random().Chance(0.75))) {
    return InputWithRowsOf(builder, wish, model, rest, same_offsets);
  }
  Value* offsets = builder.Emit("offsets", {model.ref()});
  if (offsets != nullptr && !same_offsets) {
    offsets->reserved = true;
    offsets = builder.Emit("clone", {offsets->ref()});
  }
  if (offsets == nullptr) return nullptr;
  offsets->reserved = true;
  rest.insert(rest.begin(), model.total_length);
  const Value* values = NewTensor(builder, wish, rest);
  if (values == nullptr) return nullptr;
  return builder.Emit("nested_tensor_from_jagged", {values->ref(), offsets->ref()});
}

}  // namespace lockstep::gen
