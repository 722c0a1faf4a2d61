#include "compiled/cuda/backend/passes/fuse.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "compiled/cuda/backend/passes/materialize.h"

namespace lockstep::cuda::prim {
namespace {

void AddAll(const std::vector<ValueId>& values, std::vector<ValueId>& to) {
  std::vector<ValueId> both;
  std::set_union(values.begin(), values.end(), to.begin(), to.end(), std::back_inserter(both));
  to = std::move(both);
}

// All that goes into one stored value, back to what is in memory.
struct Cone {
  std::set<ValueId> inputs;
  std::set<ValueId> body;
  std::set<ValueId> aligned;   // Needed at the thread's own index.
  std::set<ValueId> shuffled;  // Needed at some other index. A value can be both.
};

class Fuser {
 public:
  Fuser(const Graph& graph, bool merges)
      : graph_(graph),
        merges_(merges),
        materialization_(Materialize(graph)),
        writer_(graph.size(), -1),
        last_aligned_user_(graph.size(), -1) {}

  std::vector<Step> Run() && {
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (materialization_.stored[id] && !IsPreloaded(graph_.node(id))) Place(id);
    }
    return std::move(steps_);
  }

 private:
  void Visit(ValueId id, bool aligned, Cone& cone) const {
    if (!(aligned ? cone.aligned : cone.shuffled).insert(id).second) return;
    if (materialization_.stored[id]) {
      cone.inputs.insert(id);
    } else {
      Expand(id, aligned, cone);
    }
  }

  void Expand(ValueId id, bool aligned, Cone& cone) const {
    cone.body.insert(id);
    const Node& node = graph_.node(id);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      ValueId operand = node.operands[i];
      if (node.op == Op::kMatmul) {
        // cuBLAS reads through the view, even where another user has it stored.
        const ValueId source = AccessMatrix(graph_, operand).source;
        for (; operand != source; operand = graph_.node(operand).operands[0]) {
          cone.body.insert(operand);
        }
      }
      Visit(operand, aligned && IsAlignedOperand(node, i), cone);
    }
  }

  // An elementwise step that shares work with the cone and runs late enough, or -1.
  int FindHost(const Cone& cone, int arguments) const {
    int host = -1;
    for (ValueId id : cone.aligned) {
      if (graph_.node(id).op != Op::kSplat) host = std::max(host, last_aligned_user_[id]);
    }
    if (host < 0 || arguments_[host] + arguments > kMostKernelArguments) return -1;
    for (ValueId input : cone.inputs) {
      // Another thread's element is there only when the kernel that writes it has ended.
      const int earliest = writer_[input] + (cone.shuffled.contains(input) ? 1 : 0);
      if (host < earliest) return -1;
    }
    return host;
  }

  void Place(ValueId id) {
    Cone cone;
    Expand(id, /*aligned=*/true, cone);
    const Step step{.kind = StepKindOf(graph_, graph_.node(id)),
                    .inputs = {cone.inputs.begin(), cone.inputs.end()},
                    .body = {cone.body.begin(), cone.body.end()},
                    .results = {id}};
    const bool elementwise = step.kind == StepKind::kElementwise;
    const int arguments = materialization_.arguments[id];
    int host = elementwise && merges_ ? FindHost(cone, arguments) : -1;
    if (host < 0) {
      host = static_cast<int>(steps_.size());
      steps_.push_back({.kind = step.kind});
      arguments_.push_back(0);
    }
    MergeStep(step, steps_[host]);
    arguments_[host] += arguments;
    writer_[id] = host;
    if (!elementwise) return;
    cone.aligned.insert(id);
    for (ValueId shared : cone.aligned) last_aligned_user_[shared] = host;
  }

  const Graph& graph_;
  const bool merges_;
  const Materialization materialization_;
  std::vector<Step> steps_;
  std::vector<int> arguments_;          // By step.
  std::vector<int> writer_;             // A step, by value.
  std::vector<int> last_aligned_user_;  // An elementwise step, by value.
};

}  // namespace

void MergeStep(const Step& step, Step& into) {
  AddAll(step.inputs, into.inputs);
  AddAll(step.body, into.body);
  AddAll(step.results, into.results);
  std::erase_if(into.inputs, [&](ValueId input) {
    return std::binary_search(into.results.begin(), into.results.end(), input);
  });
}

Schedule Fuse(Graph graph) {
  std::vector<Step> steps = Fuser(graph, /*merges=*/true).Run();
  return {std::move(graph), std::move(steps)};
}

Schedule OneStepEach(Graph graph) {
  std::vector<Step> steps = Fuser(graph, /*merges=*/false).Run();
  return {std::move(graph), std::move(steps)};
}

}  // namespace lockstep::cuda::prim
