#include "harness/campaign/tiers.h"

#include "program/status.h"

namespace lockstep {
namespace {

constexpr double kRandomShare = 0.25;

}  // namespace

// True if any of it is new.
bool Tiers::NoteReached(const Observation& observation) {
  const std::lock_guard lock(mutex_);
  const size_t before = reached_.size();
  reached_.insert(observation.reached.begin(), observation.reached.end());
  return reached_.size() > before;
}

absl::StatusOr<Tiers::Outcome> Tiers::RunFull(const Trial& trial, int job) {
  ASSIGN_OR_RETURN(Checked checked, subject_.Check(trial, {.job = job, .list_reached = true}));
  NoteReached(checked.actual);
  return Outcome{std::move(checked)};
}

absl::StatusOr<Tiers::Outcome> Tiers::Run(const Trial& trial, Random random, int job) {
  const std::string& first = subject_.stages().front();
  const bool has_graph_tier = subject_.info().has_graph_tier;
  const bool is_eager_upstream = subject_.info().has_eager_stage && subject_.IsUpstream(first);
  if (!has_graph_tier && !is_eager_upstream) return RunFull(trial, job);

  if (choice_ == Tier::kFull || !has_graph_tier ||
      (choice_ == Tier::kBoth && random.Chance(kRandomShare))) {
    ASSIGN_OR_RETURN(Checked eager, subject_.Check(trial, {job}, first));
    if (!eager.diverges(/*count_minor=*/false)) return RunFull(trial, job);
    if (is_eager_upstream) return Outcome{std::move(eager), "eager"};
  }

  ASSIGN_OR_RETURN(Checked graph,
                   subject_.Check(trial, {.job = job, .graph_only = true, .list_reached = true}));
  if (graph.diverges(count_minor_)) {
    ASSIGN_OR_RETURN(const Checked eager, subject_.Check(trial, {job}, first));
    // Otherwise only the real compiler can say: its graph was never meant to run op by op.
    if (eager.diverges(/*count_minor=*/false)) return Outcome{std::move(graph), "graph"};
    return RunFull(trial, job);
  }
  const bool is_new = NoteReached(graph.actual);
  if (choice_ == Tier::kFull ||
      (choice_ == Tier::kBoth && is_new && WasCompared(graph.comparison.verdict))) {
    return RunFull(trial, job);
  }
  return Outcome{std::move(graph), "graph"};
}

}  // namespace lockstep
