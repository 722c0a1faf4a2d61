#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_split.h"
#include "compiled/cuda/backend/passes/fuse.h"
#include "compiled/cuda/backend/planted/faults.h"
#include "compiled/cuda/backend/planted/plant.h"

namespace lockstep::cuda {

PlantedFault::PlantedFault(const std::string& names)
    : names_(absl::StrSplit(names, ',', absl::SkipEmpty())) {}

std::span<const Fault> BackendFaults() { return prim::faults::kAll; }

namespace prim {
namespace {

using Rewrite = std::optional<ValueId>;

template <typename Matches>
Rewrite FindEarlier(const Rewriter& r, const Node& node, Matches matches) {
  for (ValueId id = 0; id < r.graph().size(); ++id) {
    const Node& other = r.node(id);
    if (other.op == node.op && other.operands == node.operands && other.type == node.type &&
        matches(other)) {
      return id;
    }
  }
  return std::nullopt;
}

Rewrite CseIgnoringOffset(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedRead) return std::nullopt;
  return FindEarlier(
      r, node, [&](const Node& other) { return other.layout.strides == node.layout.strides; });
}

Rewrite CseTruncatingConstants(Rewriter& r, const Node& node) {
  const DType dtype = node.type.dtype;
  if (node.op != Op::kSplat || !IsFloating(dtype)) return std::nullopt;
  return FindEarlier(r, node, [&](const Node& other) {
    return BitsToInt(dtype, other.bits) == BitsToInt(dtype, node.bits);
  });
}

Rewrite ComposeWithoutOffset(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedRead) return std::nullopt;
  const Node& inner = r.node(node.operands[0]);
  if (inner.op != Op::kStridedRead) return std::nullopt;
  Layout first = inner.layout;
  first.offset -= LowestIndex(first);
  std::optional<Layout> both = Compose(first, node.layout);
  if (!both) return std::nullopt;
  return r.Read(inner.operands[0], *std::move(both));
}

Rewrite ForwardAnyWrite(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedRead) return std::nullopt;
  const Node& write = r.node(node.operands[0]);
  if (write.op != Op::kStridedWrite || write.layout.elements() != node.layout.elements()) {
    return std::nullopt;
  }
  return r.Reshape(write.operands[1], node.type.shape);
}

Rewrite DropEarlierWrite(Rewriter& r, const Node& node) {
  if (node.op != Op::kStridedWrite) return std::nullopt;
  const Node& base = r.node(node.operands[0]);
  if (base.op != Op::kStridedWrite || base.layout.elements() > node.layout.elements()) {
    return std::nullopt;
  }
  Node overwrite = node;
  overwrite.operands[0] = base.operands[0];
  return r.Add(std::move(overwrite));
}

Rewrite SkipAnyConversion(Rewriter& r, const Node& node) {
  if (node.op != Op::kConvert || !IsFloating(node.type.dtype)) return std::nullopt;
  const Node& inner = r.node(node.operands[0]);
  if (inner.op != Op::kConvert || IsFloating(inner.type.dtype)) return std::nullopt;
  Node direct = node;
  direct.operands = inner.operands;
  return r.Add(std::move(direct));
}

bool Reads(const Step& user, const Step& producer) {
  return std::find_first_of(user.inputs.begin(), user.inputs.end(), producer.results.begin(),
                            producer.results.end()) != user.inputs.end();
}

// Merges the first two neighbouring elementwise steps that `wrongly_fuses` accepts.
template <typename Predicate>
void MergeNeighbours(Schedule& schedule, Predicate wrongly_fuses) {
  std::vector<Step>& steps = schedule.steps;
  for (size_t i = 1; i < steps.size(); ++i) {
    if (steps[i - 1].kind != StepKind::kElementwise || steps[i].kind != StepKind::kElementwise)
      continue;
    const bool same_size = schedule.graph.type(steps[i - 1].results[0]).elements() ==
                           schedule.graph.type(steps[i].results[0]).elements();
    if (!wrongly_fuses(same_size, Reads(steps[i], steps[i - 1]))) continue;
    MergeStep(steps[i], steps[i - 1]);
    steps.erase(steps.begin() + i);
    return;
  }
}

}  // namespace

