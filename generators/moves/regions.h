#pragma once

#include <optional>

#include "generators/builder.h"
#include "generators/wish.h"

// What the moves that write regions have in common.
namespace lockstep::gen {

// Writes one to `most_ops` ops, and gives one to `most_results` values that should leave the
// region; none if it failed.
Values GrowBody(Builder& builder, int most_ops, size_t most_results, const Wish& wish = {});

// Up to `most` visible values in separate storages, at least one. Empty if it failed.
Values PickOperands(Builder& builder, const Wish& wish, int most);

// Nothing, if the list is empty or has a null.
std::optional<Values> IfComplete(Values values);

inline constexpr Wish kAnyFloat = {.dtypes = kFloatingDTypes};

}  // namespace lockstep::gen
