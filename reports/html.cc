#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "program/embedded_file.h"
#include "program/features.h"
#include "program/finding_io.h"
#include "program/op_spec.h"
#include "reports/compiler_coverage.h"
#include "reports/conclusion.h"
#include "reports/html_parts.h"
#include "reports/reports.h"
#include "reports/scorecard.h"
#include "reports/wording.h"

namespace lockstep {

std::vector<EmbeddedFile> StyleFiles();

namespace {

using html::Escaped;
using html::Row;
using html::Tag;
using html::Text;

constexpr std::array kStatuses = {FindingStatus::kNew, FindingStatus::kKnown, FindingStatus::kFixed,
                                  FindingStatus::kFlaky, FindingStatus::kUpstream};

std::string Date(int64_t unix_time, const char* format) {
  return absl::FormatTime(format, absl::FromUnixSeconds(unix_time), absl::UTCTimeZone());
}

// A cell for each element, with the last dimension across.
std::string Picture(const ElementDifference& elements) {
  constexpr int64_t kMaxColumns = 64;
  const auto count = static_cast<int64_t>(elements.map.size());
  if (count == 0) return "";
  const int64_t columns =
      std::clamp<int64_t>(elements.sizes.empty() ? 1 : elements.sizes.back(), 1, kMaxColumns);
  const int64_t rows = (count + columns - 1) / columns;
  // A tall tensor goes on in further blocks to the right.
  const int64_t block_rows = std::max<int64_t>(16, (rows * (columns + 1) + 127) / 128);
  const int step = count <= 256 ? 16 : 7;
  std::string cells;
  for (int64_t i = 0; i < count; ++i) {
    const char mark = elements.map[i];
    const int64_t row = i / columns;
    absl::StrAppendFormat(&cells, R"(<rect class="%s" x="%d" y="%d" width="%d" height="%d"/>)",
                          mark == 'X'   ? "new"
                          : mark == '?' ? "flaky"
                                        : "right",
                          (row / block_rows * (columns + 1) + i % columns) * step,
                          row % block_rows * step, step - 1, step - 1);
  }
  const std::string caption = absl::StrCat(
      "Shape [", absl::StrJoin(elements.sizes, ", "), "]: ", Thousands(elements.wrong), " of ",
      Thousands(elements.total), " wrong (red); grey is right, amber undecided.",
      count < elements.total ? absl::StrCat(" The first ", Thousands(count), " are shown.") : "");
  return Tag("figure", absl::StrFormat(R"(<svg role="img" width="%d" height="%d">%s</svg>%s)",
                                       (rows + block_rows - 1) / block_rows * (columns + 1) * step,
                                       std::min(rows, block_rows) * step, cells,
                                       Text("figcaption", caption)));
}

std::string Link(const std::string& address, const std::string& text) {
  return absl::StrCat("<a href=\"", Escaped(address), "\">", Escaped(text), "</a> ");
}

std::string FindingHtml(const Summary& summary, const Finding& finding) {
  const std::string status = StatusName(finding.status);
  const std::string folder = "findings/" + finding.id;
  // With many, their titles have to fit on the first screen.
  const bool is_open =
      finding.status == FindingStatus::kNew && summary.Count(FindingStatus::kNew) <= 3;
  std::string html = Tag(
      "summary", absl::StrCat(Text("span", status, "badge " + status), Text("b", Title(finding)),
                              Text("span",
                                   absl::StrCat(Plural(finding.op_count, "op"), ", ",
                                                Plural(finding.hits, "hit"), ", ", finding.id),
                                   "quiet")));
  const bool is_web_link =
      absl::StartsWith(finding.link, "https://") || absl::StartsWith(finding.link, "http://");
  if (!finding.note.empty() || !finding.link.empty()) {
    html += Tag(
        "p", absl::StrCat(Escaped(finding.note), " ",
                          is_web_link ? Link(finding.link, finding.link) : Escaped(finding.link)));
  }
  absl::StrAppend(&html, Text("p", finding.message),
                  finding.listing.empty() ? "" : Text("pre", finding.listing));
  if (finding.elements) html += Picture(*finding.elements);
  std::string results;
  for (const Finding::Result& result : ResultsAndCulprit(finding)) {
    results += Tag("tr", Text("th", result.source) + Text("td", result.text));
  }
  html += Tag("table", results);
  if (!finding.trace.empty()) {
    html += Tag("details", Text("summary", "Trace") + Text("pre", finding.trace));
  }
  html += Text("pre", ReplayCommand(finding, folder));
  std::string footer;
  for (const char* file : {"report.md", "repro.py", "program.txtpb"}) {
    if (file == std::string("program.txtpb") && !finding.has_program()) break;
    footer += Link(absl::StrCat(folder, "/", file), file);
    if (finding.listing.empty() && !finding.has_program()) break;
  }
  footer += Escaped(absl::StrCat("From ", finding.origin, "."));
  for (const auto& [target, status_there] : summary.seen_on.at(finding.id)) {
    footer += Escaped(absl::StrCat(" On ", target, ": ", StatusName(status_there), "."));
  }
  for (const auto& [title, by_id] : {std::pair(" Taken for the same bug: ", &summary.variants),
                                     std::pair(" Maybe the same: ", &summary.maybe_same)}) {
    const auto others = by_id->find(finding.id);
    if (others == by_id->end()) continue;
    footer += title;
    for (const std::string& id : others->second) {
      footer += Link(absl::StrCat("findings/", id, "/report.md"), id);
    }
  }
  return absl::StrCat("<details class=\"finding\" id=\"", Escaped(finding.id), "\"",
                      is_open ? " open>" : ">", html, Tag("p", footer, "quiet"), "</details>\n");
}

std::string MatrixCell(const CaseResult& result) {
  const char* style = "known";
  if (result.verdict == Verdict::kAgree) {
    style = result.expected_to_fail ? "flaky" : "fixed";
  } else if (StatusOf(result, "conform") != kNothingNew) {
    style = "new";
  }
  return absl::StrCat("<td class=\"", style, "\" title=\"", Escaped(result.detail), "\">",
                      Escaped(CellText(result)), "</td>");
}

std::string Matrix(const Summary& summary) {
  if (std::ranges::all_of(summary.rows, &Summary::Row::is_op_cell)) return "";
  std::vector<std::string> titles = summary.columns;
  titles.insert(titles.begin(), "Case");
  std::string rows = Row(titles, "th");
  for (const Summary::Row& row : summary.rows) {
    if (row.is_op_cell) continue;
    std::string cells = Text("td", row.name);
    for (const std::string& target : summary.columns) {
      const auto result = row.by_target.find(target);
      cells += result == row.by_target.end() ? Text("td", "") : MatrixCell(result->second);
    }
    rows += Tag("tr", cells);
  }
  return Text("h2", "Conformance") + Tag("div", Tag("table", rows, "matrix"), "scroll");
}

std::string FamilyTable(const Summary& summary) {
  const auto share = [&](const char* group, const std::string& name) {
    return Percent(CountOf(summary.counts, group, name), summary.programs);
  };
  std::vector<std::string> titles = {"Family", "Programs"};
  for (size_t j = 1; j < kFamilies.size(); ++j) {
    titles.push_back(absl::StrCat("with ", FamilyName(kFamilies[j])));
  }
  std::string rows = Row(titles, "th");
  for (size_t i = 0; i < kFamilies.size(); ++i) {
    const std::string family = FamilyName(kFamilies[i]);
    std::vector<std::string> cells = {family, share("families", family)};
    for (size_t j = 1; j < kFamilies.size(); ++j) {
      const std::string pair = absl::StrCat(family, "+", FamilyName(kFamilies[j]));
      cells.push_back(
          j <= i ? ""
                 : absl::StrCat(share("pairs", pair), " (", share("interacting_pairs", pair), ")"));
    }
    rows += Row(cells);
  }
  return Tag("div", Tag("table", rows), "scroll") +
         Text("p", "In brackets: one is nested in the other, or both touch one tensor.", "quiet");
}

std::string PartsHtml(const PartsReached& parts) {
  std::string names;
  for (const auto& [name, count] : parts.programs) {
    names += Text("span", absl::StrCat(name, " ", Thousands(count)), count > 0 ? "" : "none");
  }
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [name, reason] : parts.left_out) by_reason[reason].push_back(name);
  std::string html =
      Text("summary", absl::StrCat(parts.reached(), " of the compiler's ", parts.programs.size(),
                                   " ", parts.sort, " were reached; programs for each")) +
      Tag("div", names, "ops");
  for (const auto& [reason, left_out] : by_reason) {
    html += Text("p", absl::StrCat("Left out (", reason, "): ", absl::StrJoin(left_out, ", ")),
                 "quiet");
  }
  return Tag("details", html);
}

std::string Coverage(const Summary& summary) {
  std::string ops;
  int used = 0;
  for (const OpSpec& spec : OpCatalogue()) {
    const int64_t count = CountOf(summary.counts, "ops", spec.name);
    used += count > 0;
    ops += Text("span", absl::StrCat(spec.name, " ", Thousands(count)), count > 0 ? "" : "none");
  }
  std::string html =
      absl::StrCat(Text("h2", "Coverage"), FamilyTable(summary),
                   Tag("details", Text("summary", absl::StrCat(used, " of ", OpCatalogue().size(),
                                                               " ops ran; programs for each")) +
                                      Tag("div", ops, "ops")));
  for (const PartsReached& parts : CompilerCoverageOf(summary.counts)) html += PartsHtml(parts);
  std::string elements = Row({"Compared", "Elements", "Undecided"}, "th");
  for (const std::string what : {"values", "gradients"}) {
    const int64_t compared = CountOf(summary.counts, what + "_compared", "all");
    elements += Row({what, Thousands(compared),
                     Percent(CountOf(summary.counts, what + "_undecided", "all"), compared)});
  }
  html += Tag("table", elements);
  if (const auto tally = summary.counts.find("unsupported"); tally != summary.counts.end()) {
    std::string rows = Row({"Unsupported", "Programs"}, "th");
    for (const auto& [reason, count] : tally->second) rows += Row({reason, Thousands(count)});
    html += Tag("table", rows);
  }
  return html;
}

// A stacked bar for each run.
std::string Chart(const std::vector<HistoryPoint>& points) {
  constexpr int kHeight = 90;
  constexpr int kTop = 16;
  const int step = std::clamp(1040 / static_cast<int>(points.size()), 16, 52);
  const auto total = [](const HistoryPoint& point) {
    int sum = 0;
    for (const int count : point.findings) sum += count;
    return sum;
  };
  int most = 1;
  for (const HistoryPoint& point : points) most = std::max(most, total(point));
  std::string bars;
  for (size_t i = 0; i < points.size(); ++i) {
    const HistoryPoint& point = points[i];
    const size_t x = i * step;
    double y = kTop + kHeight;
    for (const FindingStatus status : kStatuses) {
      const int count = point.findings[static_cast<int>(status)];
      const double height = 1.0 * kHeight * count / most;
      y -= height;
      absl::StrAppendFormat(
          &bars,
          R"(<rect class="%s" x="%d" y="%.1f" width="%d" height="%.1f"><title>%s: %d %s in %s</title></rect>)",
          StatusName(status), x, y, step * 2 / 3, height, Date(point.started, "%Y-%m-%d %H:%M"),
          count, StatusName(status), Plural(point.programs, "program"));
    }
    absl::StrAppendFormat(&bars, R"(<text x="%d" y="%.1f">%d</text>)", x, y - 4, total(point));
    if (step >= 40 || i % 3 == 0) {
      absl::StrAppendFormat(&bars, R"(<text x="%d" y="%d">%s</text>)", x, kTop + kHeight + 14,
                            Date(point.started, "%m-%d"));
    }
  }
  std::string legend = "A bar for each run in this folder, the latest on the right: ";
  for (const FindingStatus status : kStatuses) {
    legend += Text("b", StatusName(status), StatusName(status));
  }
  return Text("h2", "Findings over time") +
         Tag("figure", absl::StrFormat(R"(<svg role="img" width="%d" height="%d">%s</svg>%s)",
                                       points.size() * step + 20, kTop + kHeight + 20, bars,
                                       Tag("figcaption", legend)));
}

}  // namespace

