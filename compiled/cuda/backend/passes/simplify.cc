#include "compiled/cuda/backend/passes/simplify.h"

#include <unordered_map>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "compiled/cuda/backend/passes/rebuild.h"

namespace lockstep::cuda::prim {
namespace {

struct NodeHash {
  size_t operator()(const Node& node) const {
    return absl::HashOf(node.op, node.operands, node.fn, node.bits, node.layout.offset,
                        node.type.shape, node.literal.get());
  }
};

std::string SwitchOf(const Rule& rule) { return absl::StrCat("simplify: ", rule.name); }

class Simplifier : public Rewriter {
 public:
  Simplifier(std::span<const Rule> rules, Switchboard& switches) : switches_(switches) {
    for (const Rule& rule : rules) {
      if (!switches.off.contains(SwitchOf(rule))) rules_.push_back(rule);
    }
  }

  Builder& builder() { return builder_; }
  const Graph& graph() const override { return builder_.graph(); }

  ValueId Add(Node node) override {
    absl::StatusOr<TensorType> type = InferType(graph(), node);
    if (!type.ok()) return builder_.Append(std::move(node));  // Which reports the error.
    node.type = *std::move(type);
    if (const auto found = seen_.find(node); found != seen_.end()) return found->second;
    const ValueId value = ApplyRules(node);
    seen_.emplace(std::move(node), value);
    return value;
  }

 private:
  ValueId ApplyRules(const Node& node) {
    for (const Rule& rule : rules_) {
      const std::optional<ValueId> simpler = rule.apply(*this, node);
      if (!simpler) continue;
      switches_.Note(SwitchOf(rule), rule.place);
      return *simpler;
    }
    return builder_.Append(node);
  }

  std::vector<Rule> rules_;
  Switchboard& switches_;
  Builder builder_;
  std::unordered_map<Node, ValueId, NodeHash> seen_;
};

}  // namespace

ValueId Rewriter::Reshape(ValueId x, Shape shape) {
  return Add({.op = Op::kReshape, .operands = {x}, .type = {.shape = std::move(shape)}});
}

ValueId Rewriter::Read(ValueId x, Layout layout) {
  return Add({.op = Op::kStridedRead, .operands = {x}, .layout = std::move(layout)});
}

ValueId SkipReshapes(const Graph& graph, ValueId id) {
  while (graph.node(id).op == Op::kReshape) id = graph.node(id).operands[0];
  return id;
}

absl::StatusOr<Graph> Simplify(const Graph& graph, std::span<const Rule> rules,
                               Switchboard& switches) {
  Simplifier simplifier(rules, switches);
  return Rebuild(graph, simplifier.builder(),
                 [&](Node node) { return simplifier.Add(std::move(node)); });
}

}  // namespace lockstep::cuda::prim
