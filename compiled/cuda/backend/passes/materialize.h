#pragma once

#include <vector>

#include "compiled/cuda/backend/passes/schedule.h"

namespace lockstep::cuda::prim {

// CUDA allows 4 KB of arguments, and ours are at most 8 bytes each. The rest is kept for the
// sizes that the frame of a kernel needs.
inline constexpr int kMostKernelArguments = 480;

// The first half of fusion: which values go through memory. The others are computed where used.
struct Materialization {
  std::vector<bool> stored;
  // For each value, at most how many kernel arguments computing and storing it takes.
  std::vector<int> arguments;
};

Materialization Materialize(const Graph& graph);

// The kind of step that computes `node`. Only kElementwise nodes fuse into their users.
StepKind StepKindOf(const Graph& graph, const Node& node);

}  // namespace lockstep::cuda::prim
