#include "harness/commands/check_findings.h"

#include <algorithm>

#include "compiled/torch/importer/importer.h"
#include "corpus/signature.h"
#include "harness/triage/bug_index.h"
#include "harness/triage/cause.h"
#include "harness/triage/describe.h"
#include "harness/triage/reduce.h"
#include "program/finding_io.h"
#include "program/io.h"
#include "program/process.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

constexpr Attempt kCleanly = {.clean_state = true};
constexpr char kHoldsData[] =
    "It holds values from the script's own tensors, so look at it before you share it.";

std::string CommandFor(const ScriptRequest& request, const Options& options) {
  std::string command = request.is_case ? "lockstep replay " : "lockstep check ";
  command += ShellQuote(request.path);
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&command, " ", flag, " ", ShellQuote(value));
  };
  add("--target", request.target.name);
  add("--python", request.target.python);
  for (const std::string& preload : request.target.preloads) add("--preload", preload);
  add("--device", options.device);
  add("--entry", request.entry == Options().entry ? "" : request.entry);
  add("--calls", request.calls == Options().calls ? "" : request.calls);
  if (options.strict) command += " --strict";
  if (!request.arguments.empty()) command += " --";
  for (const std::string& word : request.arguments) command += " " + ShellQuote(word);
  return command;
}

Finding FindingOf(const ScriptFinding& found, const ScriptRequest& request, const Setup& setup) {
  Finding finding{.signature = {.symptom = found.symptom},
                  .origin = request.path,
                  .target = setup,
                  .call = found.call - 1,
                  .message = Printable(found.message),
                  .trace = Printable(found.trace, 1 << 16)};
  finding.source = Printable(found.source);
  finding.module = Printable(found.module);
  finding.culprit = Printable(found.culprit);
  finding.culprit_source = Printable(found.culprit_source);
  finding.workaround = Printable(found.workaround);
  Signature& signature = finding.signature;
  signature.symptom.error = NormaliseError(found.symptom.error, found.trace);
  if (!found.op.empty()) signature.ops = {Printable(found.op)};
  // With no program, it is the place that tells two findings apart.
  Signature placed = signature;
  placed.features = {found.function, found.source};
  finding.group = finding.id = FindingId(placed);

  const auto add = [&](const char* name, const std::string& text) {
    if (!text.empty()) finding.results.push_back({name, Printable(text)});
  };
  if (!found.function.empty()) add("Call", absl::StrCat(found.call, " of ", found.function));
  add("Module", found.module);
  add("Source", found.source);
  for (const std::string& note : found.notes) add("Note", note);
  return finding;
}

absl::StatusOr<Program> Imported(const ScriptRequest& request, const Options& options) {
  ASSIGN_OR_RETURN(ImportedProgram imported,
                   ImportProgram({.file = request.path,
                                  .python = request.target.python.empty() ? PythonOf(options)
                                                                          : request.target.python,
                                  .entry = request.entry,
                                  .calls = request.calls}));
  return std::move(imported.program);
}

absl::StatusOr<TargetChoice> ChoiceFor(const ScriptRequest& request, const std::string& target,
                                       const Options& options) {
  Options named = options;
  named.target = target;
  named.pythons = {request.target.python};
  ASSIGN_OR_RETURN(const std::vector<TargetChoice> choices, ChooseTargets(named));
  if (choices.size() != 1) return Invalid("the script uses several compilers");
  return choices.front();
}

bool IsWrongNumbers(DivergenceKind kind) {
  return kind == DivergenceKind::kValue || kind == DivergenceKind::kMutation;
}

bool IsAlike(const Symptom& a, const Symptom& b) {
  return a.stage == b.stage && a.in_backward == b.in_backward &&
         (a.kind == b.kind || (IsWrongNumbers(a.kind) && IsWrongNumbers(b.kind)));
}

bool IsUsersData(const Storage& storage) {
  return storage.data.bytes || storage.data.reals.size() > 1 || storage.data.ints.size() > 1;
}

// One transcription on one target.
class Shrinking {
 public:
  Shrinking(Subject& subject, Baseline& baseline, double seconds)
      : subject_(subject), baseline_(baseline), deadline_(NowSeconds() + seconds) {}

