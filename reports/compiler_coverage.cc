#include "reports/compiler_coverage.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace lockstep {
namespace {

// Those of the group whose names start with the word, without it.
Tally OfSort(const Counts& counts, const std::string& group, const std::string& word) {
  Tally found;
  const auto tally = counts.find(group);
  if (tally == counts.end()) return found;
  for (const auto& [name, count] : tally->second) {
    absl::string_view rest = name;
    if (absl::ConsumePrefix(&rest, word + " ")) found[std::string(rest)] = count;
  }
  return found;
}

}  // namespace

std::vector<std::string> PartsReached::NeverReached() const {
  std::vector<std::string> names;
  for (const auto& [name, count] : programs) {
    if (count == 0) names.push_back(name);
  }
  return names;
}

std::vector<PartsReached> CompilerCoverageOf(const Counts& counts) {
  std::vector<PartsReached> coverage;
  for (const std::string word : {"pattern", "lowering", "decomposition", "decision"}) {
    PartsReached parts{word + "s", OfSort(counts, kReached, word)};
    for (const auto& [line, unused] : OfSort(counts, kOutOfReach, word)) {
      const std::pair<std::string, std::string> halves =
          absl::StrSplit(line, absl::MaxSplits(": ", 1));
      // It may be within reach on another device of the same command.
      if (!parts.programs.contains(halves.first)) parts.left_out.insert(halves);
    }
    if (!parts.programs.empty()) coverage.push_back(std::move(parts));
  }
  return coverage;
}

std::string CoveragePhrase(const Counts& counts) {
  std::vector<std::string> phrases;
  for (const PartsReached& parts : CompilerCoverageOf(counts)) {
    phrases.push_back(
        absl::StrCat(parts.reached(), " of ", parts.programs.size(), " ", parts.sort));
  }
  return phrases.empty() ? "" : absl::StrCat("Reached ", absl::StrJoin(phrases, ", "), ".");
}

}  // namespace lockstep
