#include "compiled/cuda/backend/passes/schedule.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "compiled/cuda/backend/passes/simplify.h"

namespace lockstep::cuda::prim {
namespace {

bool Contains(const std::vector<ValueId>& values, ValueId id) {
  return std::binary_search(values.begin(), values.end(), id);
}

absl::Status VerifyStep(const Graph& graph, const Step& step, const std::vector<bool>& in_memory) {
  for (ValueId input : step.inputs) {
    if (!in_memory[input]) return Internal("%", input, " is read before it is written");
  }
  // Values of which a thread needs some element other than its own.
  std::set<ValueId> shuffled;
  for (auto id = step.body.rbegin(); id != step.body.rend(); ++id) {
    const Node& node = graph.node(*id);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ValueId operand = node.operands[i];
      if (!Contains(step.body, operand) && !Contains(step.inputs, operand)) {
        return Internal("%", operand, " is neither read nor computed");
      }
      if (shuffled.contains(*id) || !IsAlignedOperand(node, i)) shuffled.insert(operand);
    }
  }
  for (ValueId result : step.results) {
    if (shuffled.contains(result)) return Internal("threads race on %", result);
    if (graph.type(result).elements() != graph.type(step.results[0]).elements()) {
      return Internal("the results differ in size");
    }
  }
  return absl::OkStatus();
}

// The leading dimension, if `count` lines of `length` adjacent elements are what the strides give.
std::optional<int64_t> LeadingDimension(int64_t count, int64_t line_stride, int64_t length,
                                        int64_t element_stride) {
  if (length > 1 && element_stride != 1) return std::nullopt;
  if (count == 1) return length;
  if (line_stride < length) return std::nullopt;
  return line_stride;
}

std::optional<MatrixAccess> AccessLayoutOf(ValueId source, const Layout& layout) {
  const auto& [sizes, strides, offset] = layout;
  if (strides[0] < 0) return std::nullopt;
  if (const auto leading = LeadingDimension(sizes[1], strides[1], sizes[2], strides[2])) {
    return MatrixAccess{source, offset, /*column_major=*/false, *leading, strides[0]};
  }
  if (const auto leading = LeadingDimension(sizes[2], strides[2], sizes[1], strides[1])) {
    return MatrixAccess{source, offset, /*column_major=*/true, *leading, strides[0]};
  }
  return std::nullopt;
}

}  // namespace

const char* StepKindName(StepKind kind) {
  constexpr std::array kNames = {"elementwise", "block_reduce", "scan", "sort", "scatter", "gemm"};
  return kNames[static_cast<int>(kind)];
}

absl::Status Verify(const Schedule& schedule) {
  const Graph& graph = schedule.graph;
  RETURN_IF_ERROR(Verify(graph));
  std::vector<bool> in_memory(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) in_memory[id] = IsPreloaded(graph.node(id));
  for (size_t i = 0; i < schedule.steps.size(); ++i) {
    const Step& step = schedule.steps[i];
    RETURN_IF_ERROR(WithContext(VerifyStep(graph, step, in_memory), absl::StrCat("step ", i)));
    for (ValueId result : step.results) in_memory[result] = true;
  }
  for (ValueId output : graph.outputs) {
    if (!in_memory[MemoryOwner(graph, output)] && graph.type(output).elements() > 0) {
      return Internal("output %", output, " is never written");
    }
  }
  return absl::OkStatus();
}

std::string ToString(const Schedule& schedule) {
  const Graph& graph = schedule.graph;
  std::string text;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (IsPreloaded(graph.node(id))) absl::StrAppend(&text, NodeToString(graph, id), "\n");
  }
  for (size_t i = 0; i < schedule.steps.size(); ++i) {
    const Step& step = schedule.steps[i];
    absl::StrAppend(&text, "step ", i, ": ", StepKindName(step.kind), "(",
                    ValuesToString(step.inputs), ") -> ", ValuesToString(step.results), "\n");
    for (ValueId id : step.body) absl::StrAppend(&text, "  ", NodeToString(graph, id), "\n");
  }
  std::vector<ValueId> owners;
  for (ValueId output : graph.outputs) owners.push_back(MemoryOwner(graph, output));
  return absl::StrCat(text, "return ", ValuesToString(owners), "\n");
}

ValueId MemoryOwner(const Graph& graph, ValueId id) {
  for (;; id = graph.node(id).operands[0]) {
    const Op op = graph.node(id).op;
    if (op != Op::kReshape && op != Op::kBitcast && op != Op::kBarrier) return id;
  }
}

bool IsPreloaded(const Node& node) { return node.op == Op::kParameter || node.op == Op::kLiteral; }

bool IsAlignedOperand(const Node& node, size_t operand) {
  switch (node.op) {
    case Op::kPointwise:
    case Op::kSelect:
    case Op::kConvert:
    case Op::kReshape:
      return true;
    case Op::kStridedWrite:
      return operand == 0;
    case Op::kGather:
      return operand == 1;
    default:
      return false;
  }
}

MatrixAccess AccessMatrix(const Graph& graph, ValueId operand) {
  const Layout dense = Layout::RowMajor(graph.type(operand).shape);
  if (const Node& view = graph.node(SkipReshapes(graph, operand)); view.op == Op::kStridedRead) {
    if (const std::optional<Layout> layout = Compose(view.layout, dense)) {
      if (const auto access = AccessLayoutOf(view.operands[0], *layout)) return *access;
    }
  }
  return *AccessLayoutOf(operand, dense);
}

}  // namespace lockstep::cuda::prim
