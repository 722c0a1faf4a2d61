#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiled/cuda/frontend/trace/expr.h"

namespace lockstep {
struct OpSpec;
}

namespace lockstep::cuda {

class Memory;
struct Value;

// The arguments of one op, by the names in its spec. Tensors arrive as values: views, mutation,
// batching and jagged structure are handled around the decomposition. Asking for the wrong kind
// rejects the trace and gives a harmless default.
class OpArgs {
 public:
  OpArgs(Memory& memory, const OpSpec& spec, const std::vector<Value>& values)
      : memory_(memory), spec_(spec), values_(values) {}

  Trace& trace() const;
  Memory& memory() const { return memory_; }
  const OpSpec& spec() const { return spec_; }
  const std::vector<Value>& values() const { return values_; }
  const Value& operator[](const char* name) const;

  bool IsNone(const char* name) const;
  bool IsTensor(const char* name) const;

  Expr Input() const;  // The first argument.
  Expr Tensor(const char* name) const;
  std::optional<Expr> OptionalTensor(const char* name) const;
  std::vector<Expr> Tensors(const char* name) const;
  // A tensor or a number, converted to `dtype`.
  Expr As(const char* name, DType dtype) const;
  // The dtype that PyTorch promotes these tensors and numbers to; None takes no part.
  DType Promote(std::initializer_list<const char*> names) const;

  int64_t Int(const char* name) const;
  double Real(const char* name) const;
  bool Bool(const char* name) const;
  std::string String(const char* name) const;
  DType TypeOr(const char* name, DType if_none) const;
  std::vector<int64_t> Ints(const char* name) const;  // Empty for None.
  std::vector<double> Reals(const char* name) const;  // Empty for None.

  // Counted from the front. A tensor of rank 0 has the one dimension 0, as in PyTorch.
  int64_t Dim(const char* name, int rank) const;
  // The dimensions to reduce: all for None or [], and none for rank 0.
  Dims ReducedDims(const char* name, int rank) const;

  // For the few ops that change an argument besides giving results.
  void Write(const char* name, Expr value) const;

 private:
  Memory& memory_;
  const OpSpec& spec_;
  const std::vector<Value>& values_;
};

using Results = std::vector<Expr>;

// The strides that eager PyTorch gives an op's results.
enum class ResultLayout : uint8_t {
  kContiguous,
  kPointwise,  // Dense, in the order that the tensor arguments agree on.
  kLikeInput,  // torch.preserve_format
};

// How one op becomes primitives. Its in-place twin, derivatives and batching follow from that.
struct Decomposition {
  const char* op;
  Results (*emit)(const OpArgs& args);
  ResultLayout layout = ResultLayout::kContiguous;
};

using Decompositions = std::vector<Decomposition>;

// Null if there is none.
const Decomposition* FindDecomposition(const std::string& op);

// One table a file; registry.cc joins them.
Decompositions UnaryDecompositions();
Decompositions ActivationDecompositions();
Decompositions BinaryDecompositions();
Decompositions ReductionDecompositions();
Decompositions MatrixDecompositions();
Decompositions MovementDecompositions();
Decompositions FactoryDecompositions();
Decompositions IndexingDecompositions();
Decompositions ConvolutionDecompositions();
Decompositions PoolingDecompositions();
Decompositions NormalizationDecompositions();
Decompositions ResamplingDecompositions();
Decompositions LossDecompositions();
Decompositions SortingDecompositions();
Decompositions CumulativeDecompositions();
Decompositions EinsumDecompositions();
Decompositions PairwiseDecompositions();
Decompositions GroupedReductionDecompositions();

}  // namespace lockstep::cuda
