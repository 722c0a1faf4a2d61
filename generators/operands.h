#pragma once

#include <optional>

#include "generators/builder.h"
#include "generators/wish.h"

// Finds or makes the values that ops and regions need. Whatever returns a value gives null on
// failure, and takes null as a failure to pass on.
namespace lockstep::gen {

// A literal if it is the same in all calls; else a size, arithmetic on one, or an int input.
std::optional<Arg> IntArg(Builder& builder, const Extent& number);
std::optional<Arg> IntsArg(Builder& builder, const Extents& numbers);

// `dim`, or as often the same dimension counted from the end.
int64_t EitherSign(Random& random, int64_t dim, int64_t rank);

// A shape that broadcasts to `shape`, and most often is `shape`.
Extents SameOrSmaller(Random& random, Extents shape);

// A visible value, or else a new one.
Value* AnyTensor(Builder& builder, const Wish& wish);
Value* TensorOfShape(Builder& builder, const Wish& wish, const Extents& shape);

// Adds ops that bring the dtype and the elements of `value` within the wish.
Value* Adapt(Builder& builder, Value* value, const Wish& wish);
Value* WithRank(Builder& builder, Value* value, int rank);
Value* WithDType(Builder& builder, Value* value, DType dtype);
Value* Contiguous(Builder& builder, Value* value);

// A 0-d float or integer that depends on all of `value`.
Value* Total(Builder& builder, Value* value);

// `value`, or a copy if it is not a new tensor of the innermost region or is among `others`.
Value* Unaliased(Builder& builder, Value* value, const Values& others);

// A value with the shape and the dtype of `model` that depends on `value`.
Value* Conformed(Builder& builder, Value* value, const Value& model);

// The dense values of the innermost region that nothing has read, the newest first.
Values UnreadResults(Builder& builder);

}  // namespace lockstep::gen
