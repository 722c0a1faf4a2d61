// Single ops, and the short patterns that compilers rewrite.

#include "generators/draw/op_draw.h"
#include "generators/inputs.h"
#include "generators/moves/moves.h"
#include "generators/operands.h"
#include "program/edit.h"

namespace lockstep::gen {
namespace {

// Applies an op with the trait to `value`, or to any value if that is null.
Value* Continue(Builder& builder, Value* value, Trait trait) {
  const std::optional<Values> results = DrawSomeOp(builder, trait, kWrites, {.primary = value});
  return results ? builder.random().Pick(*results) : nullptr;
}

bool WriteChain(Builder& builder, std::span<const Trait> links) {
  Value* value = nullptr;
  for (const Trait trait : links) {
    Value* next = Continue(builder, value, trait);
    if (next == nullptr) break;
    value = next;
  }
  return value != nullptr;
}

// A compiler that takes two tensors for one is caught only when one of them changes.
void MaybeWriteToOne(Builder& builder, const Values& lookalikes) {
  if (!builder.plan().has(Family::kMutation) || !builder.random().Chance(0.6)) return;
  Value* target = builder.random().Pick(lookalikes);
  if (target == nullptr || !target->is_plain() || !builder.IsWritable(*target)) return;
  builder.Try([&] { return WriteTo(builder, *target); });
}

Value* FirstOperandOf(Builder& builder, const Op& op) {
  if (op.args.empty()) return nullptr;
  const Arg& arg =
      op.args[0].is_list() && !op.args[0].items.empty() ? op.args[0].items[0] : op.args[0];
  return arg.is_ref() ? builder.Find(arg.text) : nullptr;
}

}  // namespace

bool WriteSingleOp(Builder& builder) { return DrawSomeOp(builder, 0, kWrites).has_value(); }

bool WriteFusableChain(Builder& builder) {
  std::vector<Trait> links(builder.random().Between(2, 3), kPointwise);
  if (builder.random().Chance(0.5)) links[1] = kReduces;
  if (builder.random().Chance(0.2)) links[0] = kViews;
  return WriteChain(builder, links);
}

bool WriteViewChain(Builder& builder) {
  return WriteChain(builder, std::vector<Trait>(builder.random().Between(2, 3), kViews));
}

bool WriteNearNoOp(Builder& builder) {
  const std::optional<Values> results =
      DrawSomeOp(builder, kHasNeutralForm, kWrites, {.neutral = true});
  if (!results) return false;
  MaybeWriteToOne(builder,
                  {results->front(), FirstOperandOf(builder, builder.ops_in_scope().back())});
  return true;
}

bool WriteRoundTrip(Builder& builder) {
  if (builder.random().Chance(0.4)) {
    Value* value = AnyTensor(builder, {});
    if (value == nullptr) return false;
    const DTypeMask others =
        (value->requires_grad ? kFloatingDTypes : kRealDTypes) & ~MaskOf(value->dtype);
    Value* there = WithDType(builder, value, FreshDType(builder, {.dtypes = others}));
    return WithDType(builder, there, value->dtype) != nullptr;
  }
  const std::optional<Values> there = DrawSomeOp(builder, kSelfInverse, kWrites);
  if (!there) return false;
  Op again = builder.ops_in_scope().back();
  Value* source = FirstOperandOf(builder, again);
  again.args[0] = there->front()->ref();
  const std::optional<Values> back = builder.Emit(std::move(again));
  if (back) MaybeWriteToOne(builder, {back->front(), source});
  return back.has_value();
}

bool WriteSharedSubexpression(Builder& builder) {
  if (builder.ops_in_scope().empty()) return false;
  const Op earlier = builder.random().Pick(builder.ops_in_scope());
  if (!earlier.regions.empty() || HasSideEffects(builder.program(), earlier)) return false;
  Value* first = builder.Find(earlier.results.front());
  if (!first->is_tensor() || first->reserved) return false;
  // The same op on the same operand with other arguments must not be taken for the first.
  Value* operand = builder.random().Chance(0.35) ? FirstOperandOf(builder, earlier) : nullptr;
  const DrawableOp& drawable = DrawableOpNamed(earlier.name);
  const std::optional<Values> second =
      operand != nullptr && builder.weights().ops[drawable.index] > 0
          ? DrawOp(builder, drawable, {.primary = operand})
          : builder.Emit(earlier);
  if (second) MaybeWriteToOne(builder, {first, second->front()});
  return second.has_value();
}

bool WriteScalarArithmetic(Builder& builder) {
  if (builder.plan().scalar_value == 0) return false;
  const Value* number = nullptr;
  for (int64_t steps = builder.random().Between(1, 2); steps > 0; --steps) {
    number = Continue(builder, nullptr, kPythonArithmetic);
    if (number == nullptr) return false;
  }
  // A number that has not been read is the first choice wherever an op takes one.
  for (int attempt = 0; attempt < 6; ++attempt) {
    if (builder.Try([&] { return Continue(builder, nullptr, kPointwise) && !number->open; })) break;
  }
  return true;
}

}  // namespace lockstep::gen
