#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <ctime>

#include "absl/strings/str_join.h"
#include "compiled/traits.h"
#include "generators/limits.h"
#include "generators/profile.h"
#include "harness/campaign/adaptive_source.h"
#include "harness/campaign/campaign.h"
#include "harness/campaign/guided/sources.h"
#include "harness/campaign/versions.h"
#include "harness/commands/commands.h"
#include "program/files.h"
#include "program/process.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep::commands {
namespace {

constexpr char kDefaultOut[] = "lockstep-out";
constexpr double kDefaultSeconds = 60;
constexpr double kSecondsForEager = 15;

// Where eager is the judge, a near miss may ask it for hours of work. That program is dropped.
TargetChoice WithLittleTime(TargetChoice choice) {
  double& timeout = choice.supervision.timeout_seconds;
  timeout = std::min(timeout, kSecondsForEager);
  return choice;
}

absl::StatusOr<std::unique_ptr<ProgramSource>> MakeSource(const Generator& for_any_target,
                                                          const Options& options,
                                                          const TargetChoice& choice,
                                                          Subject& subject, Baseline& baseline) {
  const Generator generator = Without(for_any_target, subject.info().unsupported);
  const Profile::Chances& chances = generator.profile().chances;
  const std::atomic<bool>* cancel = choice.supervision.cancel;
  std::unique_ptr<ExamplePrograms> examples;
  if (std::unique_ptr<Examples> own = subject.OpenExamples()) {
    examples = std::make_unique<ExamplePrograms>(std::move(own), generator, baseline, options.seed);
  }
  if (options.guided) {
    return TraitsOf(choice.name).has_coverage_fuzzer
               ? MakeCoverageSource(generator, options)
               : MakeReachSource(generator, options, choice.name, std::move(examples));
  }
  // A compiler behind one of PyTorch's tracers may take only some ops.
  if (subject.info().upstream_stages > 1) {
    return std::make_unique<AdaptiveSource>(generator, options.seed, cancel);
  }
  if (examples != nullptr && chances.pattern_example + chances.op_example > 0) {
    return MakeExampleSource(generator, options.seed, std::move(examples), cancel);
  }
  return std::make_unique<SeededSource>(generator, options.seed, cancel);
}

// Limits and --jobs are not among the settings: a campaign may resume with others.
uint64_t SettingsOf(const Generator& generator, const std::vector<StoredFinding>& entries,
                    const Options& options) {
  std::string text =
      absl::StrCat(generator.profile_hash(), " ", options.guided, options.strict, options.no_shrink,
                   options.no_grouping, static_cast<int>(options.tier));
  for (const StoredFinding& entry : entries) {
    absl::StrAppend(&text, " ", entry.finding.id, absl::StrJoin(entry.finding.versions, ","));
  }
  return XXH64(text.data(), text.size(), 0);
}

// After a rebuild the `cuda` target is another compiler, though its version is the same.
uint64_t BuildHash() {
  const std::string binary = ReadFile("/proc/self/exe", int64_t{1} << 30).value_or("");
  return XXH64(binary.data(), binary.size(), 0);
}

bool CanResume(const Run& old, const Run& planned, const Budget& budget) {
  return old.Key() == planned.Key() && old.build == planned.build &&
         old.programs <= budget.programs.value_or(old.programs) &&
         (old.finished || old.wall_seconds <= budget.seconds.value_or(old.wall_seconds));
}

// Takes up the folder's runs if they are the planned ones, cut short. Else sets them aside.
absl::Status ResumeOrArchive(OutputFolder& folder, const std::vector<Budget>& budgets,
                             std::vector<Run>& runs) {
  const std::vector<Run> earlier = ReadRuns(folder.path()).value_or(std::vector<Run>());
  bool same_work = earlier.size() == runs.size();
  for (size_t i = 0; same_work && i < runs.size(); ++i) {
    same_work = CanResume(earlier[i], runs[i], budgets[i]);
  }
  const Summary before = Summarise(earlier);
  if (!same_work || before.finished) return folder.Archive();
  runs = earlier;
  for (Run& run : runs) run.merged = false;
  Remark(absl::StrCat("Resuming the campaign in ", folder.path(), " after ",
                      Plural(before.programs, "program"), "."));
  return absl::OkStatus();
}

// Each target gets all the programs or its own count, and an equal part of the time.
absl::StatusOr<std::vector<Budget>> BudgetsOf(const Options& options, size_t targets) {
  const std::vector<int64_t>& counts = options.programs_by_target;
  if (!counts.empty() && counts.size() != targets) {
    return Invalid("--programs has ", counts.size(), " counts for ", Plural(targets, "target"),
                   "; give one count, or one for each target and each --python");
  }
  std::vector<Budget> budgets(targets);
  for (size_t i = 0; i < targets; ++i) {
    if (options.programs) {
      budgets[i].programs = ShareOfShard(counts.empty() ? *options.programs : counts[i],
                                         options.shard, options.shard_count);
    }
    if (options.seconds || !options.programs) {
      budgets[i].seconds = options.seconds.value_or(kDefaultSeconds) / targets;
    }
  }
  return budgets;
}

}  // namespace

