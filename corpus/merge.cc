#include "corpus/merge.h"

#include <map>
#include <tuple>

#include "program/status.h"

namespace lockstep {

absl::StatusOr<std::vector<Run>> MergeRuns(std::vector<Run> runs) {
  // The times only break ties, so that the order of the arguments cannot.
  const auto progress = [](const Run& run) {
    return std::tie(run.programs, run.finished, run.started, run.cpu_seconds, run.wall_seconds);
  };
  std::map<std::string, int> shard_counts;
  std::map<std::string, Run*> furthest;
  for (Run& run : runs) {
    const int count = shard_counts.emplace(run.CampaignKey(), run.shard_count).first->second;
    if (count != run.shard_count) {
      return Invalid("seed ", run.seed, " on ", run.target.Label(), " was run both in ",
                     std::min(count, run.shard_count), " and in ", std::max(count, run.shard_count),
                     " shards, so the folders have programs in common; merge one of the two sets");
    }
    Run*& kept = furthest[run.Key()];
    if (kept == nullptr || progress(*kept) < progress(run)) kept = &run;
  }
  std::vector<Run> merged;
  for (auto& [key, run] : furthest) merged.push_back(std::move(*run));
  return merged;
}

}  // namespace lockstep
