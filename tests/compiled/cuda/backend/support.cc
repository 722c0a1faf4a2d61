#include "tests/compiled/cuda/backend/support.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <utility>

#include "compiled/cuda/backend/host/evaluate.h"

namespace lockstep::cuda::prim {

ValueId CaseBuilder::Input(HostTensor tensor) {
  arguments_.push_back(std::move(tensor));
  return Parameter(arguments_.back().type);
}

ValueId CaseBuilder::Input(DType dtype, Shape shape, const std::vector<double>& values) {
  return Input(HostTensor::FromDoubles({dtype, std::move(shape)}, values));
}

ValueId CaseBuilder::Counting(DType dtype, Shape shape) {
  std::vector<double> values(ElementCount(shape));
  std::iota(values.begin(), values.end(), 0);
  return Input(dtype, std::move(shape), values);
}

Case CaseBuilder::Done(std::vector<ValueId> outputs) const {
  EXPECT_EQ(status(), absl::OkStatus());
  return {Finish(std::move(outputs)).value_or(Graph{}), arguments_};
}

absl::StatusOr<std::vector<HostTensor>> RunCase(Backend& backend, const Case& test) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable, backend.Compile(test.graph));
  std::vector<Tensor> arguments;
  for (const HostTensor& argument : test.arguments) {
    ASSIGN_OR_RETURN(arguments.emplace_back(), backend.Upload(argument));
  }
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, executable->Run(arguments));
  std::vector<HostTensor> outputs;
  for (const Tensor& result : results) {
    ASSIGN_OR_RETURN(outputs.emplace_back(), backend.Download(result));
  }
  return outputs;
}

std::vector<HostTensor> EvaluateCase(const Case& test) {
  std::vector<const HostTensor*> arguments;
  for (const HostTensor& argument : test.arguments) arguments.push_back(&argument);
  return Evaluate(test.graph, arguments);
}

std::string Difference(const std::vector<HostTensor>& expected,
                       const absl::StatusOr<std::vector<HostTensor>>& actual) {
  if (!actual.ok()) return actual.status().ToString();
  if (actual->size() != expected.size()) return "the number of outputs differs";
  for (size_t k = 0; k < expected.size(); ++k) {
    const HostTensor& want = expected[k];
    const HostTensor& got = (*actual)[k];
    if (got.type != want.type) return absl::StrCat("output ", k, " is a ", ToString(got.type));
    for (int64_t i = 0, count = want.type.elements(); i < count; ++i) {
      if (want.Get(i) == got.Get(i)) continue;
      const double x = BitsToDouble(want.type.dtype, want.Get(i));
      const double y = BitsToDouble(want.type.dtype, got.Get(i));
      if (std::isnan(x) && std::isnan(y)) continue;
      return absl::StrCat("output ", k, " element ", i, " is ", y, ", not ", x);
    }
  }
  return "";
}

SimBackend::SimBackend(PlantedFault fault)
    : device(OpenDevice("sim").value()),
      backend(MakeDeviceBackend(*device, std::move(fault)).value()) {}

}  // namespace lockstep::cuda::prim
