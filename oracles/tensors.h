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

double ValueAt(const ObservedTensor& tensor, size_t i);
double RadiusAt(const ObservedTensor& tensor, size_t i);

// How far the actual element is from the expected one: infinite if only one is NaN.
double ErrorAt(const ObservedTensor& expected, const ObservedTensor& actual, size_t i);

// Whether the two can be compared element by element.
bool HaveSameForm(const ObservedTensor& a, const ObservedTensor& b);

// Widens each radius to so many times the element's distance from `other`'s.
void AllowDeviations(const ObservedTensor& other, double times, ObservedTensor& expected);

// Every tensor of a call: the outputs, the gradients (null if absent), then the storages.
template <typename Call>
auto TensorsOf(Call& call) {
  std::vector<decltype(call.storages.data())> tensors;
  for (auto& output : call.outputs) tensors.push_back(&output.tensor);
  for (auto& gradient : call.gradients) tensors.push_back(gradient ? &*gradient : nullptr);
  for (auto& storage : call.storages) tensors.push_back(&storage);
  return tensors;
}

// The root mean square of the finite elements that have a bound.
double ScaleOf(const ObservedTensor& tensor);

std::string ListText(const std::vector<int64_t>& values);

}  // namespace lockstep