  absl::StatusOr<Reduced> Smallest(Program program, const Symptom& wanted) {
    if (absl::IsResourceExhausted(baseline_.Prepare(program).status())) {
      ASSIGN_OR_RETURN(const std::optional<Program> smaller,
                       ReduceToRunnable(subject_, baseline_, program, [this] { return IsLate(); }));
      if (!smaller) return Invalid("the transcription is too large to run");
      program = *smaller;
    }
    ASSIGN_OR_RETURN(std::optional<Failing> failing, Try(program, wanted));
    if (!failing) return Invalid("the transcription does not fail as the file does");
    for (Call& call : program.calls) {
      uint64_t seed = 0;
      for (Storage& storage : call.storages) {
        if (IsFloating(storage.dtype) && IsUsersData(storage)) storage.data = {.seed = ++seed};
      }
    }
    if (absl::StatusOr<std::optional<Failing>> drawn = Try(program, wanted); drawn.ok() && *drawn) {
      failing = **std::move(drawn);
      drawn_ = true;
    }
    ReduceOptions reduce{.jobs = subject_.jobs(), .should_stop = [this] { return IsLate(); }};
    ASSIGN_OR_RETURN(std::optional<Reduced> reduced, Reduce(subject_, baseline_, *failing, reduce));
    return reduced ? *std::move(reduced) : Reduced{*std::move(failing), 0, true};
  }

  bool MayHoldUsersData(const Program& program) const {
    return std::any_of(program.calls.begin(), program.calls.end(), [&](const Call& call) {
      return std::any_of(call.storages.begin(), call.storages.end(), [&](const Storage& storage) {
        return IsUsersData(storage) && !(drawn_ && IsFloating(storage.dtype));
      });
    });
  }

 private:
  bool IsLate() const { return Interrupted() || NowSeconds() > deadline_; }

  absl::StatusOr<std::optional<Failing>> Try(const Program& program, const Symptom& wanted) {
    ASSIGN_OR_RETURN(Trial trial, baseline_.Prepare(program));
    ASSIGN_OR_RETURN(std::optional<Diagnosis> diagnosis,
                     Diagnose(subject_, trial, kCleanly, IsMinor(wanted.kind)));
    if (!diagnosis || !IsAlike(diagnosis->symptom, wanted)) return std::nullopt;
    return Failing{std::move(trial), *std::move(diagnosis)};
  }

  Subject& subject_;
  Baseline& baseline_;
  double deadline_;
  bool drawn_ = false;  // The floats are generated ones.
};

absl::Status MarkIfKnown(Subject& subject, Baseline& baseline, const Failing& failing,
                         const Options& options, Finding& finding) {
  ASSIGN_OR_RETURN(const std::vector<StoredFinding> entries, ReadEntries(options.corpus));
  BugIndex index(entries, subject, baseline, /*count_minor=*/false);
  ASSIGN_OR_RETURN(const Explanation known, index.Explain(failing, kCleanly));
  if (known.rest) return absl::OkStatus();
  const StoredFinding* entry = &known.bugs.front()->stored;
  finding.status = FindingStatus::kKnown;
  finding.group = finding.id = entry->finding.id;
  finding.note = entry->finding.note;
  finding.link = entry->finding.link;
  return absl::OkStatus();
}

absl::Status AddProgram(Program program, Subject& subject, const TargetChoice& choice,
                        Baseline::Judge judge, const Options& options, StoredFinding& stored) {
  Baseline baseline(choice, judge);
  Shrinking shrinking(subject, baseline, options.shrink_seconds);
  const Finding own = stored.finding;
  ASSIGN_OR_RETURN(const Reduced reduced,
                   shrinking.Smallest(std::move(program), own.signature.symptom));
  const Failing& failing = reduced.failing;
  StoredFinding small = ForStoring(Describe(subject, failing, own.origin, 0), subject, failing, 0);
  Finding& finding = small.finding;
  if (judge == Baseline::Judge::kReference) {
    RETURN_IF_ERROR(MarkIfKnown(subject, baseline, failing, options, finding));
  } else {
    // `replay` would hold the program to the reference, which does not decide it.
    finding.rerun = own.rerun;
    finding.results = {};
  }
  finding.source = own.source;
  finding.module = own.module;
  finding.shrink_ended_early = reduced.stopped_early;
  // The file's own culprit was found on the user's code, which is what they will run.
  finding.culprit = own.culprit;
  finding.culprit_source = own.culprit_source;
  finding.workaround = own.workaround;
  if (finding.culprit.empty()) {
    const double until = NowSeconds() + options.shrink_seconds;
    const auto is_late = [until] { return Interrupted() || NowSeconds() > until; };
    RETURN_IF_ERROR(FindCulprit(subject, failing, 0, is_late, finding));
  }
  finding.results.insert(finding.results.begin(), {"In the file", own.message});
  finding.results.insert(finding.results.begin() + 1, own.results.begin(), own.results.end());

  std::string text = absl::StrCat("Shrunk to ", Plural(finding.op_count, "op"), ": ", options.out,
                                  "/findings/", finding.id, "/repro.py");
  if (shrinking.MayHoldUsersData(failing.trial.program)) {
    finding.results.push_back({"repro.py", kHoldsData});
    small.reproducer.insert(small.reproducer.find('\n') + 1, absl::StrCat("# ", kHoldsData, "\n"));
    absl::StrAppend(&text, "\n", kHoldsData);
  }
  if (finding.status == FindingStatus::kKnown) {
    absl::StrAppend(&text, "\n",
                    OneLine(absl::StrCat("It is a known bug. ", finding.note, " ", finding.link)));
  }
  Print(Indented(text, 2));
  stored = std::move(small);
  return absl::OkStatus();
}

}  // namespace

