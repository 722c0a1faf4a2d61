#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/finding.h"
#include "program/program.h"

// The conformance suite, and the failures that are expected of it.
namespace lockstep {

struct Case {
  std::string name;    // In the suite: "FOLDER/FILE" without the extension.
  std::string origin;  // The file, for messages.
  Program program;
  std::optional<Finding> finding;  // If the program comes from a finding's folder.
  std::string usual_target;        // The one that a finding or a Python file is about.
};

// corpus/conformance/ as it was when the binary was built.
absl::StatusOr<std::vector<Case>> BuiltInCases();

// Those of the file, or with an empty path the ones built into the binary.
absl::StatusOr<std::vector<ExpectedFailure>> ReadExpectedFailures(const std::string& path);

// Null if the case should pass on this target.
const ExpectedFailure* FindExpectedFailure(const std::vector<ExpectedFailure>& failures,
                                           const std::string& case_name, const Setup& target);

// `failures`, brought in line with what the run saw. Other targets, versions and cases keep theirs,
// and a failure that is listed already keeps its reason.
std::vector<ExpectedFailure> WithFailuresOf(std::vector<ExpectedFailure> failures, const Run& run);

}  // namespace lockstep
