#include "harness/campaign/campaign.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "absl/strings/str_format.h"
#include "corpus/triage.h"
#include "harness/campaign/adaptive_source.h"
#include "harness/campaign/drawn_settings.h"
#include "harness/campaign/ordered_work.h"
#include "harness/campaign/tiers.h"
#include "harness/judge/tally.h"
#include "harness/triage/investigator.h"
#include "program/features.h"
#include "program/process.h"
#include "program/run_settings.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// Triage may overrun --time by a quarter, or by this much if that is more. Shrinking gets the first
// half of that, which leaves time to confirm its result.
constexpr double kMinOverrunSeconds = 30;
// Looking for fixed entries may take a tenth of the campaign's time, or this much.
constexpr double kMinRecheckSeconds = 30;
// For the culprit and for the core of a whole program, which has many suspects.
constexpr double kUnshrunkSeconds = 5;
// The hits that each job may leave waiting while another shrinks.
constexpr int kShortBacklog = 2;
constexpr int kLongBacklog = 32;
constexpr double kSecondsForAWaitingHit = 40;
// Enough for someone to check a sample of the hits that were counted on a finding.
constexpr size_t kMostHitIndices = 20;

// Running such a program costs more than compiling it, and a batch of them would fill the memory.
bool IsLarge(const Program& program) {
  constexpr int64_t kMostElements = 1 << 15;
  int64_t elements = 0;
  for (const Call& call : program.calls) {
    for (const Storage& storage : call.storages) elements += storage.size;
  }
  return elements > kMostElements;
}

bool GaveNoResult(const Comparison& comparison) {
  return comparison.verdict == Verdict::kUnsupported ||
         (!comparison.divergences.empty() &&
          comparison.divergences.front().kind <= DivergenceKind::kError);
}

class Campaign {
 public:
  Campaign(ProgramSource& source, Subject& subject, Baseline& baseline,
           const std::vector<StoredFinding>& entries, const Options& options, const Budget& budget,
           Recorder& recorder, StopSignal& stop)
      : source_(source),
        subject_(subject),
        baseline_(baseline),
        options_(options),
        budget_(budget),
        recorder_(recorder),
        stop_(stop),
        run_(recorder.run()),
        first_(run_.programs),
        deadline_(start_ + budget.seconds.value_or(INFINITY)),
        batches_(subject.jobs()),
        tiers_(subject, options.tier, options.strict),
        known_(entries, subject, baseline, options.strict),
        investigator_(subject, baseline, known_, Triage()) {}

  absl::Status Work() {
    stop_.SetDeadline(deadline_ + Overrun());
    if (!options_.no_grouping) RecallFindings();
    for (const auto& [part, reason] : subject_.info().parts) {
      run_.counts[reason.empty() ? kReached : kOutOfReach].emplace(
          reason.empty() ? part : absl::StrCat(part, ": ", reason), 0);
    }
    ShowProgress();
    if (!HasEnoughFindings()) {
      const auto screen = [this](int64_t position, int job) { return Screen(position, job); };
      RETURN_IF_ERROR(
          RunInOrder(subject_.jobs(), first_, screen, subject_.batch_size(), Backlog()));
    }
    if (Interrupted()) return absl::OkStatus();
    RETURN_IF_ERROR(FindFixedEntries());
    if (Interrupted()) return absl::OkStatus();
    run_.finished = true;
    return absl::OkStatus();
  }

 private:
  using Drawn = absl::StatusOr<std::optional<GeneratedProgram>>;

  double Overrun() const { return std::max(kMinOverrunSeconds, budget_.seconds.value_or(0) / 4); }

  // Hits that wait when a limit is reached are late, or wasted.
  int Backlog() const {
    if (options_.max_findings) return kShortBacklog;
    const double in_time = budget_.seconds ? Overrun() / kSecondsForAWaitingHit : INFINITY;
    return static_cast<int>(std::clamp<double>(in_time, kShortBacklog, kLongBacklog));
  }

