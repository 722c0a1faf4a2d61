#include <cmath>

#include "absl/strings/match.h"
#include "compiled/traits.h"
#include "harness/commands/commands.h"
#include "harness/commands/inputs.h"
#include "harness/triage/describe.h"
#include "harness/triage/reduce.h"
#include "program/io.h"
#include "program/process.h"
#include "program/status.h"
#include "program/traverse.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep::commands {
namespace {

bool IsPastTheElementLimit(const absl::Status& status) {
  return absl::IsInvalidArgument(status) && absl::StrContains(status.message(), "elements") &&
         absl::StrContains(status.message(), "limit");
}

// The program, or a smaller one if it is too large to run, with how it fails.
absl::StatusOr<Failing> Start(Subject& subject, Baseline& baseline, const Case& test,
                              const Options& options, const std::function<bool()>& should_stop) {
  const std::string label = subject.setup().Label();
  const std::string hint =
      options.target.empty() && !test.usual_target.empty() && test.usual_target != kDefaultTarget
          ? "; you may want --target " + test.usual_target
          : "";
  absl::StatusOr<Trial> trial = baseline.Prepare(test.program);
  if (IsPastTheElementLimit(trial.status())) {
    Remark("The program is too large to run, so a smaller one that diverges is sought first.");
    ASSIGN_OR_RETURN(const std::optional<Program> smaller,
                     ReduceToRunnable(subject, baseline, test.program, should_stop));
    if (!smaller) {
      return Invalid(test.origin,
                     " is too large to run, and no smaller form that was tried diverges on ", label,
                     hint);
    }
    trial = baseline.Prepare(*smaller);
  }
  RETURN_IF_ERROR(AtOrigin(trial.status(), test.origin));
  const Attempt attempt{.clean_state = true};
  const absl::StatusOr<Checked> checked = subject.Check(*trial, attempt);
  RETURN_IF_ERROR(AtOrigin(checked.status(), test.origin));
  if (checked->comparison.verdict == Verdict::kUnsupported) {
    return Invalid(test.origin, " is unsupported on ", label, ": ", checked->comparison.reason,
                   hint);
  }
  if (!checked->diverges()) {
    return Invalid(test.origin, " does not diverge on ", label, ", so there is nothing to shrink",
                   hint);
  }
  ASSIGN_OR_RETURN(Diagnosis diagnosis, Attribute(subject, *trial, *checked, attempt));
  return Failing{*std::move(trial), std::move(diagnosis)};
}

}  // namespace

Result Shrink(const Options& options) {
  const double start = NowSeconds();
  ASSIGN_OR_RETURN(std::vector<TargetChoice> choices, ChooseTargets(options));
  if (choices.size() != 1) return Invalid("shrink takes one target and one Python");
  if (absl::EndsWith(options.out, ".py")) {
    return Invalid(
        "-o names a program, such as small.txtpb; `show --as python` prints it as Python");
  }
  choices[0].screen = true;
  ASSIGN_OR_RETURN(const Case test, LoadCase(options.paths.front(), options));
  CatchInterrupts();
  ASSIGN_OR_RETURN(Subject subject, Subject::Open(choices[0], options.jobs));
  Baseline baseline(choices[0]);

  ProgressLine progress;
  absl::Status saved;
  ReduceOptions reduce{.jobs = options.jobs};
  reduce.should_stop = [&] {
    return Interrupted() || !saved.ok() ||
           NowSeconds() - start > options.seconds.value_or(INFINITY);
  };
  reduce.on_progress = [&](const Program& best) {
    progress.SetCounts(absl::StrCat("shrinking: ", Plural(CountOps(best), "op")));
    saved.Update(WriteProgram(best, options.out));
    return false;
  };
  progress.SetCounts("finding the first stage that goes wrong");
  ASSIGN_OR_RETURN(const Failing first,
                   Start(subject, baseline, test, options, reduce.should_stop));
  Remark(absl::StrCat(KindPhrase(first.diagnosis.symptom.kind), " at ",
                      StagePhrase(first.diagnosis.symptom),
                      ". Shrinking; Ctrl-C keeps the best so far."));
  reduce.on_progress(first.trial.program);
  RETURN_IF_ERROR(saved);
  ASSIGN_OR_RETURN(const Reduced reduced, Reduce(subject, baseline, first, reduce));
  RETURN_IF_ERROR(WriteProgram(reduced.failing.trial.program, options.out));

  const Finding finding = Describe(subject, reduced.failing, test.name, 0);
  Print(absl::StrCat(FindingDetails(finding), "\nShrunk from ",
                     Plural(CountOps(test.program), "op"), " to ", finding.op_count, " in ",
                     Plural(reduced.attempts, "attempt"), " (", Duration(NowSeconds() - start), ")",
                     reduced.stopped_early ? ", and stopped early" : "", ". Wrote ", options.out,
                     ".\nFor a reproducer and a report: ", ReplayCommand(finding, options.out),
                     " --out DIR\n"));
  return kNothingNew;
}

}  // namespace lockstep::commands
