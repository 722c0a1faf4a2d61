#pragma once

#include "absl/strings/string_view.h"
#include "reference/op_call.h"

namespace lockstep::reference {

struct ImplementedOp {
  const OpSpec* spec;
  const OpEntry* entry;
};

// Null if the reference cannot run the op.
const ImplementedOp* FindImplementedOp(absl::string_view name);

// Each file in this folder has one table.
OpTable ActivationOps();
OpTable AttentionOps();
OpTable BatchingOps();
OpTable BinaryOps();
OpTable ControlOps();
OpTable ConvertOps();
OpTable ConvolutionOps();
OpTable CumulativeOps();
OpTable CustomOps();
OpTable DerivativeOps();
OpTable DistanceOps();
OpTable EinsumOps();
OpTable EmbeddingBagOps();
OpTable FactoryOps();
OpTable IndexingOps();
OpTable JaggedOps();
OpTable LossOps();
OpTable MatrixOps();
OpTable MovementOps();
OpTable MutationOps();
OpTable NormalizationOps();
OpTable PoolingOps();
OpTable ReductionOps();
OpTable ResamplingOps();
OpTable ScalarOps();
OpTable ScatterOps();
OpTable SortingOps();
OpTable StatisticsOps();
OpTable TernaryOps();
OpTable UnaryOps();
OpTable ViewOps();

}  // namespace lockstep::reference
