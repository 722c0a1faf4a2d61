#include "generators/moves/regions.h"

#include "generators/moves/moves.h"
#include "generators/operands.h"

namespace lockstep::gen {

Values GrowBody(Builder& builder, int most_ops, size_t most_results, const Wish& wish) {
  const size_t ops_before = builder.ops_in_scope().size();
  Grow(builder, static_cast<int>(builder.random().Between(1, most_ops)));
  const std::vector<Op>& ops = builder.ops_in_scope();
  if (ops.size() == ops_before) return {};
  Values results = UnreadResults(builder);
  std::erase_if(results, [](const Value* value) { return value->data_sized; });
  std::stable_partition(results.begin(), results.end(),
                        [&](const Value* value) { return wish.Admits(*value); });
  // A param that nothing has read comes last, and is seldom worth returning.
  while (results.size() > 1 && (results.size() > most_results || !wish.Admits(*results.back()) ||
                                builder.random().Chance(0.3))) {
    results.pop_back();
  }
  if (results.size() == 1) results[0] = Adapt(builder, results[0], wish);
  std::erase(results, nullptr);
  return results;
}

Values PickOperands(Builder& builder, const Wish& wish, int most) {
  Values operands = {AnyTensor(builder, wish)};
  if (operands[0] == nullptr) return {};
  while (operands.size() < most && builder.random().Chance(0.4)) {
    Value* next = builder.Pick([&](const Value& value) {
      return value.is_plain() && wish.Admits(value) &&
             std::none_of(operands.begin(), operands.end(),
                          [&](const Value* taken) { return value.SharesStorageWith(*taken); });
    });
    if (next == nullptr) break;
    operands.push_back(next);
  }
  return operands;
}

std::optional<Values> IfComplete(Values values) {
  if (values.empty() || std::find(values.begin(), values.end(), nullptr) != values.end()) {
    return std::nullopt;
  }
  return values;
}

}  // namespace lockstep::gen
