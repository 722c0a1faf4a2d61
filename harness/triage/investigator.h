#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "harness/judge/baseline.h"
#include "harness/triage/known_bugs.h"
#include "harness/triage/reduce.h"

namespace lockstep {

struct TriageOptions {
  bool count_minor = false;
  bool shrinks = true;
  bool groups = true;
  double shrink_seconds = 0;
  double last_moment = 0;  // No shrink goes on past this, on the clock of NowSeconds.
  std::function<void(const std::string&)> on_activity;
  std::function<absl::Status(const Program&)> on_smaller;  // An error ends the work.
};

// A divergence, and what its campaign has found before it.
struct Hit {
  Failing failing;
  int64_t index = 0;
  std::string origin;
  int job = 0;

  std::vector<const Finding*> new_findings;
  std::set<std::string> ids;  // Of all the run's findings.
  std::function<std::optional<Program>(const Finding&)> program_of;
};

// What a hit counts on.
struct Triaged {
  const Finding* earlier = nullptr;  // One of Hit::new_findings. If null, `stored`.
  StoredFinding stored;
  bool stopped_early = false;  // Its shrink did.
};

// Says of each divergence of a campaign whether it is a known bug, one that the campaign has
// already, a flaky one, or a new one, which it shrinks. Takes one divergence at a time.
class Investigator {
 public:
  Investigator(Subject& subject, Baseline& baseline, KnownBugs& known, TriageOptions options)
      : subject_(subject), baseline_(baseline), known_(known), options_(std::move(options)) {}

  // A hit that runs out of time comes back as it stands, with a note. After Ctrl-C only one that
  // was being shrunk does, since the campaign takes up the others when it resumes.
  absl::StatusOr<Triaged> Investigate(Hit hit);

 private:
  absl::StatusOr<Triaged> InvestigateFully(Hit& hit);
  // Nullopt unless it is a bug that needs no more work.
  absl::StatusOr<std::optional<Triaged>> FindFamiliar(const Hit& hit);
  absl::StatusOr<const Finding*> FindEarlier(const Hit& hit);
  bool GroupsByLikeness() const;
  const Finding* FindTwin(const Hit& hit, const Signature& signature) const;
  const Finding* FindCause(const Hit& hit, const Program& smallest) const;
  // The slow way, for a hit that a warm worker and a fresh one see differently.
  // `went_astray`: shrinking it in a warm worker has been tried.
  absl::StatusOr<Triaged> ConfirmThenShrink(Hit& hit, bool went_astray);
  // `saved` gets any failure of TriageOptions::on_smaller.
  ReduceOptions Shrinking(const Hit& hit, absl::Status& saved);
  Triaged Conclude(const Hit& hit, const Reduced& reduced);

  Subject& subject_;
  Baseline& baseline_;
  KnownBugs& known_;
  const TriageOptions options_;
  // By ID: further error texts that have shrunk to a finding.
  std::vector<std::pair<std::string, Symptom>> other_symptoms_;
};

}  // namespace lockstep
