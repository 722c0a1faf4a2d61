#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "harness/judge/baseline.h"
#include "harness/judge/subject.h"
#include "program/op_spec.h"
#include "reports/scorecard.h"

// The work of `conform --ops`.
namespace lockstep {

// The cells of one op that are asked for.
struct OpRow {
  const OpSpec* op;
  std::vector<CellName> cells;
};

// Every cell that may have a case.
std::vector<OpRow> AllOpRows();

// A cell, with the case that decides it: the first to diverge, if one does.
struct ScreenedCell {
  CellName name;
  std::string layout;
  Trial trial;
  Comparison comparison;  // Where it agrees, with the element counts of all its cases.
};

// Runs the row in a warm worker. A cell that has no case is left out.
absl::StatusOr<std::vector<ScreenedCell>> ScreenOpRow(Subject& subject, Baseline& baseline,
                                                      const OpRow& row, int job);

}  // namespace lockstep
