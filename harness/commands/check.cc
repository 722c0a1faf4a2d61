#include "harness/commands/check.h"

#include <algorithm>
#include <ctime>

#include "compiled/traits.h"
#include "corpus/recorder.h"
#include "harness/commands/check_findings.h"
#include "harness/commands/commands.h"
#include "program/files.h"
#include "program/process.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

constexpr size_t kMaxLineBytes = 2000;

std::string WhyNothingWasCompared(const ScriptRequest& request, const ScriptOutcome& outcome) {
  if (outcome.calls > 0) {
    return "No compiled graph ran to its end. Dynamo leaves to eager a function with no tensor "
           "ops, and one past its limit of recompiles; TORCH_LOGS=graph_breaks,recompiles says "
           "why.";
  }
  if (request.is_case) return "The file makes no call that can be compared.";
  return "The script compiles nothing: it calls nothing that came of torch.compile or "
         "torch.export. A program that it starts with subprocess or torchrun is not seen.";
}

CaseResult ResultOf(const ScriptRequest& request, const ScriptOutcome& outcome,
                    const std::vector<StoredFinding>& findings) {
  CaseResult result{.name = request.path, .against_eager = true};
  if (!findings.empty()) {
    const Finding& first = findings.front().finding;
    result.verdict = Verdict::kDiverged;
    result.kind = first.signature.symptom.kind;
    result.detail = first.message;
    result.finding = first.id;
  } else if (!outcome.failure.empty()) {
    result.verdict = Verdict::kInvalid;
    result.detail = absl::StrCat(request.path, " fails for reasons of its own: ", outcome.failure);
  } else if (!outcome.doubts.empty() || outcome.compared_calls == 0 || outcome.interrupted) {
    result.verdict = Verdict::kInconclusive;
    result.detail = outcome.interrupted      ? "It was interrupted."
                    : outcome.doubts.empty() ? WhyNothingWasCompared(request, outcome)
                                             : outcome.doubts.front();
  }
  return result;
}

Counts CountsOf(const ScriptOutcome& outcome, const CaseResult& result) {
  Counts counts = {{"verdicts", {{VerdictName(result.verdict), 1}}},
                   {"judged", {{"with_gradients", outcome.gradients.compared > 0}}},
                   {"calls",
                    {{"compiled", outcome.calls},
                     {"compared", outcome.compared_calls},
                     {"backward_passes", outcome.backward_passes}}},
                   {"values_compared", {{"all", outcome.values.compared}}},
                   {"values_undecided", {{"all", outcome.values.undecided}}},
                   {"gradients_compared", {{"all", outcome.gradients.compared}}},
                   {"gradients_undecided", {{"all", outcome.gradients.undecided}}}};
  if (!WasCompared(result.verdict)) counts[VerdictName(result.verdict)][OneLine(result.detail)] = 1;
  return counts;
}

std::string VerdictText(const ScriptOutcome& outcome, const CaseResult& result,
                        const std::vector<StoredFinding>& findings) {
  const auto line = [](const std::string& text) {
    return Indented(OneLine(text, kMaxLineBytes), 2);
  };
  std::string text = absl::StrCat(OneLine(result.name, 4096), ": ", VerdictName(result.verdict),
                                  " on ", OneLine(outcome.setup.Label()), "\n");
  for (const StoredFinding& stored : findings) text += FindingDetails(stored.finding);
  if (!findings.empty() && !outcome.failure.empty()) text += line("Then " + outcome.failure + ".");
  const bool is_a_doubt = !outcome.doubts.empty() && result.detail == outcome.doubts.front();
  if (!WasCompared(result.verdict) && !is_a_doubt) text += line(result.detail);
  for (const std::string& doubt : outcome.doubts) text += line(doubt);
  for (const std::string& note : outcome.notes) text += line("Note: " + note);
  if (outcome.compared_calls == 0) return text;
  const int64_t passes = outcome.backward_passes;
  return text +
         line(absl::StrCat("Compared ", Thousands(outcome.compared_calls), " of ",
                           Plural(outcome.calls, "compiled call"), " and ", Thousands(passes),
                           passes == 1 ? " backward pass: " : " backward passes: ",
                           Plural(outcome.values.compared, "value"), " and ",
                           Plural(outcome.gradients.compared, "gradient element"), "."));
}

// The files' runs, each on one target.
class Bench {
 public:
  Bench(const Options& options, std::vector<Run> runs, OutputFolder* folder)
      : options_(options), runs_(std::move(runs)), folder_(folder) {}

