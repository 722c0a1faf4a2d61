#pragma once

#include <vector>

#include "program/observation.h"
#include "reference/machine.h"
#include "reference/tensor/value.h"

namespace lockstep::reference {

// These two leave the strides unknown.
ObservedTensor Observe(const Machine& machine, const Array& array);
ObservedTensor Observe(const Machine& machine, const Tensor& tensor);

// With the strides and storages that are certain.
std::vector<ObservedOutput> ObserveOutputs(const Machine& machine, const Values& outputs,
                                           int input_storage_count);

}  // namespace lockstep::reference