std::vector<StoredFinding> FindingsOf(const ScriptRequest& request, const ScriptOutcome& outcome,
                                      const Options& options) {
  std::vector<StoredFinding> findings;
  for (const ScriptFinding& found : outcome.findings) {
    Finding finding = FindingOf(found, request, outcome.setup);
    finding.rerun = Printable(CommandFor(request, options));
    finding.first_index = static_cast<int64_t>(findings.size());
    const auto is_same = [&](const StoredFinding& other) { return other.finding.id == finding.id; };
    if (std::none_of(findings.begin(), findings.end(), is_same)) findings.push_back({finding});
  }
  return findings;
}

void AddPrograms(const ScriptRequest& request, const ScriptOutcome& outcome, const Options& options,
                 std::vector<StoredFinding>& findings) {
  for (StoredFinding& stored : findings) {
    const auto found = std::find_if(
        outcome.findings.begin(), outcome.findings.end(), [&](const ScriptFinding& candidate) {
          return FindingOf(candidate, request, outcome.setup).id == stored.finding.id;
        });
    const bool is_transcribed = found != outcome.findings.end() && !found->program.empty();
    if (stored.finding.rerun.empty() || Interrupted() || !(is_transcribed || request.is_case))
      continue;
    const absl::Status status = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(Program program,
                       is_transcribed ? ReadProgram(found->program) : Imported(request, options));
      ASSIGN_OR_RETURN(TargetChoice choice, ChoiceFor(request, outcome.setup.name, options));
      choice.screen = true;
      Remark("Shrinking its transcription; Ctrl-C keeps the verdict.");
      ASSIGN_OR_RETURN(Subject subject, Subject::Open(choice, options.jobs));
      const absl::Status first =
          AddProgram(program, subject, choice, Baseline::Judge::kReference, options, stored);
      if (!absl::IsInvalidArgument(first)) return first;
      return AddProgram(program, subject, choice, Baseline::Judge::kEagerAlways, options, stored);
    }();
    if (status.ok()) continue;
    const std::string note = absl::StrCat("The verdict stands, but there is no repro.py: ",
                                          OneLine(std::string(status.message())), ".");
    stored.finding.results.push_back({"Note", note});
    Print(Indented(note, 2));
  }
}

absl::Status HoldEagerToReference(const ScriptRequest& request, const Options& options,
                                  ScriptOutcome& outcome, std::vector<StoredFinding>& findings) {
  const absl::StatusOr<Program> program = Imported(request, options);
  if (!program.ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const TargetChoice choice, ChoiceFor(request, EagerTwinOf({}).name, options));
  Baseline baseline(choice);
  absl::StatusOr<Trial> trial = baseline.Prepare(*program);
  if (!trial.ok() || trial->against_eager) return absl::OkStatus();
  ASSIGN_OR_RETURN(Subject subject, Subject::Open(choice, 1));
  const absl::StatusOr<Checked> checked = subject.Check(*trial, kCleanly);
  if (!checked.ok())
    return absl::IsInvalidArgument(checked.status()) ? absl::OkStatus() : checked.status();
  // With no compiler, this is the only comparison that there is.
  if (outcome.setup.name == choice.name && outcome.compared_calls == 0 &&
      WasCompared(checked->comparison.verdict)) {
    outcome.compared_calls = outcome.calls = static_cast<int64_t>(program->calls.size());
    outcome.values = checked->comparison.values;
    outcome.gradients = checked->comparison.gradients;
    outcome.backward_passes = outcome.gradients.compared > 0 ? outcome.calls : 0;
    outcome.notes = {"Its transcription was held against the reference."};
  }
  if (!checked->diverges()) return absl::OkStatus();
  const Failing failing{*std::move(trial), BlameWholeTarget(subject, *checked)};
  findings.push_back(ForStoring(Describe(subject, failing, request.path, 0), subject, failing, 0));
  return MarkIfKnown(subject, baseline, failing, options, findings.back().finding);
}

}  // namespace lockstep
