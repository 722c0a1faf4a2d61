#pragma once

#include <map>
#include <string>
#include <vector>

#include "program/finding.h"

namespace lockstep {

// How much of one sort of the compiler's parts a campaign reached.
struct PartsReached {
  std::string sort;  // "patterns", "lowerings", "decompositions" or "decisions".
  Tally programs;    // For each part that is within reach.
  std::map<std::string, std::string> left_out;  // The others, each with the reason.

  std::vector<std::string> NeverReached() const;
  size_t reached() const { return programs.size() - NeverReached().size(); }
};

// Empty for a target that reports no parts.
std::vector<PartsReached> CompilerCoverageOf(const Counts& counts);

// Such as "Reached 12 of 80 patterns, ...". Empty likewise.
std::string CoveragePhrase(const Counts& counts);

}  // namespace lockstep
