#include "reference/observe.h"

#include <algorithm>

namespace lockstep::reference {
namespace {

int StorageNumber(const Values& outputs, size_t index, int input_storage_count) {
  const Tensor& tensor = outputs[index].tensor;
  if (tensor.layout.count() == 0) return ObservedOutput::kUnknownStorage;
  if (tensor.buffer->input_storage >= 0) return tensor.buffer->input_storage;
  if (tensor.memory().is_input || tensor.memory().may_alias_anything) {
    return ObservedOutput::kUnknownStorage;
  }
  size_t first_sharer = index;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& other = outputs[i].tensor;
    if (other.buffer == nullptr || &other.memory() != &tensor.memory()) continue;
    if (other.buffer != tensor.buffer) return ObservedOutput::kUnknownStorage;
    first_sharer = std::min(first_sharer, i);
  }
  return input_storage_count + static_cast<int>(first_sharer);
}

}  // namespace

ObservedTensor Observe(const Machine& machine, const Array& array) {
  ObservedTensor observed{.dtype = array.dtype, .sizes = array.sizes};
  IsFloating(array.dtype) ? observed.reals.reserve(array.count())
                          : observed.ints.reserve(array.count());
  for (int64_t i = 0; i < array.count(); ++i) {
    const Element& element = array.elements[i];
    if (IsFloating(array.dtype)) {
      observed.reals.push_back(element.value);
    } else {
      observed.ints.push_back(element.integer);
    }
    if (element.tie != 0) {
      observed.alternatives[i] = machine.TieCandidates(element);
    } else if (!element.exact()) {
      observed.radii.resize(array.count());
      observed.radii[i] = element.radius;
    }
  }
  return observed;
}

ObservedTensor Observe(const Machine& machine, const Tensor& tensor) {
  const Tensor real = tensor.dtype == DType::kComplex64 ? ViewAsReal(tensor) : tensor;
  ObservedTensor observed = Observe(machine, Array{real.dtype, tensor.sizes(), Load(real)});
  observed.dtype = tensor.dtype;
  return observed;
}

std::vector<ObservedOutput> ObserveOutputs(const Machine& machine, const Values& outputs,
                                           int input_storage_count) {
  std::vector<ObservedOutput> observed(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& value = outputs[i];
    ObservedOutput& output = observed[i];
    if (value.is_none()) {
      output.kind = ObservedOutput::Kind::kNone;
    } else if (value.is_number()) {
      output.kind = ObservedOutput::Kind::kScalar;
      output.tensor = Observe(machine, Array{value.number.dtype, {}, {value.number}});
    } else if (value.is_jagged()) {
      output.kind = ObservedOutput::Kind::kJagged;
      output.tensor = Observe(machine, value.tensor);
      output.row_lengths = value.rows->lengths;
    } else {
      output.tensor = Observe(machine, value.tensor);
      output.storage = StorageNumber(outputs, i, input_storage_count);
      if (value.tensor.trust != LayoutTrust::kUnknown && value.tensor.layout.count() > 0) {
        output.tensor.strides = value.tensor.layout.strides;
      }
    }
  }
  return observed;
}

}  // namespace lockstep::reference
