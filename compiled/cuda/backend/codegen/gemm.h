#pragma once

#include <string>

#include "compiled/cuda/backend/passes/schedule.h"
#include "compiled/cuda/device/device.h"

namespace lockstep::cuda::prim {

// A cuBLAS call whose pointers are byte offsets into the memory of three values.
struct GemmCall {
  GemmArgs args;
  ValueId a = -1;
  ValueId b = -1;
  ValueId c = -1;
};

GemmCall EmitGemm(const Graph& graph, const Step& step);

std::string ToString(const GemmCall& call);

}  // namespace lockstep::cuda::prim
