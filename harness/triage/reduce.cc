#include "harness/triage/reduce.h"

#include <map>

#include "corpus/shrink/shrinker.h"
#include "program/features.h"
#include "program/io.h"
#include "program/status.h"

namespace lockstep {
namespace {

// One run of the shrinker. From clean state, it diagnoses each candidate in full.
class Pass {
 public:
  Pass(Subject& subject, Baseline& baseline, const Failing& start, const ReduceOptions& options,
       Attempt attempt)
      : subject_(subject),
        baseline_(baseline),
        start_(start),
        options_(options),
        attempt_(attempt) {}

  absl::StatusOr<Reduced> Run() {
    ShrinkOptions shrink;
    shrink.jobs = options_.jobs;
    shrink.evaluate = [this](const Program& program) { return baseline_.Expect(program); };
    shrink.still_fails = [this](const Program& candidate, const Observation& expected, int job) {
      return (!options_.allows || options_.allows(candidate)) &&
             StillFails(TrialOf(candidate, expected), options_.first_job + job);
    };
    Failing best = start_;
    shrink.on_progress = [&](const Program& program, const Observation& expected) {
      best = {TrialOf(program, expected), diagnoses_.at(ProgramHash(program))};
      if (options_.on_progress) options_.on_progress(best);
    };
    shrink.should_stop = [this] {
      const std::lock_guard lock(mutex_);
      return !status_.ok() || (options_.should_stop && options_.should_stop());
    };
    const ShrinkResult result = Shrink(start_.trial.program, shrink);
    if (!absl::IsCancelled(status_)) RETURN_IF_ERROR(status_);
    return Reduced{std::move(best), result.attempts, result.stopped_early};
  }

 private:
  Trial TrialOf(const Program& program, const Observation& expected) const {
    const bool against_eager = start_.trial.against_eager && NeedsEager(program);
    return {program, expected, against_eager, start_.trial.switched_off};
  }

  bool StillFails(const Trial& trial, int job) {
    const Symptom& symptom = start_.diagnosis.symptom;
    absl::StatusOr<std::optional<Diagnosis>> diagnosis =
        attempt_.clean_state
            ? Diagnose(subject_, trial, {job, true}, IsMinor(symptom.kind))
            : Reproduce(subject_, trial, symptom, {job, false, attempt_.graph_only});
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
  const Attempt attempt_;
  std::mutex mutex_;
  absl::Status status_;
  std::map<uint64_t, Diagnosis> diagnoses_;
};

// A warm worker may hide the bug, and then the quick pass would get nowhere.
bool ShowsWhenWarm(Subject& subject, const Failing& failing, Attempt attempt) {
  const Symptom& symptom = failing.diagnosis.symptom;
  if (attempt.graph_only &&
      (!subject.info().has_graph_tier || symptom.stage != subject.stages().back())) {
    return false;
  }
  const auto warm = Reproduce(subject, failing.trial, symptom, attempt);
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

absl::StatusOr<std::optional<Reduced>> Reduce(Subject& subject, Baseline& baseline, Failing failing,
                                              const ReduceOptions& options) {
  const int job = options.first_job;
  int attempts = 0;
  // Confirming a small program costs far less than confirming the original, so that comes second.
  for (const Attempt attempt : {Attempt{.job = job, .graph_only = true}, Attempt{job},
                                Attempt{job, /*clean_state=*/true}}) {
    if (attempt.clean_state) {
      ASSIGN_OR_RETURN(
          std::optional<Diagnosis> alone,
          Diagnose(subject, failing.trial, {job, true}, IsMinor(failing.diagnosis.symptom.kind)));
      if (!alone) return std::nullopt;
      failing.diagnosis = *std::move(alone);
    } else if (!ShowsWhenWarm(subject, failing, attempt)) {
      continue;
    }
    ASSIGN_OR_RETURN(Reduced reduced, Pass(subject, baseline, failing, options, attempt).Run());
    reduced.attempts = attempts += reduced.attempts;
    if (options.needs_no_confirming && options.needs_no_confirming(reduced.failing)) return reduced;
    const absl::StatusOr<bool> holds = Confirm(subject, reduced.failing, job);
    reduced.unconfirmed = absl::IsCancelled(holds.status());
    if (reduced.unconfirmed) return reduced;
    RETURN_IF_ERROR(holds.status());
    if (*holds) return reduced;
  }
  return Reduced{std::move(failing), attempts, true};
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
