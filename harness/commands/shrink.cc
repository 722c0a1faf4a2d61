#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "compiled/traits.h"
#include "harness/commands/commands.h"
#include "harness/commands/destination.h"
#include "harness/commands/inputs.h"
#include "harness/triage/describe.h"
#include "harness/triage/reduce.h"
#include "program/process.h"
#include "program/status.h"
#include "program/stop_signal.h"
#include "program/traverse.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep::commands {
namespace {

// How long after --time the result may still be confirmed.
constexpr double kConfirmSeconds = 15;

// The program, or a smaller one if it is too large to run, with how it fails.
absl::StatusOr<Failing> Start(Subject& subject, Baseline& baseline, const Case& test,
                              const Options& options, const std::function<bool()>& should_stop) {
  const std::string label = subject.setup().Label();
  const std::string hint =
      options.target.empty() && !test.usual_target.empty() && test.usual_target != kDefaultTarget
          ? "; you may want --target " + test.usual_target
          : "";
  absl::StatusOr<Trial> trial = baseline.Prepare(test.program);
  if (absl::IsResourceExhausted(trial.status())) {
    Remark("The program is too large to run, so a smaller one that diverges is sought first.");
    ASSIGN_OR_RETURN(const std::optional<Program> smaller,
                     ReduceToRunnable(subject, baseline, test.program, should_stop));
    if (!smaller && should_stop()) return absl::CancelledError();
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
  if (!WasCompared(checked->comparison.verdict)) {
    return Invalid(test.origin, " is ", VerdictName(checked->comparison.verdict), " on ", label,
                   ": ", checked->comparison.reason, hint);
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
  ASSIGN_OR_RETURN(Destination destination, Destination::Open(options.out, test.origin));
  CatchInterrupts();
  const double deadline = start + options.seconds.value_or(INFINITY);
  StopSignal stop_workers;
  choices[0].supervision.cancel = &stop_workers.flag();
  ASSIGN_OR_RETURN(Subject subject, Subject::Open(choices[0], options.jobs));
  stop_workers.SetDeadline(std::max(deadline, NowSeconds()) + kConfirmSeconds);
  StopSignal stop_reference;
  choices[0].supervision.cancel = &stop_reference.flag();
  Baseline baseline(choices[0]);
  // However short the time, a small program gets as far as its first run.
  stop_reference.SetDeadline(std::max(deadline, NowSeconds() + 1));

  ProgressLine progress;
  absl::Status saved;
  ReduceOptions reduce{.jobs = options.jobs};
  reduce.should_stop = [&] { return Interrupted() || !saved.ok() || NowSeconds() > deadline; };
  reduce.on_progress = [&](const Failing& best) {
    progress.SetCounts(absl::StrCat("shrinking: ", Plural(CountOps(best.trial.program), "op")));
    saved.Update(destination.Update(best.trial.program));
  };
  progress.SetCounts("finding the first stage that goes wrong");
  const absl::StatusOr<Failing> started =
      Start(subject, baseline, test, options, reduce.should_stop);
  if (absl::IsCancelled(started.status())) {
    return absl::CancelledError(absl::StrCat(Interrupted() ? "interrupted" : "--time ran out",
                                             " before a divergence was seen; nothing was written"));
  }
  ASSIGN_OR_RETURN(const Failing first, started);
  Remark(absl::StrCat(KindPhrase(first.diagnosis.symptom.kind), " at ",
                      StagePhrase(first.diagnosis.symptom),
                      ". Shrinking; Ctrl-C keeps the best so far."));
  reduce.on_progress(first);
  RETURN_IF_ERROR(saved);
  const absl::StatusOr<std::optional<Reduced>> result = Reduce(subject, baseline, first, reduce);
  if (!absl::IsCancelled(result.status())) RETURN_IF_ERROR(result.status());
  const Reduced reduced = result.value_or(std::nullopt).value_or(Reduced{first, 0, true});
  RETURN_IF_ERROR(destination.Finish(reduced.failing.trial.program));

  const Finding finding = Describe(subject, reduced.failing, test.name, 0);
  destination.Tell(absl::StrCat(
      FindingDetails(finding), "\nShrunk from ", Plural(CountOps(test.program), "op"), " to ",
      finding.op_count, " in ", Plural(reduced.attempts, "attempt"), " (",
      Duration(NowSeconds() - start), ")", reduced.stopped_early ? ", and stopped early" : "",
      ". Wrote ", options.out,
      ".\nFor a reproducer and a report: ", ReplayCommand(finding, options.out), " --out DIR\n"));
  return kNothingNew;
}

}  // namespace lockstep::commands
