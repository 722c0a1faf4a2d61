#pragma once

#include <vector>

#include "generators/builder.h"
#include "generators/wish.h"

// New inputs: their sizes, layouts and data in every call. All give null on failure.
namespace lockstep::gen {

// A size of at most `limit` for a new dimension.
Extent FreshSize(Builder& builder, int64_t limit, bool nonempty = false);
Extents FreshShape(Builder& builder, const Wish& wish);

// The plan's dtype if the wish allows it, or now and then another.
DType FreshDType(Builder& builder, const Wish& wish);

// An input, or a constant where no input can be seen. A ragged dimension in `shape` must be that of
// a visible jagged value, whose offsets the new one shares.
Value* NewTensor(Builder& builder, const Wish& wish, const Extents& shape);

// A parameter with the same elements in every call, where the shape and the scope allow one.
Value* NewWeight(Builder& builder, const Wish& wish, const Extents& shape);

// An input that shares the storage of `other` in some or all calls.
Value* NewOverlappingTensor(Builder& builder, const Wish& wish, const Extents& shape,
                            const Value& other);

// A contiguous input with these elements in each call: a vector, or 0-d if `scalar`.
Value* NewLiteralTensor(Builder& builder, DType dtype,
                        const std::vector<std::vector<int64_t>>& per_call, bool scalar);

// An int, float, bool or None input with one literal for each call.
Value* NewScalar(Builder& builder, const std::vector<Arg>& per_call);

// A storage and a view of it for one call of a new input.
CallInput DrawCallInput(Builder& builder, const Wish& wish, DType dtype, const Shape& sizes,
                        const std::string& storage_name, int call, uint64_t layout_seed);
Storage LiteralStorage(std::string name, DType dtype, std::vector<int64_t> elements);
bool DrawRequiresGrad(Builder& builder, const Wish& wish, DType dtype);

// Stands for a contiguous layout where DrawCallInput takes a seed.
inline constexpr uint64_t kContiguous = 0;

}  // namespace lockstep::gen
