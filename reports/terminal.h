#pragma once

#include <string>
#include <vector>

#include "program/finding.h"
#include "reports/summary.h"

// Plain text for a terminal or a log.
namespace lockstep {

// Left-aligned columns, two spaces apart.
std::string Columns(const std::vector<std::vector<std::string>>& rows);

std::string Indented(const std::string& text, int spaces = 4);

// The title, the listing and the results.
std::string FindingDetails(const Finding& finding);

// A row for each case and a column for each target, then the cells that need a look.
std::string MatrixText(const Summary& summary);

// The closing lines of a command. `out` is the output folder, or empty if there is none.
std::string SummaryText(const Summary& summary, const std::string& out);

}  // namespace lockstep
