#include "reference/ops/tables.h"

#include <map>

#include "program/op_spec.h"

namespace lockstep::reference {
namespace {

constexpr OpTable (*kTables[])() = {
    ActivationOps,   AttentionOps,  BatchingOps,      BinaryOps,     ControlOps,   ConvertOps,
    ConvolutionOps,  CumulativeOps, CustomOps,        DerivativeOps, DistanceOps,  EinsumOps,
    EmbeddingBagOps, FactoryOps,    IndexingOps,      JaggedOps,     LossOps,      MatrixOps,
    MovementOps,     MutationOps,   NormalizationOps, PoolingOps,    ReductionOps, ResamplingOps,
    ScalarOps,       ScatterOps,    SortingOps,       StatisticsOps, TernaryOps,   UnaryOps,
    ViewOps,
};

std::map<absl::string_view, ImplementedOp> IndexOps() {
  std::map<absl::string_view, const OpEntry*> entries;
  for (const auto table : kTables) {
    for (const OpEntry& entry : table()) entries[entry.name] = &entry;
  }
  std::map<absl::string_view, ImplementedOp> index;
  for (const OpSpec& spec : OpCatalogue()) {
    auto found = entries.find(spec.name);
    if (found == entries.end()) found = entries.find(spec.functional_twin);
    if (found != entries.end()) index[spec.name] = {&spec, found->second};
  }
  return index;
}

}  // namespace

const ImplementedOp* FindImplementedOp(absl::string_view name) {
  static const std::map<absl::string_view, ImplementedOp> kIndex = IndexOps();
  const auto found = kIndex.find(name);
  return found == kIndex.end() ? nullptr : &found->second;
}

}  // namespace lockstep::reference
