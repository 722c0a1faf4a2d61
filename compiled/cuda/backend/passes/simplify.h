#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiled/cuda/backend/graph/graph.h"
#include "compiled/cuda/backend/switchboard.h"

namespace lockstep::cuda::prim {

// What a rule sees of the graph being simplified. References into it survive no call of Add.
class Rewriter {
 public:
  virtual ~Rewriter() = default;

  virtual const Graph& graph() const = 0;
  // Simplifies `node` in turn, and returns its value.
  virtual ValueId Add(Node node) = 0;

  const Node& node(ValueId id) const { return graph().node(id); }
  ValueId Reshape(ValueId x, Shape shape);
  ValueId Read(ValueId x, Layout layout);
};

struct Rule {
  const char* name;
  // Returns a simpler value of the same type, or nothing. The operands are already simplified.
  std::optional<ValueId> (*apply)(Rewriter& rewriter, const Node& node);
  std::source_location place = std::source_location::current();
};

// None changes a result: NaN, infinities and the sign of zero all survive.
std::span<const Rule> SimplificationRules();

// Gives each node of a lowered graph to the first rule that takes it, shares common subexpressions,
// and removes dead nodes.
absl::StatusOr<Graph> Simplify(const Graph& graph, std::span<const Rule> rules,
                               Switchboard& switches);

// The value whose elements `id` has in the same order.
ValueId SkipReshapes(const Graph& graph, ValueId id);

}  // namespace lockstep::cuda::prim
