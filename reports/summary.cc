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
  const auto rank = [](const Finding* f) {
    return std::tuple(f->status, f->id != f->group, f->first_index, f->id, f->origin);
  };
  return rank(a) < rank(b);
}

// A wrong number that nobody is told of does the most harm.
int Urgency(DivergenceKind kind) {
  if (IsMinor(kind)) return 4;
  if (kind <= DivergenceKind::kError) return kind == DivergenceKind::kError ? 3 : 2;
  if (kind == DivergenceKind::kAccuracy) return 0;
  return kind >= DivergenceKind::kValue && kind <= DivergenceKind::kGradient ? 0 : 1;
}

// Within one run, an experiment has told them apart.
void FindLookalikes(Summary& summary) {
  const auto manner = [](const Finding& f) { return f.key.substr(0, f.key.find(kKeySeparator)); };
  const auto in_one_run = [&](const Finding& a, const Finding& b) {
    return std::ranges::any_of(summary.runs, [&](const Run& run) {
      return std::ranges::count(run.findings, a.id, &Finding::id) > 0 &&
             std::ranges::count(run.findings, b.id, &Finding::id) > 0;
    });
  };
  for (const Finding& a : summary.findings) {
    if (a.status != FindingStatus::kNew || a.key.empty()) continue;
    for (const Finding& b : summary.findings) {
      if (b.status != FindingStatus::kNew || manner(a) != manner(b)) continue;
      const bool share_a_part = std::ranges::find_first_of(a.core, b.core) != a.core.end();
      if (share_a_part && !in_one_run(a, b)) summary.maybe_same[a.id].insert(b.id);
    }
  }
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
    } else {
      summary.findings[index].hits += finding->hits;
    }
    position.emplace(finding->group, index);
    position.emplace(finding->id, index);
    const std::string& id = summary.findings[index].id;
    summary.seen_on[id].emplace(target_of[finding], finding->status);
    if (finding->id != id) summary.variants[id].insert(finding->id);
  }
  std::ranges::stable_sort(summary.findings, {}, [](const Finding& finding) {
    return std::tuple(finding.status, Urgency(finding.signature.symptom.kind), finding.first_index);
  });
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

int64_t Summary::Screened() const { return CountOf(counts, "verdicts", kScreened); }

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
  if (summary.runs.size() > 1) FindLookalikes(summary);
  // A shard that was not merged is not missing the others.
  if (std::ranges::any_of(summary.runs, &Run::merged) ||
      summary.runs.size() > summary.targets.size()) {
    FindMissingShards(summary);
  }
  return summary;
}

}  // namespace lockstep
