#include "harness/judge/subject.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "harness/judge/flushing.h"
#include "harness/judge/second_opinion.h"
#include "oracles/compare.h"
#include "program/finding_io.h"
#include "program/status.h"
#include "program/suggest.h"
#include "program/unsupported.h"

namespace lockstep {

absl::StatusOr<Subject> Subject::Open(TargetChoice choice, int jobs) {
  // Left to each worker, a busy GPU would send some to the simulator under the GPU's name.
  if (choice.device == "auto") {
    ASSIGN_OR_RETURN(const std::unique_ptr<Target> probe, MakeTarget(choice));
    ASSIGN_OR_RETURN(const TargetInfo info, probe->Describe());
    choice.device = info.device;
  }
  std::vector<std::unique_ptr<Target>> workers(jobs);
  for (std::unique_ptr<Target>& worker : workers) {
    ASSIGN_OR_RETURN(worker, MakeTarget(choice));
  }
  return Open(choice, std::move(workers));
}

absl::StatusOr<Subject> Subject::Open(const TargetChoice& choice,
                                      std::vector<std::unique_ptr<Target>> workers) {
  ASSIGN_OR_RETURN(const TargetInfo info, workers.front()->Describe());
  RETURN_IF_ERROR(WithContext(CheckUnsupportedWords(info.unsupported), choice.name));
  Subject subject;
  subject.workers_ = std::move(workers);
  subject.setup_ = {.name = choice.name,
                    .version = Printable(info.version),
                    .device = Printable(info.device),
                    .details = Printable(info.details),
                    .fault = choice.fault,
                    .python = choice.python,
                    .preloads = choice.preloads,
                    .build = info.build,
                    .caveats = info.caveats,
                    .device_option = choice.device};
  if (info.unsupported.contains(kGradients)) {
    subject.setup_.caveats.push_back(choice.name + " is forward-only: no gradient was compared.");
  }
  subject.info_ = info;
  if (info.family.empty()) subject.info_.family = choice.name;
  std::vector<std::string>& stages = subject.info_.stages;
  if (choice.last_stage.empty() || choice.last_stage == stages.back()) return subject;

  const auto last = std::find(stages.begin(), stages.end(), choice.last_stage);
  if (last == stages.end()) {
    return Invalid(choice.name, " has no stage '", choice.last_stage, "'",
                   DidYouMean(choice.last_stage, stages),
                   "\nStages: ", absl::StrJoin(stages, ", "));
  }
  stages.erase(last + 1, stages.end());
  subject.info_.batch_size = 1;
  subject.info_.has_graph_tier = false;
  subject.info_.parts.clear();
  // Whoever stops at an upstream stage is asking about that stage.
  if (std::ssize(stages) <= info.upstream_stages) subject.info_.upstream_stages = 0;
  subject.setup_.last_stage = choice.last_stage;
  return subject;
}

bool Subject::IsUpstream(const std::string& stage) const {
  const auto index = std::find(stages().begin(), stages().end(), stage) - stages().begin();
  return index < info_.upstream_stages && index + 1 < std::ssize(stages());
}

absl::StatusOr<Checked> Subject::Check(const Trial& trial, Attempt attempt,
                                       const std::string& stage) {
  const bool is_last = stage.empty() || stage == stages().back();
  Checked checked;
  if (const std::string word = FirstUnsupported(info_.unsupported, trial.program, trial.expected);
      !word.empty()) {
    checked.comparison = {Verdict::kUnsupported, "the target states that it does not take " + word};
    checked.actual.outcome = Observation::Outcome::kUnsupported;
    return checked;
  }
  Target& target = *workers_[attempt.job];
  const RunOptions options{.stage = is_last ? setup_.last_stage : stage,
                           .clean_state = attempt.clean_state,
                           .switched_off = trial.switched_off,
                           .graph_only = is_last && attempt.graph_only,
                           .list_reached = is_last && attempt.list_reached && !info_.parts.empty()};
  ASSIGN_OR_RETURN(checked.actual, target.Run(trial.program, options));
  checked.comparison = Judge(trial, checked.actual);
  std::optional<Observation> revised;
  if (info_.has_eager_stage && stages().size() > 1 && stage != stages().front()) {
    ASSIGN_OR_RETURN(revised, Reconsider(trial, checked, target));
  }
  if (revised) checked.comparison = Judge({trial.program, *revised}, checked.actual);
  if (is_last && info_.flushes_subnormals) {
    RETURN_IF_ERROR(JudgeFlushing(target, trial.program, options,
                                  revised ? *revised : trial.expected, checked.actual,
                                  checked.comparison));
  }
  for (Divergence& divergence : checked.comparison.divergences) {
    if (!revised || trial.against_eager || IsMinor(divergence.kind)) continue;
    divergence.plain_kind = divergence.kind;
    divergence.kind = DivergenceKind::kAccuracy;
  }
  return checked;
}

absl::StatusOr<std::optional<Observation>> Subject::Reconsider(const Trial& trial,
                                                               const Checked& checked,
                                                               Target& target) const {
  const EagerRunner run_eager = [&](const Program& program) {
    return target.Run(program, {.stage = stages().front()});
  };
  if (!checked.diverges(/*count_minor=*/false)) {
    if (trial.against_eager) return std::nullopt;
    return NarrowedByEager(trial.program, trial.expected, checked.actual, run_eager);
  }
  if (!trial.against_eager || !checked.comparison.divergences.front().elements) return std::nullopt;
  return WidenedByNoise(trial.program, trial.expected, run_eager);
}

Comparison Subject::Judge(const Trial& trial, const Observation& actual) const {
  Comparison comparison = Compare(trial.program, trial.expected, actual);
  if (comparison.lacks_gradients && !info_.unsupported.contains(kGradients)) {
    comparison.Doubt(kNoGradients);
  }
  comparison.reason = Printable(comparison.reason, 300);
  for (Divergence& divergence : comparison.divergences) {
    divergence.message = Printable(divergence.message, 1000);
  }
  return comparison;
}

absl::StatusOr<std::vector<Subject>> OpenSubjects(const std::vector<TargetChoice>& choices,
                                                  int jobs) {
  std::vector<Subject> subjects;
  for (const TargetChoice& choice : choices) {
    ASSIGN_OR_RETURN(Subject subject, Subject::Open(choice, jobs));
    for (const Subject& other : subjects) {
      if (other.setup().Label() == subject.setup().Label()) {
        return Invalid(other.setup().python, " and ", choice.python, " both have PyTorch ",
                       subject.setup().version, "; give one --python for each version");
      }
    }
    subjects.push_back(std::move(subject));
  }
  return subjects;
}

}  // namespace lockstep
