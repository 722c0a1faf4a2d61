#pragma once

#include <mutex>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "harness/campaign/options.h"
#include "harness/judge/subject.h"
#include "program/random.h"

namespace lockstep {

// Decides how far into the compiler each program of a campaign goes, and runs it so far. Building
// kernels is most of the cost, so that is for programs that bring something new, for a random
// share, and for those that the optimised graph gets wrong. Safe to share between threads.
class Tiers {
 public:
  struct Outcome {
    Checked checked;            // Of the last run.
    const char* tier = "full";  // Or "graph", or "eager".
  };

  Tiers(Subject& subject, Tier choice, bool count_minor)
      : subject_(subject), choice_(choice), count_minor_(count_minor) {}

  absl::StatusOr<Outcome> Run(const Trial& trial, Random random, int job);

 private:
  absl::StatusOr<Outcome> RunFull(const Trial& trial, int job);
  bool NoteReached(const Observation& observation);

  Subject& subject_;
  const Tier choice_;
  const bool count_minor_;
  std::mutex mutex_;
  std::set<std::string> reached_;
};

}  // namespace lockstep
