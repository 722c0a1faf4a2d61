#include "compiled/cuda/frontend/runtime/segmenter.h"

#include <algorithm>
#include <set>
#include <utility>

namespace lockstep::cuda {

using prim::ValueId;

Segmenter::Segmenter(int argument_count) {
  for (ValueId id = 0; id < argument_count; ++id) stored_.insert(id);
}

std::vector<ValueId> Segmenter::Missing(const prim::Graph& trace,
                                        const std::vector<ValueId>& results) const {
  std::vector<ValueId> missing;
  std::vector<bool> seen(trace.size());
  const auto visit = [&](ValueId id) {
    if (!seen[id] && !stored_.contains(id)) missing.push_back(id);
    seen[id] = true;
  };
  std::for_each(results.begin(), results.end(), visit);
  for (size_t next = 0; next < missing.size(); ++next) {
    for (ValueId operand : trace.node(missing[next]).operands) visit(operand);
  }
  std::sort(missing.begin(), missing.end());
  return missing;
}

bool Segmenter::IsOftenComputed(ValueId id) const {
  constexpr int kTimesBeforeStoring = 2;
  const auto found = times_computed_.find(id);
  return found != times_computed_.end() && found->second >= kTimesBeforeStoring;
}

absl::StatusOr<prim::Graph> Segmenter::Cut(const prim::Graph& trace,
                                           const std::vector<ValueId>& results, bool is_last,
                                           SegmentValues& values) const {
  values = {.computed = Missing(trace, results), .outputs = results};
  prim::Graph graph;
  std::unordered_map<ValueId, ValueId> renamed;
  std::unordered_set<ValueId> variable;  // Those that depend on an input.
  const auto rename = [&](ValueId id) {
    const auto [entry, is_input] = renamed.try_emplace(id, graph.size());
    if (is_input) {
      graph.nodes.push_back({.op = prim::Op::kParameter,
                             .type = trace.type(id),
                             .index = static_cast<int>(values.inputs.size())});
      graph.parameters.push_back(trace.type(id));
      values.inputs.push_back(id);
      variable.insert(id);
    }
    return entry->second;
  };

  std::set<ValueId> worth_storing;
  for (ValueId id : values.computed) {
    prim::Node node = trace.node(id);
    if (node.op == prim::Op::kParameter) return Internal("a value escaped from a vmap");
    for (ValueId& operand : node.operands) {
      const ValueId original = std::exchange(operand, rename(operand));
      if (!variable.contains(original)) continue;
      variable.insert(id);
      if (!stored_.contains(original) && IsOftenComputed(original) && !IsOftenComputed(id)) {
        worth_storing.insert(original);
      }
    }
    renamed[id] = graph.size();
    graph.nodes.push_back(std::move(node));
  }
  if (!is_last)
    values.outputs.insert(values.outputs.end(), worth_storing.begin(), worth_storing.end());
  for (ValueId id : values.outputs) graph.outputs.push_back(rename(id));
  return graph;
}

void Segmenter::NoteRun(const SegmentValues& values) {
  stored_.insert(values.outputs.begin(), values.outputs.end());
  for (ValueId id : values.computed) ++times_computed_[id];
}

}  // namespace lockstep::cuda
