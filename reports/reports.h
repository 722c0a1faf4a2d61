#pragma once

#include <string>
#include <vector>

#include "program/finding.h"
#include "reports/summary.h"

// Each function is in a file of its own, and keeps whatever a program or a target says as text.
namespace lockstep {

std::string SummaryJson(const Summary& summary);
std::string JunitXml(const Summary& summary);

// For a CI job's summary page.
std::string SummaryMarkdown(const Summary& summary);

// An earlier run in the same output folder.
struct HistoryPoint {
  int64_t started = 0;
  int64_t programs = 0;
  std::vector<int> findings;  // By FindingStatus.
};
HistoryPoint HistoryPointOf(const Summary& summary);

// One page that needs no other file. `history` has the oldest run first.
std::string IndexHtml(const Summary& summary, const std::vector<HistoryPoint>& history);

// report.md: a bug report for a person to check and file.
std::string IssueDraft(const Finding& finding, const std::string& reproducer);

}  // namespace lockstep
