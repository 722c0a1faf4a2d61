#include "compiled/cuda/backend/passes/rebuild.h"

#include <utility>

namespace lockstep::cuda::prim {
namespace {

std::vector<bool> LiveNodes(const Graph& graph) {
  std::vector<bool> live(graph.size());
  for (ValueId output : graph.outputs) live[output] = true;
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    for (ValueId operand : graph.node(id).operands) live[operand] = true;
  }
  return live;
}

void Renumber(std::vector<ValueId>& values, const std::vector<ValueId>& new_ids) {
  for (ValueId& value : values) value = new_ids[value];
}

}  // namespace

absl::StatusOr<Graph> Rebuild(const Graph& graph, Builder& builder,
                              const std::function<ValueId(Node)>& translate) {
  for (const TensorType& type : graph.parameters) builder.Parameter(type);
  const std::vector<bool> live = LiveNodes(graph);
  std::vector<ValueId> new_ids(graph.size(), -1);
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    Node node = graph.node(id);
    Renumber(node.operands, new_ids);
    new_ids[id] = node.op == Op::kParameter ? node.index : translate(std::move(node));
  }
  std::vector<ValueId> outputs = graph.outputs;
  Renumber(outputs, new_ids);
  ASSIGN_OR_RETURN(Graph rebuilt, builder.Finish(std::move(outputs)));
  return RemoveDeadNodes(std::move(rebuilt));
}

Graph RemoveDeadNodes(Graph graph) {
  const std::vector<bool> live = LiveNodes(graph);
  std::vector<ValueId> new_ids(graph.size(), -1);
  std::vector<Node> kept;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    new_ids[id] = static_cast<ValueId>(kept.size());
    kept.push_back(std::move(graph.nodes[id]));
    Renumber(kept.back().operands, new_ids);
  }
  graph.nodes = std::move(kept);
  Renumber(graph.outputs, new_ids);
  return graph;
}

}  // namespace lockstep::cuda::prim
