#pragma once

#include <string>
#include <vector>

#include "reports/summary.h"

// Whether results pass. The exit status and every report take that from here.
namespace lockstep {

enum ExitCode : int {
  kNothingNew = 0,
  kDiverged = 1,
  kBadInput = 2,
  kBroken = 3,
  kInconclusive = 4,
};

// A reason why runs do not pass that no one finding or case shows.
struct Problem {
  ExitCode status;
  std::string text;
  const Run* run = nullptr;  // One of those at fault, in the summary.
};

std::vector<Problem> ProblemsOf(const Summary& summary);

// What one case of `replay` or `conform` makes of its run.
ExitCode StatusOf(const CaseResult& result, const std::string& command);

// The gravest of the findings, cases and problems: 2, then 1, 3 and 4.
ExitCode StatusOf(const Summary& summary);

}  // namespace lockstep
