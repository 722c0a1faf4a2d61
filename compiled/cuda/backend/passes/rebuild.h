#pragma once

#include <functional>

#include "compiled/cuda/backend/graph/builder.h"

namespace lockstep::cuda::prim {

// Copies the nodes that the outputs need into `builder`, which must be empty. `translate` gets each
// one but the parameters, with its operands already translated, and returns what replaces it.
absl::StatusOr<Graph> Rebuild(const Graph& graph, Builder& builder,
                              const std::function<ValueId(Node)>& translate);

Graph RemoveDeadNodes(Graph graph);

}  // namespace lockstep::cuda::prim