  TriageOptions Triage() {
    return {.count_minor = options_.strict,
            .shrinks = !options_.no_shrink,
            .groups = !options_.no_grouping,
            .shrink_seconds = options_.no_shrink ? kUnshrunkSeconds : options_.shrink_seconds,
            .last_moment = deadline_ + Overrun() / 2,
            .on_activity = [this](const std::string& text) { progress_.SetActivity(text); },
            .on_smaller =
                [this](const Program& best) { return recorder_.folder()->SaveShrinking(best); }};
  }

  bool ShouldStop() const { return Interrupted() || NowSeconds() >= deadline_; }

  bool HasEnoughFindings() const {
    return options_.max_findings && recorder_.CountNew() >= *options_.max_findings;
  }

  int64_t IndexAt(int64_t position) const { return run_.shard + position * run_.shard_count; }

  Drawn Draw(int64_t position) {
    if ((budget_.programs && position >= *budget_.programs) || ShouldStop()) return std::nullopt;
    Drawn drawn = source_.Next(IndexAt(position), [this] { return ShouldStop(); });
    if (absl::IsCancelled(drawn.status())) return std::nullopt;
    if (drawn.ok() && *drawn) AddSettings(IndexAt(position), **drawn);
    return drawn;
  }

  void AddSettings(int64_t index, GeneratedProgram& generated) {
    if (generated.keeps_its_settings) return;
    Program program = generated.program;
    DrawSettings(subject_.info().drawn_settings, run_.seed, index, program);
    if (SettingOf(program, kAutocast) == SettingOf(generated.program, kAutocast) &&
        NeedsEager(program) == NeedsEager(generated.program)) {
      generated.program = std::move(program);
    } else if (absl::StatusOr<Trial> trial = baseline_.Prepare(std::move(program)); trial.ok()) {
      generated = {std::move(trial->program), std::move(trial->expected), trial->against_eager};
    }
  }

  // Draws ahead to the end of the job's batch, and shows the target what is coming.
  Drawn Take(int64_t position, int job) {
    std::deque<Drawn>& batch = batches_[job];
    if (batch.empty()) {
      std::vector<Program> programs;
      const int64_t left = subject_.batch_size() - (position - first_) % subject_.batch_size();
      for (int64_t i = 0; i < left; ++i) {
        const Drawn& drawn = batch.emplace_back(Draw(position + i));
        if (!drawn.ok() || !*drawn || IsLarge((*drawn)->program)) break;
        programs.push_back((*drawn)->program);
      }
      if (programs.size() > 1) subject_.Anticipate(programs, job);
    }
    Drawn next = std::move(batch.front());
    batch.pop_front();
    return next;
  }

  // Only --timeout ends a program's first run: cut off by --time, a hang would go unreported.
  absl::StatusOr<Tiers::Outcome> RunFirst(const Trial& trial, int64_t index, int job) {
    const StopSignal::Reprieve reprieve(stop_);
    const double start = NowSeconds();
    absl::StatusOr<Tiers::Outcome> ran =
        tiers_.Run(trial, Random::Stream(run_.seed + 4, index), job);
    if (absl::IsInvalidArgument(ran.status())) {
      ran = Tiers::Outcome{{{Verdict::kInvalid, OneLine(std::string(ran.status().message()))}}};
    }
    RETURN_IF_ERROR(ran.status());
    RETURN_IF_ERROR(
        source_.Ran(index, trial.program, ran->checked.actual.reached, NowSeconds() - start));
    return ran;
  }

