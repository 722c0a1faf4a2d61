#include "compiled/traits.h"
#include "harness/campaign/case_runner.h"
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

}  // namespace

Result Replay(const Options& options) {
  CasePlan plan{.command = "replay", .print_each = true};
  ASSIGN_OR_RETURN(plan.targets, ChooseTargets(options));
  ASSIGN_OR_RETURN(plan.cases, LoadCases(options, /*short_names=*/false));
  ASSIGN_OR_RETURN(plan.entries, ReadEntries(options.corpus));
  ASSIGN_OR_RETURN(const Summary summary, RunCases(plan, options));

  if (summary.targets.size() > 1) Print("\n" + MatrixText(summary));
  if (summary.programs != 1 || !options.out.empty() || !ProblemsOf(summary).empty()) {
    Print(SummaryText(summary, options.out));
  } else {
    for (const std::string& caveat : Caveats(summary)) Print(OneLine(caveat, 2000) + "\n");
  }
  if (options.target.empty()) RemarkOnDefaultTarget(plan.cases);
  return StatusOf(summary);
}

}  // namespace lockstep::commands
