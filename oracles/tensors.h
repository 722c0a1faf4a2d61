#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/comparison.h"
#include "program/observation.h"

namespace lockstep {

struct TensorMismatch {
  DivergenceKind kind;  // kShape, kDType or kValue.
  std::string message;  // Continues a sentence that names the tensor.
  std::optional<ElementDifference> elements;
};

// Compares shape, dtype and then every element, adding the elements to `counts`.
std::optional<TensorMismatch> CompareTensors(const ObservedTensor& expected,
                                             const ObservedTensor& actual, ElementCounts& counts);

// The root mean square of the finite elements that have a bound.
double ScaleOf(const ObservedTensor& tensor);

std::string ListText(const std::vector<int64_t>& values);

}  // namespace lockstep