void PlantInLowered(const PlantedFault& fault, Graph& graph) {
  if (fault.none()) return;
  for (Node& node : graph.nodes) {
    if (fault.Is(faults::kFlipIgnored) && node.op == Op::kStridedRead) {
      node.layout.offset = LowestIndex(node.layout);
      for (int64_t& stride : node.layout.strides) stride = std::abs(stride);
    }
    if (fault.Is(faults::kScatterAddOverwrites) && node.op == Op::kScatter &&
        node.combiner == Combiner::kAdd) {
      node.combiner = Combiner::kSet;
    }
  }
}

std::vector<Rule> PlantInRules(const PlantedFault& fault, std::span<const Rule> rules) {
  constexpr std::pair<Fault, Rule> kUnsoundRules[] = {
      {faults::kCseIgnoresOffset, {"CseIgnoringOffset", CseIgnoringOffset}},
      {faults::kCseTruncatesConstants, {"CseTruncatingConstants", CseTruncatingConstants}},
      {faults::kViewChainDropsOffset, {"ComposeWithoutOffset", ComposeWithoutOffset}},
      {faults::kForwardingIgnoresPlace, {"ForwardAnyWrite", ForwardAnyWrite}},
      {faults::kOverwriteLosesWrite, {"DropEarlierWrite", DropEarlierWrite}},
      {faults::kCastRoundTripRemoved, {"SkipAnyConversion", SkipAnyConversion}},
  };
  std::vector<Rule> all(rules.begin(), rules.end());
  for (const auto& [planted, rule] : kUnsoundRules) {
    if (fault.Is(planted)) all.insert(all.begin(), rule);
  }
  return all;
}

void PlantInSchedule(const PlantedFault& fault, Schedule& schedule) {
  if (fault.Is(faults::kFusedAcrossThreads)) {
    MergeNeighbours(schedule,
                    [](bool same_size, bool dependent) { return same_size && dependent; });
  }
  if (fault.Is(faults::kFusedUnequalSizes)) {
    MergeNeighbours(schedule,
                    [](bool same_size, bool dependent) { return !same_size && !dependent; });
  }
  if (fault.Is(faults::kLaunchBeforeProducer)) {
    std::vector<Step>& steps = schedule.steps;
    const auto gemm =
        std::adjacent_find(steps.begin(), steps.end(), [](const Step& a, const Step& b) {
          return a.kind == StepKind::kGemm && b.kind != StepKind::kGemm && Reads(b, a);
        });
    if (gemm != steps.end()) std::iter_swap(gemm, gemm + 1);
  }
}

void PlantInLastUses(const PlantedFault& fault, const Schedule& schedule,
                     std::vector<int>& last_uses) {
  if (fault.none()) return;
  const int steps = static_cast<int>(schedule.steps.size());
  const std::vector<int> correct = last_uses;
  for (int i = 0; i < steps; ++i) {
    for (ValueId input : schedule.steps[i].inputs) {
      const bool output = correct[input] == steps;
      int& last = last_uses[input];
      if (fault.Is(faults::kBufferReusedEarly) && !output) last = i - 1;
      if (fault.Is(faults::kBufferFreedAtFirstUse) && !output) last = std::min(last, i);
      if (fault.Is(faults::kOutputBufferRecycled)) last = i;
    }
  }
}

void PlantInPlan(const PlantedFault& fault, const Schedule& schedule, MemoryPlan& plan) {
  if (!fault.Is(faults::kBufferNotGrown)) return;
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend(); ++step) {
    for (ValueId result : step->results) {
      plan.buffer_bytes[plan.buffer_of[result]] = schedule.graph.type(result).bytes();
    }
  }
}

}  // namespace prim
}  // namespace lockstep::cuda
