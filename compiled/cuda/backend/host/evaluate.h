#pragma once

#include <map>
#include <vector>

#include "compiled/cuda/backend/graph/graph.h"

namespace lockstep::cuda::prim {

// The value of a well-formed node other than a parameter. This defines what each op means.
HostTensor EvaluateNode(const Graph& graph, const Node& node,
                        const std::vector<const HostTensor*>& operands);

// Adds the values of `nodes`, in order, to `values`, which has all else that they read.
void EvaluateNodes(const Graph& graph, const std::vector<ValueId>& nodes,
                   std::map<ValueId, HostTensor>& values);

// The outputs of a well-formed graph, given arguments of its parameters' types.
std::vector<HostTensor> Evaluate(const Graph& graph,
                                 const std::vector<const HostTensor*>& arguments);

}  // namespace lockstep::cuda::prim