  absl::Status Judge(const ScriptRequest& request) {
    ASSIGN_OR_RETURN(ScriptOutcome outcome, RunScript(request));
    std::vector<StoredFinding> findings = FindingsOf(request, outcome, options_);
    if (request.is_case && findings.empty() && outcome.failure.empty() && !outcome.interrupted) {
      RETURN_IF_ERROR(HoldEagerToReference(request, options_, outcome, findings));
    }
    const CaseResult first = ResultOf(request, outcome, findings);
    Print(VerdictText(outcome, first, findings));
    if (folder_ != nullptr && !options_.no_shrink) {
      AddPrograms(request, outcome, options_, findings);
    }

    Recorder recorder(runs_, RunFor(request, outcome.setup), folder_, clock_);
    Run& run = recorder.run();
    for (const StoredFinding& stored : findings) {
      RETURN_IF_ERROR(recorder.AddHit(stored));
    }
    for (const std::string& note : outcome.notes) {
      run.target.caveats.push_back(absl::StrCat(request.path, ": ", note));
    }
    run.cases.push_back(ResultOf(request, outcome, findings));
    run.settings =
        run.settings * 31 + std::hash<std::string>()(ReadFile(request.path).value_or(""));
    run.finished = !outcome.interrupted;
    RETURN_IF_ERROR(recorder.AddProgram(CountsOf(outcome, run.cases.back())));
    return recorder.WriteReports();
  }

  std::vector<Run>& runs() { return runs_; }

 private:
  size_t RunFor(const ScriptRequest& request, const Setup& setup) {
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (runs_[i].target.Label() == setup.Label()) return i;
    }
    runs_.push_back(
        {.command = request.is_case ? "replay" : "check", .target = setup, .started = started_});
    return runs_.size() - 1;
  }

  const Options& options_;
  std::vector<Run> runs_;
  OutputFolder* folder_;
  Recorder::Clock clock_ = Recorder::Clock::Start();
  int64_t started_ = std::time(nullptr);
};

}  // namespace

absl::StatusOr<std::vector<TargetChoice>> ChooseFileTargets(const Options& options) {
  Options named = options;
  if (options.target.empty()) named.target = kUsualScriptTarget;
  ASSIGN_OR_RETURN(std::vector<TargetChoice> choices, ChooseTargets(named));
  for (TargetChoice& choice : choices) {
    if (options.target.empty()) choice.name.clear();
    if (options.device.empty()) choice.device.clear();
  }
  return choices;
}

absl::StatusOr<Summary> JudgeFiles(const std::vector<ScriptRequest>& requests,
                                   const Options& options, std::vector<Run> runs) {
  for (const ScriptRequest& request : requests) RETURN_IF_ERROR(ReadFile(request.path).status());
  CatchInterrupts();
  std::optional<OutputFolder> folder;
  if (!options.out.empty()) {
    ASSIGN_OR_RETURN(OutputFolder opened, OutputFolder::Open(options.out));
    folder.emplace(std::move(opened));
    if (runs.empty()) RETURN_IF_ERROR(folder->Archive());
  }
  Bench bench(options, std::move(runs), folder ? &*folder : nullptr);
  for (const ScriptRequest& request : requests) {
    if (Interrupted()) return absl::CancelledError("interrupted");
    RETURN_IF_ERROR(bench.Judge(request));
  }
  return Summarise(std::move(bench.runs()));
}

commands::Result commands::Check(const Options& given) {
  Options options = given;
  if (options.out.empty()) options.out = "lockstep-out";
  const std::string& path = options.paths.front();
  if (IsFolder(path) || path.ends_with(".txtpb") || path.ends_with(".ipynb")) {
    return Invalid(
        "check takes a Python script. `lockstep replay` takes programs and folders, and "
        "in a notebook there is lockstep.check().");
  }
  ASSIGN_OR_RETURN(const std::vector<TargetChoice> choices, ChooseFileTargets(options));
  if (choices.size() != 1) {
    return Invalid("check runs the script once, so it takes one target and one Python");
  }
  const TargetChoice& choice = choices.front();
  if (!choice.name.empty() && !TakesScripts(choice.name)) {
    return Invalid(choice.name, " is no backend of torch.compile, so it cannot run a script; ",
                   "write `f` and `calls` for `lockstep replay`");
  }
  const ScriptRequest request{.path = path,
                              .arguments = options.script_arguments,
                              .target = choice,
                              .max_calls = options.max_calls,
                              .strict = options.strict,
                              .transcribes = !options.no_shrink};
  ASSIGN_OR_RETURN(const Summary summary, JudgeFiles({request}, options, {}));
  Print(absl::StrCat("Report: ", options.out, "/index.html\n"));
  return StatusOf(summary);
}

}  // namespace lockstep
