#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "harness/campaign/case_runner.h"
#include "harness/commands/commands.h"
#include "harness/commands/inputs.h"
#include "program/files.h"
#include "program/finding_io.h"
#include "program/proto_comments.h"
#include "program/status.h"
#include "program/suggest.h"
#include "reports/console.h"
#include "reports/terminal.h"

namespace lockstep::commands {
namespace {

absl::StatusOr<std::vector<Case>> WholeSuite(const std::vector<StoredFinding>& entries) {
  ASSIGN_OR_RETURN(std::vector<Case> cases, BuiltInCases());
  for (const StoredFinding& entry : entries) {
    const std::string name = "entries/" + entry.finding.id;
    cases.push_back({name, name, entry.program, entry.finding});
  }
  return cases;
}

// A file that holds one of the suite's programs goes by the suite's name, as expected failures do.
absl::StatusOr<std::vector<Case>> GivenCases(const Options& options) {
  ASSIGN_OR_RETURN(std::vector<Case> cases, LoadCases(options, /*short_names=*/true));
  ASSIGN_OR_RETURN(std::vector<Case> suite, BuiltInCases());
  for (Case& test : cases) {
    const auto same = std::find_if(suite.begin(), suite.end(),
                                   [&](const Case& own) { return own.program == test.program; });
    if (same == suite.end()) continue;
    test.name = same->name;
    suite.erase(same);
  }
  return cases;
}

bool Passes(const std::vector<std::string>& filters, const std::string& name) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return fnmatch(absl::StrCat("*", filter, "*").c_str(), name.c_str(), FNM_CASEFOLD) == 0;
         });
}

absl::Status ApplyFilters(const std::vector<std::string>& filters, CasePlan& plan) {
  if (filters.empty()) return absl::OkStatus();
  std::vector<std::string> names;
  for (const Case& test : plan.cases) names.push_back(test.name.substr(test.name.rfind('/') + 1));
  std::erase_if(plan.cases, [&](const Case& test) { return !Passes(filters, test.name); });
  for (OpRow& row : plan.op_rows) {
    names.push_back(row.op->name);
    std::erase_if(row.cells, [&](const CellName& cell) { return !Passes(filters, cell.Text()); });
  }
  std::erase_if(plan.op_rows, [](const OpRow& row) { return row.cells.empty(); });
  if (!plan.cases.empty() || !plan.op_rows.empty()) return absl::OkStatus();
  return Invalid("no case matches '", absl::StrJoin(filters, ","), "'",
                 DidYouMean(filters.front(), names));
}

// The list that --write-expected updates: the file's, or if there is none the one that is in force.
absl::StatusOr<std::vector<ExpectedFailure>> ListToUpdate(
    const std::string& path, const std::vector<ExpectedFailure>& in_force) {
  std::error_code error;
  if (IsFolder(path) || path.ends_with('/')) {
    return Invalid("--write-expected names a file, and ", path, " is a folder");
  }
  if (!std::filesystem::is_regular_file(path, error)) return in_force;
  return ReadExpectedFailures(path);
}

absl::Status WriteExpected(const std::string& path, std::vector<ExpectedFailure> failures,
                           const Summary& summary) {
  for (const Run& run : summary.runs) failures = WithFailuresOf(std::move(failures), run);
  RETURN_IF_ERROR(RewriteKeepingComments(path, ExpectedFailuresText(failures)));
  Remark(absl::StrCat("Wrote the expected failures to ", path, "; check each reason."));
  return absl::OkStatus();
}

}  // namespace

Result Conform(const Options& options) {
  CasePlan plan{.command = "conform", .count_minor = options.strict};
  ASSIGN_OR_RETURN(plan.targets, ChooseTargets(options));
  ASSIGN_OR_RETURN(plan.entries, ReadEntries(options.corpus));
  ASSIGN_OR_RETURN(plan.expected_failures, ReadExpectedFailures(options.expected));
  if (options.ops) {
    if (!options.paths.empty()) return Invalid("--ops takes no programs; --filter chooses ops");
    plan.op_rows = AllOpRows();
    for (TargetChoice& target : plan.targets) target.screen = true;
  } else {
    ASSIGN_OR_RETURN(plan.cases,
                     options.paths.empty() ? WholeSuite(plan.entries) : GivenCases(options));
  }
  RETURN_IF_ERROR(ApplyFilters(options.filters, plan));
  ASSIGN_OR_RETURN(const std::vector<ExpectedFailure> to_update,
                   ListToUpdate(options.write_expected, plan.expected_failures));
  ASSIGN_OR_RETURN(const Summary summary, RunCases(plan, options));

  Print(MatrixText(summary) + SummaryText(summary, options.out));
  if (!options.write_expected.empty()) {
    RETURN_IF_ERROR(WriteExpected(options.write_expected, to_update, summary));
  }
  return StatusOf(summary);
}

}  // namespace lockstep::commands
