#include "reports/scorecard.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "reports/wording.h"

namespace lockstep {

std::string CellName::Text() const {
  return absl::StrCat("ops/", op, "/", DTypeName(dtype), backward ? "/backward" : "/forward");
}

std::optional<CellName> CellName::Parse(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, '/');
  if (parts.size() != 4) return std::nullopt;
  for (const DType dtype : kStorageDTypes) {
    const CellName name{parts[1], dtype, parts[3] == "backward"};
    if (name.Text() == text) return name;
  }
  return std::nullopt;
}

Score ScoreOf(const CaseResult& result) {
  if (result.verdict == Verdict::kAgree) return Score::kAgree;
  if (result.verdict == Verdict::kUnsupported) return Score::kUnsupported;
  if (result.verdict != Verdict::kDiverged) return Score::kInconclusive;
  if (result.upstream) return Score::kUpstream;
  return result.kind <= DivergenceKind::kError ? Score::kRaises : Score::kWrong;
}

const char* ScoreName(Score score) { return kScoreNames[static_cast<size_t>(score)]; }

Scorecard::Shares Scorecard::SharesOf(bool backward) const {
  Shares shares = {};
  for (const auto& [name, result] : cells) {
    if (name.backward == backward) ++shares[static_cast<size_t>(ScoreOf(*result))];
  }
  return shares;
}

std::vector<Scorecard> ScorecardsOf(const Summary& summary) {
  std::vector<Scorecard> scorecards;
  for (const std::string& target : summary.columns) {
    Scorecard scorecard{target};
    for (const Summary::Row& row : summary.rows) {
      const std::optional<CellName> name = CellName::Parse(row.name);
      const auto result = row.by_target.find(target);
      if (name && result != row.by_target.end()) scorecard.cells[*name] = &result->second;
    }
    if (!scorecard.cells.empty()) scorecards.push_back(std::move(scorecard));
  }
  return scorecards;
}

std::vector<std::vector<std::string>> SharesTable(const std::vector<Scorecard>& scorecards) {
  std::vector<std::vector<std::string>> rows = {{"target", "", "cells"}};
  rows.front().insert(rows.front().end(), kScoreNames.begin(), kScoreNames.end());
  for (const Scorecard& scorecard : scorecards) {
    for (const bool backward : {false, true}) {
      const Scorecard::Shares shares = scorecard.SharesOf(backward);
      const int64_t total = std::accumulate(shares.begin(), shares.end(), int64_t{0});
      if (total == 0) continue;
      rows.push_back(
          {OneLine(scorecard.target), backward ? "backward" : "forward", Thousands(total)});
      for (const int64_t count : shares) {
        rows.back().push_back(count == 0 ? "-"
                                         : absl::StrCat(Percent(count, total), " (", count, ")"));
      }
    }
  }
  return rows;
}

}  // namespace lockstep
