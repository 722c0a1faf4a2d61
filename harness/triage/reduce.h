#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "harness/judge/baseline.h"
#include "harness/triage/blame.h"

// Shrinking against a real target.
namespace lockstep {

struct ReduceOptions {
  // The subject's jobs from `first_job` on that the shrinker may use.
  int first_job = 0;
  int jobs = 1;
  std::function<bool()> should_stop;
  // The rest are optional. A candidate that it does not allow is not run.
  std::function<bool(const Program&)> allows;
  std::function<void(const Failing&)> on_progress;  // Called with each smaller program.
  std::function<bool(const Failing&)> needs_no_confirming;
};

struct Reduced {
  Failing failing;
  int attempts = 0;
  bool stopped_early = false;
  bool unconfirmed = false;  // The work was cancelled before it had run from clean state.
};

// The smallest program found with the same symptom, confirmed from clean state. After Ctrl-C it is
// the best so far. Nullopt if the failure shows only in a warm worker.
absl::StatusOr<std::optional<Reduced>> Reduce(Subject& subject, Baseline& baseline, Failing failing,
                                              const ReduceOptions& options);

// For a program that is too large to run: the first smaller one that diverges, if there is one.
absl::StatusOr<std::optional<Program>> ReduceToRunnable(Subject& subject, Baseline& baseline,
                                                        const Program& program,
                                                        const std::function<bool()>& should_stop);

}  // namespace lockstep
