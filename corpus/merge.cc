#include "corpus/merge.h"

#include <algorithm>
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
  std::ranges::sort(runs, std::greater(), progress);
  for (Run& run : runs) {
    const int count = shard_counts.emplace(run.CampaignKey(), run.shard_count).first->second;
    if (count != run.shard_count) {
      return Invalid("seed ", run.seed, " on ", run.target.Label(), " was run both in ",
                     std::min(count, run.shard_count), " and in ", std::max(count, run.shard_count),
                     " shards, so the folders have programs in common; merge one of the two sets");
    }
    Run*& kept = furthest[run.Key()];
    if (kept == nullptr) {
      kept = &run;
      kept->merged = true;
      continue;
    }
    // Guided runs, and those of another binary, need not have met the same bugs.
    for (const Finding& finding : run.findings) {
      if (finding.status == FindingStatus::kNew &&
          std::ranges::count(kept->findings, finding.id, &Finding::id) == 0) {
        kept->findings.push_back(finding);
      }
    }
  }
  std::vector<Run> merged;
  for (auto& [key, run] : furthest) merged.push_back(std::move(*run));
  return merged;
}

void GroupVariants(std::vector<Run>& runs) {
  std::vector<Finding*> findings;
  for (Run& run : runs) {
    if (run.command != "fuzz") continue;
    for (Finding& finding : run.findings) {
      if (finding.status == FindingStatus::kNew) findings.push_back(&finding);
    }
  }
  std::stable_sort(findings.begin(), findings.end(), [](const Finding* a, const Finding* b) {
    return std::tie(a->first_index, a->id, a->origin) < std::tie(b->first_index, b->id, b->origin);
  });
  std::map<std::string, std::string> first_with_key;
  std::map<std::string, std::string> renamed;
  for (Finding* finding : findings) {
    // With no key, a group is an older version's guess.
    if (finding->key.empty()) finding->group = finding->id;
    if (finding->key.empty() || finding->group != finding->id) continue;
    renamed[finding->id] = first_with_key.emplace(finding->key, finding->id).first->second;
  }
  for (Finding* finding : findings) {
    if (renamed.contains(finding->group)) finding->group = renamed[finding->group];
  }
}

}  // namespace lockstep
