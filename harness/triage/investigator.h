#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "harness/judge/baseline.h"
#include "harness/triage/bug_index.h"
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

// A divergence of a campaign.
struct Hit {
  Failing failing;
  int64_t index = 0;
  std::string origin;
  int job = 0;
  std::optional<int> most_new;  // The campaign wants no more new findings than this.
};

// One thing that a hit counts on.
struct Triaged {
  StoredFinding stored;
  bool is_fresh = false;              // This hit is the first to show it.
  std::vector<std::string> variants;  // Earlier findings that have proved to be cases of it.
};

// Finds the bugs in each divergence of a campaign: known ones, those that the campaign has already,
// and new ones, which it shrinks. Takes one divergence at a time.
class Investigator {
 public:
  Investigator(Subject& subject, Baseline& baseline, BugIndex& index, TriageOptions options)
      : subject_(subject), baseline_(baseline), index_(index), options_(std::move(options)) {}

  // A hit that runs out of time comes back as it stands, with a note. After Ctrl-C only one that
  // was being shrunk does, since the campaign takes up the others when it resumes.
  absl::StatusOr<std::vector<Triaged>> Investigate(const Hit& hit);

 private:
  struct Isolated {
    std::optional<Triaged> triaged;  // Nothing, if only a switch made the program fail.
    const Bug* bug = nullptr;        // Set if it is in the index.
  };

  absl::Status TakeApart(const Hit& hit, std::vector<Triaged>& found);
  // Shrinks a failure that no bug explains as it stands.
  absl::StatusOr<Isolated> Isolate(const Hit& hit, Failing failing);
  absl::StatusOr<Explanation> ExplainAnew(Failing smallest, int job);
  absl::StatusOr<Isolated> Conclude(const Hit& hit, const Reduced& reduced);
  absl::StatusOr<std::vector<std::string>> VariantsOf(const Bug& bug, int job);
  Isolated Flaky(const Hit& hit, const Failing& failing);
  Triaged CountOn(const Bug& bug) const;
  std::function<bool()> TimeLimit() const;

  Subject& subject_;
  Baseline& baseline_;
  BugIndex& index_;
  const TriageOptions options_;
  std::set<std::string> flaky_ids_;
};

}  // namespace lockstep
