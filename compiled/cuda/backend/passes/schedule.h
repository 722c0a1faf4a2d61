#pragma once

#include <string>
#include <vector>

#include "compiled/cuda/backend/graph/graph.h"

namespace lockstep::cuda::prim {

enum class StepKind {
  kElementwise,  // A thread an element, of any number of results of one size.
  kBlockReduce,  // A block a row.
  kScan,
  kSort,
  kScatter,
  kGemm,  // A cuBLAS call; the others are kernels.
};

const char* StepKindName(StepKind kind);

// One launch. Every list is in the order of the graph.
struct Step {
  StepKind kind = StepKind::kElementwise;
  std::vector<ValueId> inputs;   // Read from memory: parameters, literals and earlier results.
  std::vector<ValueId> body;     // Computed here. Other steps may compute them again.
  std::vector<ValueId> results;  // The part of the body that is written to memory.
};

// The fused form of a lowered graph.
struct Schedule {
  Graph graph;
  std::vector<Step> steps;
};

absl::Status Verify(const Schedule& schedule);
std::string ToString(const Schedule& schedule);

// The value whose memory `id` shares: itself, unless it is a reshape, bitcast or barrier.
ValueId MemoryOwner(const Graph& graph, ValueId id);

// Parameters and literals are in memory before the first step.
bool IsPreloaded(const Node& node);

// Whether element i of `node` needs only element i of this operand, and may take it in a register.
bool IsAlignedOperand(const Node& node, size_t operand);

// Where cuBLAS finds one operand of a lowered matrix product.
struct MatrixAccess {
  ValueId source;  // Must be in memory.
  int64_t offset;
  bool column_major;
  int64_t leading_dimension;
  int64_t batch_stride;
};

// Reads through a view when its strides allow; otherwise the source is the operand itself.
MatrixAccess AccessMatrix(const Graph& graph, ValueId operand);

}  // namespace lockstep::cuda::prim
