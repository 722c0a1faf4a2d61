#include <unordered_map>

#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

using Registry = std::unordered_map<std::string, Decomposition>;

Registry JoinTables() {
  Registry registry;
  for (const auto table :
       {UnaryDecompositions, ActivationDecompositions, BinaryDecompositions,
        ReductionDecompositions, MatrixDecompositions, MovementDecompositions,
        FactoryDecompositions, IndexingDecompositions, ConvolutionDecompositions,
        PoolingDecompositions, NormalizationDecompositions, ResamplingDecompositions,
        LossDecompositions, SortingDecompositions, CumulativeDecompositions, EinsumDecompositions,
        PairwiseDecompositions, GroupedReductionDecompositions}) {
    for (const Decomposition& decomposition : table())
      registry.emplace(decomposition.op, decomposition);
  }
  return registry;
}

}  // namespace

const Decomposition* FindDecomposition(const std::string& op) {
  static const Registry kRegistry = JoinTables();
  const auto found = kRegistry.find(op);
  return found == kRegistry.end() ? nullptr : &found->second;
}

}  // namespace lockstep::cuda
