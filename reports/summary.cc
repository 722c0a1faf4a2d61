#include "reports/summary.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "reports/scorecard.h"

namespace lockstep {
namespace {

// Findings that share a group or an ID are one bug, and the first in this order stands for it. A
// campaign investigates programs in the order of their index, so shards agree with one run.
bool StandsBefore(const Finding* a, const Finding* b) {
  return std::tie(a->status, a->first_index, a->id, a->origin) <
         std::tie(b->status, b->first_index, b->id, b->origin);
}

void AddOnce(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

void CombineFindings(Summary& summary) {
  std::vector<const Finding*> all;
  std::map<const Finding*, std::string> target_of;
  for (const Run& run : summary.runs) {
    for (const Finding& finding : run.findings) {
      all.push_back(&finding);
      target_of[&finding] = run.target.Label();
    }
  }
  std::stable_sort(all.begin(), all.end(), StandsBefore);

  std::map<std::string, size_t> position;
  for (const Finding* finding : all) {
    auto found = position.find(finding->group);
    if (found == position.end()) found = position.find(finding->id);
    const size_t index = found == position.end() ? summary.findings.size() : found->second;
    if (index == summary.findings.size()) {
      summary.findings.push_back(*finding);
    } else if (finding->hits > 0) {
      Finding& bug = summary.findings[index];
      bug.hits += finding->hits;
      std::erase_if(bug.common_ops,
                    [&](const std::string& op) { return !finding->common_ops.contains(op); });
    }
    position.emplace(finding->group, index);
    position.emplace(finding->id, index);
    const std::string& id = summary.findings[index].id;
    summary.seen_on[id].emplace(target_of[finding], finding->status);
    if (finding->id != id) summary.variants[id].insert(finding->id);
  }
}

void FindMissingShards(Summary& summary) {
  std::map<std::string, std::set<int>> present;
  for (const Run& run : summary.runs) present[run.CampaignKey()].insert(run.shard);
  std::set<std::pair<int, int>> missing;
  for (const Run& run : summary.runs) {
    const std::set<int>& shards = present[run.CampaignKey()];
    if (run.shard != *shards.begin()) continue;
    for (int shard = 0; shard < run.shard_count; ++shard) {
      if (!shards.contains(shard)) missing.emplace(run.shard_count, shard);
    }
  }
  for (const auto& [count, shard] : missing) {
    summary.missing_shards.push_back(absl::StrCat(shard, "/", count));
  }
}

}  // namespace

int64_t Summary::Count(Verdict verdict) const {
  return CountOf(counts, "verdicts", VerdictName(verdict));
}

int64_t Summary::Compared() const {
  return Count(Verdict::kAgree) + Count(Verdict::kDiverged) - CountOf(counts, "judged", "upstream");
}

int Summary::Count(FindingStatus status) const {
  return static_cast<int>(
      std::count_if(findings.begin(), findings.end(),
                    [&](const Finding& finding) { return finding.status == status; }));
}

const Finding* Summary::Find(const std::string& id) const {
  const auto found = std::ranges::find(findings, id, &Finding::id);
  if (found != findings.end()) return &*found;
  for (const Run& run : runs) {
    const auto variant = std::ranges::find(run.findings, id, &Finding::id);
    if (variant != run.findings.end()) return &*variant;
  }
  return nullptr;
}

Summary Summarise(std::vector<Run> runs) {
  Summary summary{.runs = std::move(runs)};
  std::map<std::string, size_t> row_of;
  for (const Run& run : summary.runs) {
    const std::string label = run.target.Label();
    AddOnce(summary.targets, label);
    if (!run.cases.empty()) AddOnce(summary.columns, label);
    summary.finished &= run.finished;
    summary.programs += run.programs;
    summary.started = summary.started == 0 ? run.started : std::min(summary.started, run.started);
    summary.cpu_seconds += run.cpu_seconds;
    summary.wall_seconds += run.wall_seconds;
    AddCounts(summary.counts, run.counts);
    for (const CaseResult& result : run.cases) {
      const auto [row, is_new] = row_of.emplace(result.name, summary.rows.size());
      if (is_new) summary.rows.push_back({result.name, CellName::Parse(result.name).has_value()});
      summary.rows[row->second].by_target[label] = result;
    }
  }
  CombineFindings(summary);
  // A shard that was not merged is not missing the others.
  if (std::ranges::any_of(summary.runs, &Run::merged) ||
      summary.runs.size() > summary.targets.size()) {
    FindMissingShards(summary);
  }
  return summary;
}

}  // namespace lockstep
