#pragma once

#include <string>
#include <vector>

#include "program/observation.h"
#include "program/python/context.h"

namespace lockstep::python {

// The elements of a tensor as Python literals.
std::vector<std::string> ElementLiterals(const ObservedTensor& tensor);

// An expression for a new contiguous tensor of these sizes with all the storage's elements.
std::string TensorLiteral(Context& context, const Storage& storage,
                          const std::vector<int64_t>& sizes);

// ", dtype=...", unless it is the default.
std::string DTypeArgument(DType dtype, DType inferred = DType::kFloat32);

}  // namespace lockstep::python
