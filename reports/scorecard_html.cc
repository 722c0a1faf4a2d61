#include <set>

#include "absl/strings/str_cat.h"
#include "reports/html_parts.h"
#include "reports/scorecard.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

using html::Escaped;
using html::Row;
using html::Tag;
using html::Text;

// So that colour is not the only sign.
constexpr std::array<const char*, kScoreNames.size()> kMarks = {"\u00b7", "W", "R", "u", "^", "?"};

std::string Mark(Score score, const std::string& attributes = "") {
  return absl::StrCat("<a class=\"score ", ScoreName(score), "\"", attributes, ">",
                      kMarks[static_cast<size_t>(score)], "</a>");
}

std::string CellHtml(const Scorecard& scorecard, const CellName& name) {
  const auto found = scorecard.cells.find(name);
  if (found == scorecard.cells.end()) return "";
  const CaseResult& result = *found->second;
  std::string attributes = absl::StrCat(
      " title=\"", Escaped(absl::StrCat(name.Text(), ": ", CellText(result), " ", result.detail)),
      "\"");
  if (!result.finding.empty()) {
    absl::StrAppend(&attributes, " href=\"findings/", Escaped(result.finding), "/repro.py\"");
  }
  return Mark(ScoreOf(result), attributes);
}

std::string Grid(const Scorecard& scorecard) {
  std::set<std::string> ops;
  std::set<DType> dtypes;
  for (const auto& [name, result] : scorecard.cells) {
    ops.insert(name.op);
    dtypes.insert(name.dtype);
  }
  std::vector<std::string> titles = {"op"};
  for (const DType dtype : dtypes) titles.emplace_back(DTypeName(dtype));
  std::string rows;
  for (const std::string& op : ops) {
    std::string cells = Text("td", op);
    for (const DType dtype : dtypes) {
      cells += Tag(
          "td", CellHtml(scorecard, {op, dtype, false}) + CellHtml(scorecard, {op, dtype, true}));
    }
    rows += Tag("tr", cells);
  }
  return Tag("table", Text("caption", scorecard.target) + Tag("thead", Row(titles, "th")) + rows,
             "grid");
}

}  // namespace

std::string ScorecardHtml(const std::vector<Scorecard>& scorecards) {
  if (scorecards.empty()) return "";
  std::string shares;
  for (const std::vector<std::string>& row : SharesTable(scorecards)) {
    shares += Row(row, shares.empty() ? "th" : "td");
  }
  std::string legend = "Forward, then backward. A failing cell links to its reproducer. ";
  for (size_t i = 0; i < kScoreNames.size(); ++i) {
    absl::StrAppend(&legend, Mark(static_cast<Score>(i)), " ", kScoreNames[i], " ");
  }
  std::string grids;
  for (const Scorecard& scorecard : scorecards) grids += Grid(scorecard);
  return absl::StrCat(Text("h2", "Scorecard"), Tag("div", Tag("table", shares, "matrix"), "scroll"),
                      Tag("p", legend, "quiet"), Tag("div", grids, "grids"));
}

}  // namespace lockstep
