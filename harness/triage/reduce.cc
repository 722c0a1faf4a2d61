#include "harness/triage/reduce.h"

#include <map>

#include "corpus/shrink/shrinker.h"
#include "program/features.h"
#include "program/io.h"
#include "program/status.h"

namespace lockstep {
namespace {

// One run of the shrinker. `thorough` diagnoses each candidate in full, from clean state.
class Pass {
 public:
  Pass(Subject& subject, Baseline& baseline, const Failing& start, const ReduceOptions& options,
       bool thorough)
      : subject_(subject),
        baseline_(baseline),
        start_(start),
        options_(options),
        thorough_(thorough) {}

  absl::StatusOr<Reduced> Run() {
    ShrinkOptions shrink;
    shrink.jobs = options_.jobs;
    shrink.evaluate = [this](const Program& program) { return baseline_.Expect(program); };
    shrink.still_fails = [this](const Program& candidate, const Observation& expected, int job) {
      return StillFails({candidate, expected}, options_.first_job + job);
    };
    shrink.on_progress = [this](const Program& best) {
      if (options_.on_progress && options_.on_progress(best)) settled_ = true;
    };
    shrink.should_stop = [this] {
      const std::lock_guard lock(mutex_);
      return settled_ || !status_.ok() || (options_.should_stop && options_.should_stop());
    };
    ShrinkResult result = Shrink(start_.trial.program, shrink);
    if (!absl::IsCancelled(status_)) RETURN_IF_ERROR(status_);

    if (!settled_ && !result.stopped_early && options_.on_smallest) {
      settled_ = options_.on_smallest(result.program);
    }
    Reduced reduced{start_, result.attempts, result.stopped_early};
    const auto seen = diagnoses_.find(ProgramHash(result.program));
    if (seen == diagnoses_.end()) return reduced;
    const bool against_eager = AnalyseFeatures(result.program).ops.contains("opaque");
    reduced.failing = {{std::move(result.program), std::move(result.expected), against_eager},
                       seen->second};
    return reduced;
  }

  bool settled() const { return settled_; }

 private:
  bool StillFails(const Trial& trial, int job) {
    const Symptom& symptom = start_.diagnosis.symptom;
    absl::StatusOr<std::optional<Diagnosis>> diagnosis =
        thorough_ ? Diagnose(subject_, trial, {job, true}, IsMinor(symptom.kind))
                  : Reproduce(subject_, trial, symptom, {job, false});
    const std::lock_guard lock(mutex_);
    // A target may refuse a candidate; any other error is the environment's.
    if (!absl::IsInvalidArgument(diagnosis.status())) status_.Update(diagnosis.status());
    if (!diagnosis.ok() || !*diagnosis || (*diagnosis)->symptom != symptom) return false;
    (*diagnosis)->eager.reset();
    diagnoses_[ProgramHash(trial.program)] = **std::move(diagnosis);
    return true;
  }

  Subject& subject_;
  Baseline& baseline_;
  const Failing& start_;
  const ReduceOptions& options_;
  const bool thorough_;
  std::atomic<bool> settled_ = false;
  std::mutex mutex_;
  absl::Status status_;
  std::map<uint64_t, Diagnosis> diagnoses_;
};

// A warm worker may hide the bug, and then the quick pass would get nowhere.
bool ShowsWhenWarm(Subject& subject, const Failing& failing, int job) {
  const auto warm = Reproduce(subject, failing.trial, failing.diagnosis.symptom, {job, false});
  return !warm.ok() || warm->has_value();
}

// The quick pass may end on a program that fails only in a warm worker, or only up to its stage.
absl::StatusOr<bool> Confirm(Subject& subject, Failing& failing, int job) {
  const Symptom symptom = failing.diagnosis.symptom;
  absl::StatusOr<std::optional<Diagnosis>> again =
      Diagnose(subject, failing.trial, {job, true}, IsMinor(symptom.kind));
  RETURN_IF_ERROR(again.status());
  if (!*again || (*again)->symptom != symptom) return false;
  failing.diagnosis = **std::move(again);
  return true;
}

}  // namespace

absl::StatusOr<Reduced> Reduce(Subject& subject, Baseline& baseline, const Failing& confirmed,
                               const ReduceOptions& options) {
  int attempts = 0;
  for (const bool thorough : {false, true}) {
    if (!thorough &&
        (options.skip_quick_pass || !ShowsWhenWarm(subject, confirmed, options.first_job)))
      continue;
    Pass pass(subject, baseline, confirmed, options, thorough);
    ASSIGN_OR_RETURN(Reduced reduced, pass.Run());
    reduced.attempts = attempts += reduced.attempts;
    if (pass.settled() || reduced.failing.trial.program == confirmed.trial.program) return reduced;
    const absl::StatusOr<bool> holds = Confirm(subject, reduced.failing, options.first_job);
    reduced.unconfirmed = absl::IsCancelled(holds.status());
    if (reduced.unconfirmed) return reduced;
    RETURN_IF_ERROR(holds.status());
    if (*holds) return reduced;
  }
  return Reduced{confirmed, attempts, true};
}

absl::StatusOr<std::optional<Reduced>> ReduceThenConfirm(Subject& subject, Baseline& baseline,
                                                         const Failing& unconfirmed,
                                                         const ReduceOptions& options) {
  if (!ShowsWhenWarm(subject, unconfirmed, options.first_job)) return std::nullopt;
  Pass pass(subject, baseline, unconfirmed, options, /*thorough=*/false);
  ASSIGN_OR_RETURN(Reduced reduced, pass.Run());
  if (pass.settled()) return reduced;
  const absl::StatusOr<bool> holds = Confirm(subject, reduced.failing, options.first_job);
  reduced.unconfirmed = absl::IsCancelled(holds.status());
  if (reduced.unconfirmed) return reduced;
  RETURN_IF_ERROR(holds.status());
  return *holds ? std::optional(std::move(reduced)) : std::nullopt;
}

absl::StatusOr<std::optional<Program>> ReduceToRunnable(Subject& subject, Baseline& baseline,
                                                        const Program& program,
                                                        const std::function<bool()>& should_stop) {
  std::optional<Program> found;
  absl::Status status;
  ShrinkOptions shrink;
  shrink.evaluate = [&](const Program& candidate) { return baseline.Expect(candidate); };
  shrink.still_fails = [&](const Program& candidate, const Observation& expected, int) {
    if (found) return false;
    const absl::StatusOr<Checked> checked = subject.Check({candidate, expected}, {0, true});
    status.Update(checked.status());
    if (checked.ok() && checked->diverges()) found = candidate;
    return found.has_value();
  };
  shrink.should_stop = [&] { return found || !status.ok() || should_stop(); };
  Shrink(program, shrink);
  RETURN_IF_ERROR(status);
  return found;
}

}  // namespace lockstep
