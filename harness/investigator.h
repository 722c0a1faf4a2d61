#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "harness/baseline.h"
#include "harness/console.h"
#include "harness/known_bugs.h"
#include "harness/options.h"
#include "harness/recorder.h"
#include "harness/reduce.h"

namespace lockstep {

// Turns each divergence of a campaign into a hit of one finding: a known one, one that the campaign
// has already, a flaky one, or a new one, which it shrinks. Takes one divergence at a time.
class Investigator {
 public:
  // No shrink goes on past `last_moment`, on the clock of NowSeconds.
  Investigator(Subject& subject, Baseline& baseline, KnownBugs& known, Recorder& recorder,
               ProgressLine& progress, const Options& options, double last_moment)
      : subject_(subject),
        baseline_(baseline),
        known_(known),
        recorder_(recorder),
        progress_(progress),
        options_(options),
        last_moment_(last_moment) {}

  absl::Status Investigate(Failing hit, int64_t index, int job);

 private:
  // The program that hit a bug, before any shrinking.
  struct Original {
    int64_t index;
    std::set<std::string> ops;
    int job;
  };

  // Counts the hit, and returns true, if it is a bug that needs no more work.
  absl::StatusOr<bool> CountIfFamiliar(const Failing& hit, int job);
  absl::StatusOr<const Finding*> FindEarlier(const Failing& hit, int job);
  bool GroupsByLikeness() const;
  const Finding* FindTwin(const Signature& signature) const;
  const Finding* FindCause(const Program& smallest, const Symptom& symptom) const;
  // The slow way, for a hit that a warm worker and a fresh one see differently.
  // `went_astray`: shrinking it in a warm worker has been tried.
  absl::Status ConfirmThenShrink(Failing& hit, const Original& original, bool went_astray);
  // `saved` gets any failure to save the progress.
  ReduceOptions Shrinking(const Symptom& symptom, int job, absl::Status& saved);
  absl::Status Record(const Reduced& reduced, const Original& original);
  std::string Origin(int64_t index) const;

  Subject& subject_;
  Baseline& baseline_;
  KnownBugs& known_;
  Recorder& recorder_;
  ProgressLine& progress_;
  const Options& options_;
  const double last_moment_;
  // By ID: further error texts that have shrunk to a finding.
  std::vector<std::pair<std::string, Symptom>> other_symptoms_;
};

}  // namespace lockstep
