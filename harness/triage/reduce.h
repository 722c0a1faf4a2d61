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
  bool skip_quick_pass = false;  // Run every candidate from clean state, which is far slower.
  std::function<bool()> should_stop;
  // Called with each smaller program. If it returns true, that one is the result, unconfirmed.
  std::function<bool(const Program&)> on_progress;
  // Called with the smallest program. If it returns true, that one goes unconfirmed too.
  std::function<bool(const Program&)> on_smallest;
};

struct Reduced {
  Failing failing;
  int attempts = 0;
  bool stopped_early = false;
  bool unconfirmed = false;  // The work was cancelled before it had run from clean state.
};

// The smallest program found with the same symptom, confirmed from clean state. After Ctrl-C it is
// the best so far.
absl::StatusOr<Reduced> Reduce(Subject& subject, Baseline& baseline, const Failing& confirmed,
                               const ReduceOptions& options);

// For a failure seen only in a warm worker. Shrinks it there and confirms the result, which costs
// far less than confirming the original. Nullopt if the result does not hold from clean state.
absl::StatusOr<std::optional<Reduced>> ReduceThenConfirm(Subject& subject, Baseline& baseline,
                                                         const Failing& unconfirmed,
                                                         const ReduceOptions& options);

// For a program that is too large to run: the first smaller one that diverges, if there is one.
absl::StatusOr<std::optional<Program>> ReduceToRunnable(Subject& subject, Baseline& baseline,
                                                        const Program& program,
                                                        const std::function<bool()>& should_stop);

}  // namespace lockstep
