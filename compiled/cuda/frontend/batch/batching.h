#pragma once

#include <unordered_map>
#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep::cuda {

// One level of vmap. The body is traced once, for a single entry; this class rewrites the values
// that are asked for into values for the whole batch, which lies along dimension 0.
class Batching {
 public:
  enum class Method : uint8_t {
    kRules,
    kLoop,  // Each primitive runs on each entry: the program as it is before batching.
  };

  // `depth` counts the enclosing levels.
  Batching(Trace& trace, int depth, int64_t size, Method method)
      : trace_(trace), level_(BatchLevels{1} << depth), size_(size), method_(method) {}

  int64_t size() const { return size_; }
  bool Varies(Expr entry) const { return (trace_.levels(entry.id()) & level_) != 0; }

  // The value that stands for each entry of `batch`.
  Expr Entry(Expr batch);
  // `entry` for the whole batch; one that does not vary is repeated.
  Expr Whole(Expr entry);

 private:
  // The varying nodes that `entry` needs and that have not been rewritten, in order.
  std::vector<ValueId> Pending(ValueId entry) const;
  void Rewrite(ValueId id);
  ValueId RewriteAnnotated(ValueId id, const Note& note);

  Trace& trace_;
  BatchLevels level_;
  int64_t size_;
  Method method_;
  std::unordered_map<ValueId, ValueId> whole_;
};

// What a batching rule is given: a primitive of one entry, some of whose operands vary.
struct BatchedNode {
  Batching& batching;
  const prim::Node& node;
  std::vector<Expr> operands;  // Of one entry.

  Expr Whole(int i) const { return batching.Whole(operands[i]); }
  bool Varies(int i) const { return batching.Varies(operands[i]); }
  Shape WholeShape() const;  // Of the result.
};

Expr ApplyBatchingRule(const BatchedNode& batched);

}  // namespace lockstep::cuda
