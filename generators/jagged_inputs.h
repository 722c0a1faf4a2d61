#pragma once

#include "generators/builder.h"
#include "generators/wish.h"

// New jagged values, as inputs or built in the body. All give null on failure.
namespace lockstep::gen {

// An input with rows of its own; `rest` is the shape after the ragged dimension.
Value* NewJaggedInput(Builder& builder, const Wish& wish, const Extents& rest);

// Cuts the first dimension of a dense tensor into rows.
Value* JaggedFromValues(Builder& builder, const Value& values);

// Keeps the start of each row of a dense tensor of rank 2 or more.
Value* JaggedFromPadded(Builder& builder, const Value& padded);

// A value with the rows of the visible one whose ragged dimension is in `shape`. Without
// `same_offsets`, its offsets are equal but another object.
Value* NewJaggedLike(Builder& builder, const Wish& wish, const Extents& shape, bool same_offsets);

}  // namespace lockstep::gen
