#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reports/conclusion.h"
#include "reports/markdown_text.h"
#include "reports/reports.h"
#include "reports/scorecard.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

using markdown::Block;
using markdown::TableHead;
using markdown::TableRow;
using markdown::Text;

// Only the cases that need a look: the whole matrix is in index.html.
void AddCaseTable(const Summary& summary, std::vector<std::string>& parts) {
  std::vector<std::string> titles = summary.columns;
  titles.insert(titles.begin(), "Case");
  std::string head = "\n" + TableHead(titles);
  for (const Summary::Row& row : summary.rows) {
    const auto fails = [](const auto& cell) { return cell.second.verdict == Verdict::kDiverged; };
    if (row.is_op_cell && std::ranges::none_of(row.by_target, fails)) continue;
    std::vector<std::string> cells = {row.name};
    for (const std::string& target : summary.columns) {
      const auto result = row.by_target.find(target);
      cells.push_back(result == row.by_target.end() ? "" : CellText(result->second));
    }
    if (std::any_of(cells.begin() + 1, cells.end(), [](const auto& c) { return c != "ok"; })) {
      parts.push_back(std::exchange(head, "") + TableRow(cells));
    }
  }
}

// GitHub drops a job summary of over 1 MiB.
std::string AsManyAsFit(const std::vector<std::string>& parts) {
  constexpr size_t kMaxPageBytes = 900'000;
  std::string page;
  for (const std::string& part : parts) {
    if (page.size() + part.size() > kMaxPageBytes) return page + "\nThe rest is in index.html.\n";
    page += part;
  }
  return page;
}

}  // namespace

std::string SummaryMarkdown(const Summary& summary) {
  std::vector<std::string> parts = {absl::StrCat(
      "## Lockstep: ", Headline(summary), "\n\n", Text(absl::StrJoin(summary.targets, ", ")), ": ",
      VerdictsPhrase(summary), ", in ", Duration(summary.cpu_seconds), " of CPU time.\n\n",
      ComparedPhrase(summary), "\n")};
  for (const std::string& reason : ReasonPhrases(summary)) {
    parts.push_back(absl::StrCat("\n- ", Text(reason), "\n"));
  }
  for (const Problem& problem : ProblemsOf(summary)) {
    parts.push_back(absl::StrCat("\n**", Text(problem.text), "**\n"));
  }
  for (const std::string& caveat : Caveats(summary)) {
    parts.push_back(absl::StrCat("\n", Text(caveat), "\n"));
  }
  if (const std::vector<Scorecard> scorecards = ScorecardsOf(summary); !scorecards.empty()) {
    const std::vector<std::vector<std::string>> table = SharesTable(scorecards);
    parts.push_back("\n" + TableHead(table.front()));
    for (size_t i = 1; i < table.size(); ++i) parts.push_back(TableRow(table[i]));
  }
  if (!summary.findings.empty()) {
    parts.push_back("\n" + TableHead({"Status", "Finding", "What", "Ops", "Hits", "Note"}));
  }
  for (const Finding& finding : summary.findings) {
    parts.push_back(TableRow({StatusName(finding.status), finding.id, Title(finding),
                              absl::StrCat(finding.op_count), Thousands(finding.hits),
                              absl::StrCat(finding.note, " ", finding.link)}));
  }
  AddCaseTable(summary, parts);
  for (const Finding& finding : summary.findings) {
    if (finding.status != FindingStatus::kNew) continue;
    parts.push_back(
        absl::StrCat("\n### ", Text(finding.id), "\n\n",
                     Block(absl::StrCat(finding.listing.empty() ? finding.source : finding.listing,
                                        "\n", finding.message)),
                     Block(ReplayCommand(finding, "findings/" + finding.id), "sh")));
  }
  return AsManyAsFit(parts);
}

}  // namespace lockstep
