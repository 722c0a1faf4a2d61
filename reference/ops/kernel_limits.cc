#include "reference/ops/kernel_limits.h"

#include <bit>

namespace lockstep::reference {

absl::Status CheckOneFloatDType(const OpCall& call, DType dtype) {
  for (const Tensor* tensor : call.tensors()) {
    if (tensor->dtype != dtype && tensor->dtype >= DType::kFloat16) {
      return Invalid("it mixes ", DTypeName(dtype), " and ", DTypeName(tensor->dtype));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFirstOrderReverse(const OpCall& call) {
  const Machine& machine = call.machine();
  LevelSet tracked = 0;
  for (const Tensor* tensor : call.tensors()) tracked |= machine.Tracked(*tensor);
  if ((tracked & machine.mode.LevelsOf(Mode::LevelKind::kForward)) != 0) {
    return Invalid("it has no forward-mode derivative");
  }
  return std::popcount(tracked) > 1 ? Invalid("it has no second derivative") : absl::OkStatus();
}

DType StepDType(const OpCall& call, DType dtype) {
  return call.machine().mode.depth() > 1 ? dtype : OpMath(dtype);
}

absl::Status ChargeProduct(const OpCall& call, std::initializer_list<int64_t> counts) {
  return call.machine().Charge(ElementCount(Shape(counts)));
}

}  // namespace lockstep::reference
