// Writes to tensors, and the reads around them.

#include "generators/draw/op_draw.h"
#include "generators/inputs.h"
#include "generators/moves/moves.h"
#include "generators/operands.h"

namespace lockstep::gen {
namespace {

constexpr int kAttempts = 4;

Value* PickTarget(Builder& builder, int min_rank) {
  const Wish wish{.min_rank = min_rank, .to_be_written = true};
  const auto suits = [&](const Value& value) { return value.is_plain() && wish.AdmitsForm(value); };
  const bool may_add_input = builder.depth() == 0 || builder.IsInside("no_grad");
  if (!may_add_input || builder.random().Chance(0.75)) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      Value* value = builder.Pick(suits);
      if (value != nullptr && builder.IsWritable(*value)) return value;
    }
  }
  const Value* model = builder.Pick(suits);
  if (model != nullptr && (!may_add_input || builder.random().Chance(0.25))) {
    return builder.Emit("clone", {model->ref()});
  }
  const bool like_model = model != nullptr && builder.random().Chance(0.6);
  return NewTensor(builder, wish, like_model ? model->shape : FreshShape(builder, wish));
}

bool WriteDirectly(Builder& builder, Value* target) {
  return target != nullptr &&
         DrawSomeOp(builder, kWrites, 0, {.primary = target, .exact_operand = true}).has_value();
}

Value* WritableView(Builder& builder, Value* base, int64_t links) {
  for (int attempt = 0; base != nullptr && links > 0 && attempt < kAttempts + links; ++attempt) {
    builder.Try([&] {
      const std::optional<Values> views =
          DrawSomeOp(builder, kViews, 0, {.primary = base, .exact_operand = true});
      Value* view = views ? builder.random().Pick(*views) : nullptr;
      if (view == nullptr || view->storage != base->storage || !view->writable) return false;
      base = view;
      --links;
      return true;
    });
  }
  return base;
}

bool Read(Builder& builder, Value* value) {
  const uint32_t trait = builder.random().Chance(0.5) ? kPointwise : 0;
  return DrawSomeOp(builder, trait, kWrites, {.primary = value}).has_value();
}

}  // namespace

bool WriteTo(Builder& builder, Value& target) {
  return WriteDirectly(builder, WritableView(builder, &target, builder.random().Chance(0.35)));
}

bool WriteInPlace(Builder& builder) {
  // Choosing the op first gives those that suit few tensors their turn.
  if (builder.random().Chance(0.25)) return DrawSomeOp(builder, kWrites, 0).has_value();
  Value* target = PickTarget(builder, 0);
  if (!WriteDirectly(builder, target)) return false;
  // Two writes in a row are where one gets lost or reordered.
  if (builder.random().Chance(0.25)) builder.Try([&] { return WriteTo(builder, *target); });
  return true;
}

bool WriteThroughViews(Builder& builder) {
  Value* base = PickTarget(builder, 1);
  const int64_t links = builder.random().Chance(0.5) ? 1 : builder.random().Between(2, 3);
  return WriteDirectly(builder, WritableView(builder, base, links));
}

bool WriteBetweenReads(Builder& builder) {
  Value* target = PickTarget(builder, 0);
  if (target == nullptr) return false;
  // A read that backward needs again would forbid the write.
  bool read = false;
  for (int attempt = 0; attempt < kAttempts && !read; ++attempt) {
    read = builder.Try([&] { return Read(builder, target) && builder.IsWritable(*target); });
  }
  if (!read) return false;
  const Op first_read = builder.ops_in_scope().back();
  if (!WriteTo(builder, *target)) return false;
  return (builder.random().Chance(0.4) && builder.Emit(first_read)) || Read(builder, target);
}

bool WriteToOverlappingInput(Builder& builder) {
  if (builder.depth() > 0) return false;
  const Wish wish{.no_gradient = true, .to_be_written = true};
  Value* first = builder.Pick([](const Value& value) { return value.shareable && value.writable; });
  if (first == nullptr) first = NewTensor(builder, wish, FreshShape(builder, {.min_rank = 1}));
  if (first == nullptr) return false;
  Extents shape = SameOrSmaller(builder.random(), first->shape);
  if (builder.random().Chance(0.25)) builder.random().Shuffle(shape);
  Value* second = NewOverlappingTensor(builder, wish, shape, *first);
  if (second == nullptr) return false;
  if (builder.random().Chance(0.5)) std::swap(first, second);
  return WriteTo(builder, *first) &&
         (builder.random().Chance(0.25) ? WriteTo(builder, *second) : Read(builder, second));
}

}  // namespace lockstep::gen
