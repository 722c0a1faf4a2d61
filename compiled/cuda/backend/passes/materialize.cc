#include "compiled/cuda/backend/passes/materialize.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiled/cuda/backend/passes/simplify.h"

namespace lockstep::cuda::prim {
namespace {

// One thread loops over a row this short; a longer one gets a block.
constexpr int64_t kLongestThreadRow = 16;

// In simple operations: what may be computed again rather than stored, and what stands for "dear".
constexpr int kMostRepeatedCost = 6;
constexpr int kDearCost = 8;
constexpr size_t kMostContexts = 8;

void StoreOwner(const Graph& graph, ValueId id, std::vector<bool>& stored) {
  stored[MemoryOwner(graph, id)] = true;
}

std::vector<bool> RequiredStores(const Graph& graph) {
  std::vector<bool> stored(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (IsPreloaded(node) || StepKindOf(graph, node) != StepKind::kElementwise) stored[id] = true;
    // A sort reads each element once for every other in its row.
    if (node.op == Op::kBitcast || node.op == Op::kBarrier || node.op == Op::kArgSort) {
      StoreOwner(graph, node.operands[0], stored);
    }
    if (node.op != Op::kMatmul) continue;
    for (ValueId operand : node.operands) {
      StoreOwner(graph, AccessMatrix(graph, operand).source, stored);
    }
  }
  for (ValueId output : graph.outputs) {
    if (graph.type(output).elements() > 0) StoreOwner(graph, output, stored);
  }
  return stored;
}

int OwnCost(const Node& node) {
  if (node.operands.empty() || node.op == Op::kReshape) return 0;
  const bool calls_library =
      node.op == Op::kPointwise && ((node.fn >= Fn::kExp && node.fn <= Fn::kErfc) ||
                                    (node.fn >= Fn::kRem && node.fn <= Fn::kHypot));
  return calls_library || node.op == Op::kReduce ? kDearCost : 1;
}

// The cost of one element of each value, were nothing more stored.
std::vector<int> Costs(const Graph& graph, const std::vector<bool>& stored) {
  std::vector<int> costs(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (stored[id]) continue;
    int cost = OwnCost(graph.node(id));
    for (ValueId operand : graph.node(id).operands) cost += costs[operand];
    costs[id] = std::min(cost, kDearCost);
  }
  return costs;
}

// A context is one index expression at which a kernel needs a value, and so one copy of its code.
// Maps a number that names the context to how many elements are computed in it.
using Contexts = std::map<int64_t, int64_t>;

bool WorthStoring(const Node& node, int cost, const Contexts& contexts) {
  if (node.operands.empty() || node.op == Op::kReshape || node.op == Op::kBitcast ||
      node.op == Op::kBarrier) {
    return false;
  }
  if (contexts.size() > kMostContexts) return true;
  if (node.op == Op::kStridedRead) return false;  // Storing its operand is never dearer.
  int copies = static_cast<int>(contexts.size());
  for (const auto& [context, computed] : contexts) copies += computed > node.type.elements();
  return cost * (copies - 1) > kMostRepeatedCost;
}

// Walks from users to operands, storing what fusion would compute too often.
void StoreRepeatedWork(const Graph& graph, std::vector<bool>& stored) {
  const std::vector<int> costs = Costs(graph, stored);
  std::vector<Contexts> contexts(graph.size());
  int64_t next_context = 1;
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    if (WorthStoring(node, costs[id], contexts[id])) stored[id] = true;
    // Stored values that share an aligned operand usually end up in one kernel, so all have
    // context 0.
    if (stored[id]) contexts[id] = {{0, node.type.elements()}};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueId operand = node.operands[i];
      for (const auto& [context, computed] : contexts[id]) {
        if (IsAlignedOperand(node, i)) {
          contexts[operand][context] = computed;
          continue;
        }
        const bool reads_one =
            node.op == Op::kStridedRead || node.op == Op::kStridedWrite || node.op == Op::kGather;
        const int64_t whole = graph.type(operand).elements();
        contexts[operand][next_context++] =
            reads_one ? computed : whole * std::max<int64_t>(1, computed / node.type.elements());
      }
    }
    contexts[id].clear();
  }
}

int OwnArguments(const Node& node) {
  if (node.op == Op::kReshape) return 0;
  // Nodes that need no argument count one too, which bounds the depth of a fused expression.
  return 2 + 3 * Coalesce(node.layout).rank();
}

std::vector<int> StoreToFitArguments(const Graph& graph, std::vector<bool>& stored) {
  std::vector<int> arguments(graph.size());
  const auto fused_arguments = [&](ValueId id) {
    id = SkipReshapes(graph, id);
    return stored[id] ? 1 : arguments[id];
  };
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    for (size_t attempt = 0; attempt <= node.operands.size(); ++attempt) {
      arguments[id] = OwnArguments(node);
      for (ValueId operand : node.operands) arguments[id] += fused_arguments(operand);
      if (arguments[id] <= kMostKernelArguments || node.operands.empty()) break;
      const auto largest = std::max_element(
          node.operands.begin(), node.operands.end(),
          [&](ValueId a, ValueId b) { return fused_arguments(a) < fused_arguments(b); });
      StoreOwner(graph, *largest, stored);
    }
  }
  return arguments;
}

}  // namespace

StepKind StepKindOf(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::kReduce:
      return graph.type(node.operands[0]).shape[1] > kLongestThreadRow ? StepKind::kBlockReduce
                                                                       : StepKind::kElementwise;
    case Op::kScan:
      return StepKind::kScan;
    case Op::kArgSort:
      return StepKind::kSort;
    case Op::kScatter:
      return StepKind::kScatter;
    case Op::kMatmul:
      return StepKind::kGemm;
    default:
      return StepKind::kElementwise;
  }
}

Materialization Materialize(const Graph& graph) {
  std::vector<bool> stored = RequiredStores(graph);
  StoreRepeatedWork(graph, stored);
  std::vector<int> arguments = StoreToFitArguments(graph, stored);
  return {std::move(stored), std::move(arguments)};
}

}  // namespace lockstep::cuda::prim
