#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "corpus/likeness.h"
#include "corpus/store.h"
#include "harness/judge/baseline.h"
#include "harness/judge/subject.h"
#include "harness/triage/reduce.h"

namespace lockstep {

// Whether the failing program still fails when cut down to the signature. At most two runs.
absl::StatusOr<bool> ReducesTo(Subject& subject, Baseline& baseline, const Failing& failing,
                               const Signature& signature, Attempt attempt,
                               Likeness needed = Likeness::kClose);

// The corpus entries, as they bear on one target. Safe to share between threads.
class KnownBugs {
 public:
  KnownBugs(const std::vector<StoredFinding>& entries, Subject& subject, Baseline& baseline);

  // The entry that explains the divergence, or null. Only an entry that names the target's version,
  // and whose own program still fails, explains anything.
  absl::StatusOr<const StoredFinding*> Match(const Failing& failing, Attempt attempt);

  // The same, for a program that is shrunk far enough to look like an entry.
  absl::StatusOr<const StoredFinding*> Match(const Signature& signature, int job);

  // The entry with this ID, whatever its versions; or null.
  const StoredFinding* Find(const std::string& id) const;

  // The entries that may have been fixed in this target.
  std::vector<const StoredFinding*> FixCandidates() const;

  // What the entry's own program does on the target. It runs once.
  absl::StatusOr<Verdict> Recheck(const StoredFinding& entry, int job);

  // The entry as a finding of this target, without hits.
  StoredFinding AsFinding(const StoredFinding& entry, FindingStatus status) const;

 private:
  absl::StatusOr<bool> IsLive(const StoredFinding& entry, int job);

  Subject& subject_;
  Baseline& baseline_;
  std::vector<const StoredFinding*> entries_;
  std::mutex mutex_;
  std::map<std::string, Verdict> verdicts_;
};

}  // namespace lockstep
