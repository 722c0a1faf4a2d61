#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "compiled/cuda/backend/backend.h"
#include "compiled/cuda/backend/graph/builder.h"
#include "compiled/cuda/device/device.h"

namespace lockstep::cuda::prim {

// A graph with its arguments.
struct Case {
  Graph graph;
  std::vector<HostTensor> arguments;
};

class CaseBuilder : public Builder {
 public:
  // A parameter, so that no pass can see the values.
  ValueId Input(HostTensor tensor);
  ValueId Input(DType dtype, Shape shape, const std::vector<double>& values);
  // Holds 0, 1, 2...
  ValueId Counting(DType dtype, Shape shape);

  // Fails the test if a node is malformed.
  Case Done(std::vector<ValueId> outputs) const;

 private:
  std::vector<HostTensor> arguments_;
};

// Uses every op, in ways whose results do not depend on the order of a sum or on a math library.
Case RandomCase(uint64_t seed);

absl::StatusOr<std::vector<HostTensor>> RunCase(Backend& backend, const Case& test);
std::vector<HostTensor> EvaluateCase(const Case& test);

// Empty if the types and all bits are the same, bar those of NaNs; else the first difference.
std::string Difference(const std::vector<HostTensor>& expected,
                       const absl::StatusOr<std::vector<HostTensor>>& actual);

// The whole pipeline on the simulator. Aborts if there is no NVRTC.
struct SimBackend {
  explicit SimBackend(PlantedFault fault = {});

  std::unique_ptr<Device> device;
  std::unique_ptr<Backend> backend;
};

}  // namespace lockstep::cuda::prim