Result Fuzz(const Options& options) {
  Recorder::Clock clock = Recorder::Clock::Start();
  ASSIGN_OR_RETURN(std::vector<TargetChoice> choices, ChooseTargets(options));
  std::vector<StopSignal> stops(choices.size());
  for (size_t i = 0; i < choices.size(); ++i) {
    choices[i].screen = true;
    choices[i].supervision.cancel = &stops[i].flag();
  }
  if (!options.guided && !options.guided_corpus.empty()) {
    Remark("Warning: --guided-corpus does nothing without --guided.");
  }
  ASSIGN_OR_RETURN(const std::vector<Budget> budgets, BudgetsOf(options, choices.size()));
  ASSIGN_OR_RETURN(const Generator generator, Generator::Load(options.profile));
  ASSIGN_OR_RETURN(const std::vector<StoredFinding> entries, ReadEntries(options.corpus));
  CatchInterrupts();
  ASSIGN_OR_RETURN(std::vector<Subject> subjects, OpenSubjects(choices, options.jobs));
  ASSIGN_OR_RETURN(OutputFolder folder,
                   OutputFolder::Open(options.out.empty() ? kDefaultOut : options.out));

  std::vector<Run> runs;
  for (const Subject& subject : subjects) {
    runs.push_back({.command = "fuzz",
                    .target = subject.setup(),
                    .profile = generator.profile_name(),
                    .seed = options.seed,
                    .shard = options.shard,
                    .shard_count = options.shard_count,
                    .settings = SettingsOf(generator, entries, options),
                    .build = BuildHash(),
                    .started = std::time(nullptr)});
  }
  RETURN_IF_ERROR(ResumeOrArchive(folder, budgets, runs));

  for (size_t i = 0; i < runs.size() && !Interrupted(); ++i) {
    if (runs[i].finished) continue;
    Budget budget = budgets[i];
    if (budget.seconds) *budget.seconds -= runs[i].wall_seconds;
    Remark(absl::StrCat("Fuzzing ", runs[i].target.Label(), " with seed ", options.seed,
                        " and profile ", runs[i].profile,
                        std::isfinite(budget.seconds.value_or(INFINITY))
                            ? ", for " + Duration(std::max(*budget.seconds, 0.0))
                            : "",
                        "."));
    Recorder recorder(runs, i, &folder, clock);
    RETURN_IF_ERROR(recorder.WriteReports());
    Baseline baseline(WithLittleTime(choices[i]));
    if (generator.profile().chances.compile_options == 0) subjects[i].DrawNoSettings();
    ASSIGN_OR_RETURN(std::unique_ptr<ProgramSource> source,
                     MakeSource(generator, options, choices[i], subjects[i], baseline));
    absl::Status status =
        RunCampaign(*source, subjects[i], baseline, entries, options, budget, recorder, stops[i]);
    source.reset();
    subjects[i].Close();
    status.Update(recorder.WriteReports());
    if (!status.ok()) {
      Remark(absl::StrCat("The campaign stopped. What it had saved is in ", folder.path(),
                          ", and the same command resumes it."));
      return status;
    }
  }

  RETURN_IF_ERROR(CompareVersions(choices, runs, folder));
  Summary summary = Summarise(std::move(runs));
  if (!summary.finished) {
    summary.stopped_on_request = true;
    RETURN_IF_ERROR(folder.WriteReports(summary));
  }
  Print(SummaryText(summary, folder.path()));
  if (!summary.finished) Remark("Interrupted. The same command resumes the campaign.");
  return StatusOf(summary);
}

}  // namespace lockstep::commands
