#include "reports/terminal.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "program/finding_io.h"
#include "reports/compiler_coverage.h"
#include "reports/conclusion.h"
#include "reports/scorecard.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// In characters: the later bytes of a UTF-8 sequence take no room.
size_t Width(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string Columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&line, row[i], std::string(widths[i] - Width(row[i]) + 2, ' '));
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string Indented(const std::string& text, int spaces) {
  std::string indented;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&indented, std::string(spaces, ' '), Printable(line), "\n");
  }
  return indented;
}

std::string FindingDetails(const Finding& finding) {
  constexpr size_t kMaxListingBytes = 2400;
  std::vector<std::vector<std::string>> results;
  for (const Finding::Result& result : ResultsAndCulprit(finding)) {
    results.push_back({result.source + ":", OneLine(result.text)});
  }
  return absl::StrCat(
      Indented(Title(finding), 2), Indented(Printable(finding.listing, kMaxListingBytes)),
      finding.elements || !finding.has_program() ? Indented(OneLine(finding.message, 600), 2) : "",
      Indented(Columns(results), 2));
}

std::string MatrixText(const Summary& summary) {
  std::vector<std::vector<std::string>> rows = {{"case"}, {""}};
  for (const std::string& label : summary.columns) {
    const auto run = std::find_if(summary.runs.begin(), summary.runs.end(),
                                  [&](const Run& r) { return r.target.Label() == label; });
    rows[0].push_back(OneLine(run->target.name, 40));
    rows[1].push_back(OneLine(absl::StrCat(run->target.version, " ", run->target.device)));
  }
  std::string remarks;
  for (const Summary::Row& row : summary.rows) {
    std::vector<std::string> cells = {OneLine(row.name)};
    for (const std::string& target : summary.columns) {
      const auto found = row.by_target.find(target);
      cells.push_back(found == row.by_target.end() ? "-" : CellText(found->second));
      if (found == row.by_target.end()) continue;
      const CaseResult& result = found->second;
      const bool fails = StatusOf(result, "conform") != kNothingNew;
      if (result.passes_unexpectedly() || fails) {
        absl::StrAppend(&remarks, fails ? "FAILS  " : "PASSES ", OneLine(row.name), " on ",
                        OneLine(target), ": ",
                        fails ? "" : "it was expected to fail: ", OneLine(result.detail), "\n");
      }
    }
    if (!row.is_op_cell) rows.push_back(std::move(cells));
  }
  const std::vector<Scorecard> scorecards = ScorecardsOf(summary);
  return absl::StrCat(scorecards.empty() || rows.size() > 2 ? Columns(rows) + "\n" : "", remarks,
                      remarks.empty() ? "" : "\n",
                      scorecards.empty() ? "" : Columns(SharesTable(scorecards)) + "\n");
}

std::string SummaryText(const Summary& summary, const std::string& out) {
  std::string text = absl::StrCat(OneLine(absl::StrJoin(summary.targets, ", "), 2000), "\n",
                                  VerdictsPhrase(summary), ", in ", Duration(summary.wall_seconds),
                                  " (", Duration(summary.cpu_seconds), " of CPU time).\n",
                                  ComparedPhrase(summary), "\n");
  for (const std::string& reason : ReasonPhrases(summary)) text += Indented(reason, 2);
  text += Indented(CoveragePhrase(summary.counts), 0);
  for (const Problem& problem : ProblemsOf(summary)) {
    absl::StrAppend(&text, OneLine(problem.text, 2000), "\n");
  }
  for (const std::string& caveat : Caveats(summary))
    absl::StrAppend(&text, OneLine(caveat, 2000), "\n");
  if (out.empty()) return text;

  std::vector<std::vector<std::string>> rows;
  for (const Finding& finding : summary.findings) {
    rows.push_back({StatusName(finding.status), finding.id, Plural(finding.op_count, "op"),
                    Plural(finding.hits, "hit"), OneLine(Title(finding))});
  }
  absl::StrAppend(&text, Headline(summary), ".\n", Indented(Columns(rows), 2));
  if (summary.Count(FindingStatus::kNew) > 0) {
    const Finding& first = summary.findings.front();
    absl::StrAppend(
        &text, "Replay: ", ReplayCommand(first, absl::StrCat(out, "/findings/", first.id)), "\n");
  }
  return absl::StrCat(text, "Report: ", out, "/index.html\n");
}

}  // namespace lockstep
