#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "corpus/recorder.h"
#include "corpus/store.h"
#include "harness/campaign/options.h"
#include "harness/campaign/program_source.h"
#include "harness/judge/baseline.h"
#include "harness/judge/subject.h"
#include "program/stop_signal.h"

namespace lockstep {

// What is left for one run to do. It ends at whichever limit comes first.
struct Budget {
  std::optional<int64_t> programs;  // Of this shard, those already done included.
  std::optional<double> seconds;
};

// How many of the first `total` programs fall to a shard, which takes every `count`th.
int64_t ShareOfShard(int64_t total, int shard, int count);

// Checks the source's programs on the subject, from where the recorder's run has got to, and then
// looks for entries that have been fixed. After Ctrl-C the run is left unfinished, with no error.
// `stop` gets the moment at which triage must end; the subject and the baseline should watch it.
absl::Status RunCampaign(ProgramSource& source, Subject& subject, Baseline& baseline,
                         const std::vector<StoredFinding>& entries, const Options& options,
                         const Budget& budget, Recorder& recorder, StopSignal& stop);

}  // namespace lockstep