  Counts CountsOfRun(const Trial& trial, const Tiers::Outcome& ran) const {
    Counts counts = CountsOf(trial, ran.checked.comparison, options_.strict);
    const TargetInfo& info = subject_.info();
    for (const std::string& part : ran.checked.actual.reached) {
      if (info.parts.contains(part)) counts[kReached][part] = 1;
    }
    if (!info.has_graph_tier) return counts;
    counts["tiers"][ran.tier] = 1;
    if (ran.tier != std::string("full") &&
        counts["verdicts"].erase(VerdictName(Verdict::kAgree)) > 0) {
      counts["verdicts"][kScreened] = 1;
    }
    return counts;
  }

  absl::StatusOr<std::optional<Commit>> Screen(int64_t position, int job) {
    if (ShouldStop()) return std::nullopt;
    const int64_t index = IndexAt(position);
    ASSIGN_OR_RETURN(std::optional<GeneratedProgram> generated, Take(position, job));
    if (!generated) return std::nullopt;
    Trial trial{std::move(generated->program), std::move(generated->expected),
                generated->against_eager};

    const absl::StatusOr<Tiers::Outcome> ran = RunFirst(trial, index, job);
    if (absl::IsCancelled(ran.status())) return std::nullopt;
    RETURN_IF_ERROR(WithContext(ran.status(), absl::StrCat("program ", index)));
    const Checked& checked = ran->checked;
    Counts counts = CountsOfRun(trial, *ran);
    std::shared_ptr<Failing> hit;
    if (checked.diverges(options_.strict)) {
      absl::StatusOr<Diagnosis> diagnosis = Attribute(subject_, trial, checked, {job});
      if (absl::IsCancelled(diagnosis.status()) && !Interrupted()) {
        diagnosis = BlameWholeTarget(subject_, checked);
      }
      RETURN_IF_ERROR(diagnosis.status());
      hit = std::make_shared<Failing>(Failing{std::move(trial), *std::move(diagnosis)});
    }
    const bool is_upstream = hit != nullptr && hit->diagnosis.is_upstream;
    if (is_upstream) counts["judged"]["upstream"] = 1;
    if (is_upstream || GaveNoResult(checked.comparison)) {
      counts[kRefusedOps] = SuspectOps(counts["ops"], checked.comparison);
    }
    const auto apply = [this, index, hit,
                        counts = std::move(counts)](int committer) -> absl::StatusOr<bool> {
      if (hit != nullptr) {
        RETURN_IF_ERROR(Investigate(std::move(*hit), index, committer));
      }
      RETURN_IF_ERROR(recorder_.AddProgram(counts));
      source_.Learn(run_.counts);
      ShowProgress();
      return !Interrupted() && !HasEnoughFindings();
    };
    return Commit{apply, /*is_slow=*/hit != nullptr};
  }

  // Those from before a resume, and of the command's other targets.
  void RecallFindings() {
    for (const Finding* finding : recorder_.NewFindings()) {
      if (!IsInPipeline(*finding, subject_.info().family, subject_.stages())) continue;
      absl::StatusOr<StoredFinding> stored =
          ReadFindingFolder(recorder_.folder()->FindingFolder(finding->id));
      if (!stored.ok()) continue;  // It will be found again.
      stored->finding = *finding;
      known_.Add(*std::move(stored));
    }
  }

