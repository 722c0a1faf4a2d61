#include "compiled/traits.h"
#include "harness/campaign/case_runner.h"
#include "harness/commands/check.h"
#include "harness/commands/commands.h"
#include "harness/commands/inputs.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep::commands {
namespace {

// "It agrees" would mislead someone who forgot that the default target is ours.
void RemarkOnDefaultTarget(const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    if (test.usual_target.empty() || test.usual_target == kDefaultTarget) continue;
    Remark(absl::StrCat("This ran on the default target, ", kDefaultTarget, ". For ", test.name,
                        " you may want --target ", test.usual_target, "."));
    return;
  }
}

// A Python file is judged as it stands. For a target that cannot run one, its transcription joins
// the plan's programs.
absl::StatusOr<std::vector<ScriptRequest>> PlanFiles(const std::vector<std::string>& files,
                                                     const Options& options, CasePlan& plan) {
  std::vector<ScriptRequest> requests;
  if (files.empty()) return requests;
  const bool is_own_compiler = options.target.empty() && options.stage.empty() &&
                               options.inject.empty() && options.device != "sim";
  ASSIGN_OR_RETURN(const std::vector<TargetChoice> choices,
                   is_own_compiler || !options.target.empty() ? ChooseFileTargets(options)
                                                              : ChooseTargets(options));
  for (const TargetChoice& choice : choices) {
    if (!is_own_compiler && !(options.stage.empty() && TakesCaseFiles(choice.name))) continue;
    for (const std::string& file : files) {
      requests.push_back({.path = file,
                          .target = choice,
                          .is_case = true,
                          .entry = options.entry,
                          .calls = options.calls,
                          .strict = true});
    }
  }
  if (requests.size() == choices.size() * files.size()) return requests;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(plan.cases.emplace_back(), ImportFile(file, options));
    if (!requests.empty()) plan.cases.back().name += " (imported)";
    Remark(absl::StrCat("A target here takes only programs, so it is given a transcription of ",
                        file, "."));
  }
  return requests;
}

}  // namespace

Result Replay(const Options& options) {
  CasePlan plan{.command = "replay", .print_each = true};
  std::vector<std::string> files;
  ASSIGN_OR_RETURN(plan.cases, LoadCases(options, /*short_names=*/false, &files));
  ASSIGN_OR_RETURN(const std::vector<ScriptRequest> requests, PlanFiles(files, options, plan));
  Summary summary;
  if (!plan.cases.empty() || requests.empty()) {
    ASSIGN_OR_RETURN(plan.targets, ChooseTargets(options));
    ASSIGN_OR_RETURN(plan.entries, ReadEntries(options.corpus));
    ASSIGN_OR_RETURN(summary, RunCases(plan, options));
  }
  if (!requests.empty()) {
    ASSIGN_OR_RETURN(summary, JudgeFiles(requests, options, summary.runs));
  }

  if (summary.targets.size() > 1) Print("\n" + MatrixText(summary));
  if (summary.programs != 1 || !options.out.empty() || !ProblemsOf(summary).empty()) {
    Print(SummaryText(summary, options.out));
  } else if (requests.empty()) {
    for (const std::string& caveat : Caveats(summary)) Print(OneLine(caveat, 2000) + "\n");
  }
  if (options.target.empty()) RemarkOnDefaultTarget(plan.cases);
  return StatusOf(summary);
}

}  // namespace lockstep::commands
