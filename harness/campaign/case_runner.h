#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/registry.h"
#include "corpus/store.h"
#include "corpus/suite.h"
#include "harness/campaign/op_cells.h"
#include "harness/campaign/options.h"
#include "reports/summary.h"

namespace lockstep {

// The work of `replay` or `conform`.
struct CasePlan {
  std::string command;
  std::vector<Case> cases;
  std::vector<OpRow> op_rows;  // In place of `cases`.
  std::vector<TargetChoice> targets;
  std::vector<StoredFinding> entries;
  std::vector<ExpectedFailure> expected_failures;
  bool count_minor = true;
  bool print_each = false;
};

// Runs every case from clean state on every target, and fills --out if there is one. A case that
// the reference rejects gets the verdict `invalid` or `too_large`.
absl::StatusOr<Summary> RunCases(const CasePlan& plan, const Options& options);

}  // namespace lockstep
