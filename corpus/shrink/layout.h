#pragma once

#include <functional>
#include <string>

#include "program/observation.h"
#include "program/program.h"
#include "program/shape.h"

namespace lockstep::shrink {

// Calls `visit` with the storage position of each element of the view, in row-major order.
void ForEachPosition(const Binding& view, const std::function<void(int64_t)>& visit);

// The strides of a dense tensor whose dimensions lie in the order that `strides` gives them. A
// broadcast dimension stays one.
Shape DenseStrides(const Shape& sizes, const Shape& strides);

// A storage that holds the row-major `elements` at the positions of `view`.
Storage StorageFor(const Binding& view, const ObservedTensor& elements);

// Moves what `binding` shows to a new storage of its own, laid out by `strides`.
void Relocate(Call& call, Binding& binding, const Shape& strides);

bool SharesStorage(const Call& call, const Binding& binding);

// A name that no storage of the call has.
std::string FreshStorageName(const Call& call);

}  // namespace lockstep::shrink