HistoryPoint HistoryPointOf(const Summary& summary) {
  HistoryPoint point{summary.started, summary.programs, std::vector<int>(kStatuses.size())};
  for (const Finding& finding : summary.findings)
    ++point.findings[static_cast<int>(finding.status)];
  return point;
}

std::string IndexHtml(const Summary& summary, const std::vector<HistoryPoint>& history) {
  const std::string title = absl::StrCat("Lockstep: ", absl::StrJoin(summary.targets, ", "));
  std::string body =
      Text("h1", title) + Text("p", absl::StrCat(VerdictsPhrase(summary), ". Started ",
                                                 Date(summary.started, "%Y-%m-%d %H:%M UTC"), "; ",
                                                 Duration(summary.cpu_seconds), " of CPU time."));
  body += Text("p", ComparedPhrase(summary));
  for (const std::string& reason : ReasonPhrases(summary)) body += Text("p", reason, "quiet");
  for (const Problem& problem : ProblemsOf(summary))
    body += Tag("p", Text("b", problem.text), "new");
  for (const std::string& caveat : Caveats(summary)) body += Text("p", caveat, "quiet");
  std::string tiles;
  for (const FindingStatus status : kStatuses) {
    const int count = summary.Count(status);
    if (status == FindingStatus::kUpstream && count == 0) continue;
    tiles += Tag("div", Text("b", Thousands(count)) + StatusName(status),
                 absl::StrCat("tile ", count > 0 ? StatusName(status) : "none"));
  }
  body += Tag("div", tiles, "tiles");
  body += ScorecardHtml(ScorecardsOf(summary));
  if (!summary.findings.empty()) body += Text("h2", "Findings");
  for (const Finding& finding : summary.findings) body += FindingHtml(summary, finding);
  std::vector<HistoryPoint> points = history;
  points.push_back(HistoryPointOf(summary));
  absl::StrAppend(&body, Matrix(summary), Chart(points), Coverage(summary));
  return absl::StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
      Text("title", title), Tag("style", StyleFiles().front().text), "</head>\n", Tag("body", body),
      "</html>\n");
}

}  // namespace lockstep
