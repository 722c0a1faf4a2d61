#include "program/finding.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace lockstep {

std::string Setup::Label() const {
  std::string label = absl::StrCat(name, version.empty() ? "" : " ", version, " (", device);
  if (!last_stage.empty()) absl::StrAppend(&label, ", only up to ", last_stage);
  if (!fault.empty()) absl::StrAppend(&label, ", fault ", fault);
  return label + ")";
}

const char* StatusName(FindingStatus status) {
  constexpr std::array kNames = {"new", "flaky", "known", "fixed", "upstream"};
  return kNames[static_cast<int>(status)];
}

void AddCounts(Counts& total, const Counts& more) {
  for (const auto& [group, tally] : more) {
    Tally& sums = total[group];
    for (const auto& [name, count] : tally) sums[name] += count;
  }
}

int64_t CountOf(const Counts& counts, const std::string& group, const std::string& name) {
  const auto tally = counts.find(group);
  if (tally == counts.end()) return 0;
  const auto count = tally->second.find(name);
  return count == tally->second.end() ? 0 : count->second;
}

std::string Run::CampaignKey() const {
  return absl::StrCat(command, "|", target.Label(), "|", target.build, "|", profile, "|", seed, "|",
                      settings);
}

std::string Run::Key() const { return absl::StrCat(CampaignKey(), "|", shard, "/", shard_count); }

}  // namespace lockstep