  absl::Status Investigate(Failing failing, int64_t index, int job) {
    OutputFolder& folder = *recorder_.folder();
    const double start = NowSeconds();
    Hit hit{.failing = std::move(failing),
            .index = index,
            .origin = absl::StrCat(options_.guided ? "guided program " : "program ", index,
                                   " of seed ", run_.seed, ", profile ", run_.profile),
            .job = job};
    if (options_.max_findings) hit.most_new = *options_.max_findings - recorder_.CountNew();
    ASSIGN_OR_RETURN(const std::vector<Triaged> found, investigator_.Investigate(hit));
    for (const Triaged& triaged : found) {
      const Finding& finding = triaged.stored.finding;
      const bool is_news = triaged.is_fresh && recorder_.Find(finding.id) == nullptr;
      RETURN_IF_ERROR(recorder_.AddHit(triaged.stored));
      std::vector<int64_t>& indices = recorder_.Find(finding.id)->hit_indices;
      if (indices.size() < kMostHitIndices) indices.push_back(index);
      for (const std::string& id : triaged.variants) recorder_.Regroup(id, finding.id);
      if (!is_news) continue;
      if (finding.shrink_ended_early && !Interrupted()) {
        Remark("Shrinking ended early; `lockstep shrink` can go on with the next finding.");
      }
      Print(absl::StrCat("NEW ", folder.FindingFolder(finding.id), "\n", FindingDetails(finding),
                         "\n"));
    }
    const auto is_familiar = [](const Triaged& triaged) {
      return !triaged.is_fresh && triaged.stored.finding.status != FindingStatus::kFlaky;
    };
    if (std::ranges::all_of(found, is_familiar)) run_.known_seconds += NowSeconds() - start;
    folder.ForgetShrinking();
    return absl::OkStatus();
  }

  absl::Status FindFixedEntries() {
    const double until = NowSeconds() + std::max(kMinRecheckSeconds, (NowSeconds() - start_) / 10);
    const std::vector<const Bug*> candidates = known_.FixCandidates();
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (NowSeconds() > until || (stop_.flag() && !Interrupted())) {
        Remark(absl::StrCat("No time was left to see whether ", candidates.size() - i,
                            " of the known bugs are fixed; `lockstep conform` runs them all."));
        break;
      }
      // Each seed and shard starts elsewhere, so that between them they reach every entry.
      const Bug& entry =
          *candidates[(i + run_.seed + run_.shard * candidates.size() / run_.shard_count) %
                      candidates.size()];
      if (recorder_.Find(entry.stored.finding.id) != nullptr) continue;
      progress_.SetActivity("rechecking " + entry.stored.finding.id);
      const absl::StatusOr<bool> is_fixed = known_.IsFixed(entry, 0);
      if (absl::IsCancelled(is_fixed.status()) && !Interrupted()) continue;
      RETURN_IF_ERROR(is_fixed.status());
      if (*is_fixed) {
        RETURN_IF_ERROR(recorder_.AddFinding(known_.AsFinding(entry, FindingStatus::kFixed)));
      }
    }
    return absl::OkStatus();
  }

  void ShowProgress() {
    progress_.SetCounts(absl::StrFormat(
        "%s%s programs (%.1f/s), %s diverged, %d new", Thousands(run_.programs),
        budget_.programs ? " of " + Thousands(*budget_.programs) : "",
        (run_.programs - first_) / std::max(NowSeconds() - start_, 1e-3),
        Thousands(CountOf(run_.counts, "verdicts", VerdictName(Verdict::kDiverged))),
        recorder_.CountNew()));
  }

  ProgramSource& source_;
  Subject& subject_;
  Baseline& baseline_;
  const Options& options_;
  const Budget budget_;
  Recorder& recorder_;
  StopSignal& stop_;
  Run& run_;
  const int64_t first_;
  const double start_ = NowSeconds();
  const double deadline_;
  std::vector<std::deque<Drawn>> batches_;  // What is left of the batch of each job.
  ProgressLine progress_;
  Tiers tiers_;
  BugIndex known_;
  Investigator investigator_;
};

}  // namespace

int64_t ShareOfShard(int64_t total, int shard, int count) {
  return total / count + (shard < total % count);
}

absl::Status RunCampaign(ProgramSource& source, Subject& subject, Baseline& baseline,
                         const std::vector<StoredFinding>& entries, const Options& options,
                         const Budget& budget, Recorder& recorder, StopSignal& stop) {
  const absl::Status status =
      Campaign(source, subject, baseline, entries, options, budget, recorder, stop).Work();
  if (const Tally statistics = source.Statistics(); !statistics.empty()) {
    AddCounts(recorder.run().counts, {{"guided", statistics}});
  }
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace lockstep
