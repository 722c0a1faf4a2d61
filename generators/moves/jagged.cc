// Jagged values: one is found or made, goes through a few ops, and often comes back dense.

#include "generators/draw/op_draw.h"
#include "generators/inputs.h"
#include "generators/jagged_inputs.h"
#include "generators/moves/moves.h"

namespace lockstep::gen {
namespace {

Value* MakeJagged(Builder& builder) {
  Random& random = builder.random();
  Value* dense = builder.Pick([](const Value& value) {
    return value.is_plain() && value.rank() >= 1 && value.rank() <= 3 &&
           Product(value.shape).min() > 0 && value.shape[0].max() <= 40;
  });
  if (dense != nullptr && (builder.depth() > 0 || random.Chance(0.6))) {
    const bool from_padded =
        dense->rank() >= 2 && dense->shape[0].max() <= 5 && random.Chance(0.25);
    return from_padded ? JaggedFromPadded(builder, *dense) : JaggedFromValues(builder, *dense);
  }
  Extents rest;
  const size_t rank = random.Chance(0.8) ? 1 : 2 * random.Index(2);
  while (rest.size() < rank) rest.push_back(FreshSize(builder, rest.empty() ? 17 : 3, true));
  if (random.Chance(0.85)) return NewJaggedInput(builder, {}, rest);

  // Rows of indices, to be looked up in a table.
  const Wish indices{.dtypes = MaskOf(DType::kInt64), .index_bound = Extent(2)};
  const std::optional<Values> rows = NewJaggedInput(builder, indices, {})
                                         ? DrawOp(builder, DrawableOpNamed("embedding"))
                                         : std::nullopt;
  return rows && rows->front()->is_jagged() ? rows->front() : nullptr;
}

}  // namespace

bool WriteJagged(Builder& builder) {
  Random& random = builder.random();
  Value* value = builder.Pick([](const Value& candidate) { return candidate.is_jagged(); });
  if (value == nullptr || random.Chance(0.2)) value = MakeJagged(builder);
  if (value == nullptr) return false;
  builder.NoteFamily(Family::kNested);
  for (int64_t steps = random.Between(1, 3); steps > 0 && value->is_jagged(); --steps) {
    // Most ops that take jagged values are pointwise, and the others have more to get wrong.
    const uint32_t without = kWrites | (random.Chance(0.55) ? kPointwise : 0);
    const std::optional<Values> results = DrawSomeOp(builder, 0, without, {.primary = value});
    if (!results) return false;
    value = results->front();
  }
  return true;
}

}  // namespace lockstep::gen
