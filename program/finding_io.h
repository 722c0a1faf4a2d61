#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/finding.h"

// The text of the files in proto/finding.proto. Errors start with `origin`.
namespace lockstep {

std::string FindingText(const Finding& finding);
absl::StatusOr<Finding> ParseFinding(const std::string& text, const std::string& origin);

std::string RunsText(const std::vector<Run>& runs);
absl::StatusOr<std::vector<Run>> ParseRuns(const std::string& text, const std::string& origin);

std::string ExpectedFailuresText(const std::vector<ExpectedFailure>& failures);
absl::StatusOr<std::vector<ExpectedFailure>> ParseExpectedFailures(const std::string& text,
                                                                   const std::string& origin);

// Valid UTF-8 without control characters other than newline and tab, cut to about `max_bytes`.
// Whatever a target says passes through this before it is stored.
std::string Printable(absl::string_view text, size_t max_bytes = 16384);

}  // namespace lockstep
