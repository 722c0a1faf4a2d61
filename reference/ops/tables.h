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
OpTable BatchingOps();
OpTable BinaryOps();
OpTable ControlOps();
OpTable ConvertOps();
OpTable CumulativeOps();
OpTable CustomOps();
OpTable DerivativeOps();
OpTable FactoryOps();
OpTable IndexingOps();
OpTable JaggedOps();
OpTable MatrixOps();
OpTable MovementOps();
OpTable MutationOps();
OpTable ReductionOps();
OpTable ScalarOps();
OpTable ScatterOps();
OpTable StatisticsOps();
OpTable TernaryOps();
OpTable UnaryOps();
OpTable ViewOps();

}  // namespace lockstep::reference
