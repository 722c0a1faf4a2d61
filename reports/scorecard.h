#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "program/dtype.h"
#include "reports/summary.h"

// The results of `conform --ops`. They are stored as cases, whose names say where they belong.
namespace lockstep {

struct CellName {
  std::string op;
  DType dtype = DType::kFloat32;
  bool backward = false;

  // Such as "ops/tanh/float32/backward".
  std::string Text() const;
  static std::optional<CellName> Parse(const std::string& text);

  auto operator<=>(const CellName&) const = default;
};

enum class Score : uint8_t { kAgree, kWrong, kRaises, kUnsupported, kUpstream, kInconclusive };
inline constexpr std::array kScoreNames = {"agree",       "wrong",    "raises",
                                           "unsupported", "upstream", "inconclusive"};

Score ScoreOf(const CaseResult& result);
const char* ScoreName(Score score);

// Of one target.
struct Scorecard {
  using Shares = std::array<int64_t, kScoreNames.size()>;

  std::string target;
  std::map<CellName, const CaseResult*> cells;

  Shares SharesOf(bool backward) const;
};

// Empty unless the summary has such cases. They point into it.
std::vector<Scorecard> ScorecardsOf(const Summary& summary);

// A heading, and a row for each target and direction.
std::vector<std::vector<std::string>> SharesTable(const std::vector<Scorecard>& scorecards);

// The table and the grids, for index.html.
std::string ScorecardHtml(const std::vector<Scorecard>& scorecards);

}  // namespace lockstep
