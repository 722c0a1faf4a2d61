#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "corpus/parts.h"
#include "corpus/store.h"
#include "harness/judge/baseline.h"
#include "harness/triage/blame.h"

namespace lockstep {

// A corpus entry, or a finding of this run.
struct Bug {
  StoredFinding stored;
  bool is_entry = false;
  std::string manner;  // See MannerOf.
  Core core;
};

struct Explanation {
  std::vector<const Bug*> bugs;  // Those that an experiment showed in the hit.
  std::optional<Failing> rest;   // What still diverges without them.
};

// The bugs that are known on one target, and the one rule for whether a hit is among them: likeness
// nominates a bug, and an experiment decides. Threads may share it, bar Add.
class BugIndex {
 public:
  BugIndex(const std::vector<StoredFinding>& entries, Subject& subject, Baseline& baseline,
           bool count_minor);

  // A finding of this run.
  const Bug& Add(StoredFinding stored);

  // Takes each nominated bug out of the hit in turn, and runs what is left.
  absl::StatusOr<Explanation> Explain(Failing hit, Attempt attempt);

  // The same for one bug. `is_there`: a shrink has shown it in the hit.
  absl::StatusOr<Explanation> ExplainBy(const Bug& bug, Failing hit, Attempt attempt,
                                        bool is_there = false);

  // The bug whose core is all that is left of this failing program, or null.
  absl::StatusOr<const Bug*> WithCoreOf(const Program& program, const Diagnosis& diagnosis,
                                        int job);
  absl::StatusOr<const Bug*> WithKey(const std::string& key, int job);
  // The plain ops that are known to fail in this way themselves.
  std::set<std::string> FaultyPlainOps(const Diagnosis& diagnosis) const;

  const Bug* Find(const std::string& id) const;
  const std::deque<Bug>& bugs() const { return bugs_; }

  // The entries that may have been fixed in this target.
  std::vector<const Bug*> FixCandidates() const;
  // Whether the entry's own program now agrees. It runs once.
  absl::StatusOr<bool> IsFixed(const Bug& entry, int job);

  // The bug as a finding of this run, without hits.
  StoredFinding AsFinding(const Bug& bug, FindingStatus status_of_entry) const;

 private:
  // kMoved: it fails as it did, but its culprit no longer cures it.
  enum class State : uint8_t { kLive, kMoved, kFixed, kChanged };

  const Bug& Insert(StoredFinding stored, bool is_entry);
  absl::StatusOr<State> Recheck(const Bug& entry, int job);
  // An entry applies wherever its own program still fails in its way, whatever the version.
  absl::StatusOr<bool> Applies(const Bug& bug, int job);
  absl::StatusOr<bool> Acted(const std::string& culprit, const Failing& hit, int job);
  absl::StatusOr<bool> ShowsAlone(const Bug& bug, const Failing& hit, Attempt attempt);
  // Nullopt if the bug is not nominated, or cannot be taken out.
  absl::StatusOr<std::optional<Trial>> TakeOut(const Bug& bug, const Failing& hit, Attempt attempt,
                                               bool is_there);

  Subject& subject_;
  Baseline& baseline_;
  const Evaluator evaluate_;
  const bool count_minor_;
  std::deque<Bug> bugs_;
  std::mutex mutex_;
  std::map<const Bug*, State> states_;

  // Listing what acted costs a compile, and every entry with a culprit asks about the same hit.
  struct Listing {
    Program program;
    std::set<std::string> switched_off;
    std::string stage;
    std::vector<Switch> acted;
  };
  std::vector<Listing> last_listed_;  // By job.
};

}  // namespace lockstep
