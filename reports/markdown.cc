#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "program/finding_io.h"
#include "reports/conclusion.h"
#include "reports/reports.h"
#include "reports/scorecard.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// Text that stays text in a paragraph or a table cell.
std::string Text(const std::string& text) {
  const std::string line = OneLine(text);
  std::string escaped;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool inside_word = i > 0 && i + 1 < line.size() && absl::ascii_isalnum(line[i - 1]) &&
                             absl::ascii_isalnum(line[i + 1]);
    if (c == '<' || c == '&') {
      escaped += c == '<' ? "&lt;" : "&amp;";
    } else {
      if (absl::StrContains("\\`*[]|#~$@>", c) || (c == '_' && !inside_word)) escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

// A fence longer than any that the text holds.
std::string Block(const std::string& text, const char* language = "") {
  std::string fence = "```";
  while (absl::StrContains(text, fence)) fence += '`';
  return absl::StrCat(fence, language, "\n", absl::StripSuffix(Printable(text, 1 << 20), "\n"),
                      "\n", fence, "\n\n");
}

std::string TableRow(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) absl::StrAppend(&row, " ", Text(cell), " |");
  return row + "\n";
}

std::string TableHead(const std::vector<std::string>& titles) {
  std::string head = TableRow(titles) + "|";
  for (size_t i = 0; i < titles.size(); ++i) head += "---|";
  return head + "\n";
}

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
                     Block(absl::StrCat(finding.has_program() ? finding.listing : finding.source,
                                        "\n", finding.message)),
                     Block(ReplayCommand(finding, "findings/" + finding.id), "sh")));
  }
  return AsManyAsFit(parts);
}

std::string IssueDraft(const Finding& finding, const std::string& reproducer) {
  constexpr size_t kMaxInlineReproducer = 20'000;
  const Setup& target = finding.target;
  std::string page = absl::StrCat("# ", Text(absl::StrCat(target.name, ": ", Title(finding))),
                                  "\n\n", Block(finding.message));
  if (finding.status == FindingStatus::kFlaky) {
    page += "This showed during a campaign, and did not show again alone in a fresh worker.\n\n";
  }
  if (!finding.note.empty() || !finding.link.empty()) {
    absl::StrAppend(&page, "Note: ", Text(absl::StrCat(finding.note, " ", finding.link)), "\n\n");
  }
  page += finding.has_program()
              ? absl::StrCat("## Program\n\n", Block(finding.listing), "## Expected and actual\n\n")
              : "## Where\n\n";
  if (const auto& elements = finding.elements) {
    absl::StrAppend(&page, "Wrong elements: ", Thousands(elements->wrong), " of ",
                    Thousands(elements->total), ". The worst is at index (",
                    absl::StrJoin(elements->worst_index, ", "), ").\n\n");
  }
  page += TableHead({"Source", "Result"});
  for (const Finding::Result& result : finding.results) {
    page += TableRow({result.source, result.text});
  }
  absl::StrAppend(&page, "\nThe first stage that goes wrong is ",
                  Text(StagePhrase(finding.signature.symptom)), ", on call ", finding.call + 1,
                  ".\n\n");
  if (!finding.trace.empty()) absl::StrAppend(&page, "## Trace\n\n", Block(finding.trace));
  absl::StrAppend(&page, "## Versions\n\n- ", Text(target.Label()), "\n");
  if (!target.details.empty()) absl::StrAppend(&page, "- ", Text(target.details), "\n");
  absl::StrAppend(&page, "- Found by Lockstep: ", Text(finding.origin), "\n\n## Reproducer\n\n",
                  Block(ReplayCommand(finding, "program.txtpb"), "sh"));
  if (!finding.has_program()) return page;
  page += "`repro.py` needs no Lockstep. Its first line says what its exit status means.\n\n";
  if (reproducer.size() <= kMaxInlineReproducer) page += Block(reproducer, "python");
  return page;
}

}  // namespace lockstep
