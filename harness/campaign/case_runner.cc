#include "harness/campaign/case_runner.h"

#include <algorithm>
#include <ctime>

#include "absl/strings/match.h"
#include "compiled/traits.h"
#include "corpus/recorder.h"
#include "corpus/triage.h"
#include "harness/campaign/ordered_work.h"
#include "harness/campaign/versions.h"
#include "harness/judge/baseline.h"
#include "harness/judge/tally.h"
#include "harness/triage/bug_index.h"
#include "harness/triage/cause.h"
#include "harness/triage/describe.h"
#include "program/features.h"
#include "program/io.h"
#include "program/process.h"
#include "program/status.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// These programs are not shrunk, so very much may have acted on one.
constexpr double kCulpritSeconds = 60;

struct Outcome {
  CaseResult result;
  Counts counts;
  std::optional<StoredFinding> stored;
};

size_t SizeOf(const CasePlan& plan) { return plan.cases.size() + plan.op_rows.size(); }

// The cases on one target.
class Column {
 public:
  Column(const CasePlan& plan, Subject& subject, Baseline& baseline, Recorder& recorder)
      : plan_(plan),
        subject_(subject),
        baseline_(baseline),
        recorder_(recorder),
        known_(plan.entries, subject, baseline, /*count_minor=*/false) {}

  absl::Status Work() {
    ShowProgress();
    RETURN_IF_ERROR(RunInOrder(
        subject_.jobs(), 0,
        [this](int64_t position, int job) -> absl::StatusOr<std::optional<Commit>> {
          if (position >= SizeOf(plan_)) return std::nullopt;
          if (Interrupted()) return absl::CancelledError("interrupted");
          if (!plan_.op_rows.empty()) return JudgeOpRow(position, job);
          ASSIGN_OR_RETURN(Outcome outcome,
                           Judge(plan_.cases[position], position, {job, /*clean_state=*/true}));
          return Commit{[this, position, outcome = std::move(outcome)](int) {
            return Record(plan_.cases[position], outcome);
          }};
        }));
    recorder_.run().finished = true;
    return absl::OkStatus();
  }

 private:
  static Outcome WithoutRun(const Case& test, Verdict verdict, const std::string& reason) {
    return {.result = {.name = test.name, .verdict = verdict, .detail = reason},
            .counts = CountsOf({test.program}, {verdict, OneLine(reason)}, true)};
  }

  Outcome WithoutBlame(const Case& test, const Trial& trial, const Comparison& comparison) const {
    Outcome outcome{.result = {.name = test.name,
                               .verdict = comparison.verdict,
                               .detail = comparison.reason,
                               .against_eager = trial.against_eager}};
    CaseResult& result = outcome.result;
    const std::optional<ExpectedFailure> expected = ExpectationOf(test);
    const bool count_minor = plan_.count_minor || expected.has_value();
    outcome.counts = CountsOf(trial, comparison, count_minor);
    if (comparison.verdict == Verdict::kDiverged) {
      result.kind = comparison.divergences.front().kind;
      result.verdict = comparison.CountedVerdict(count_minor);
      if (WasCompared(result.verdict)) result.detail = comparison.divergences.front().message;
    }
    if (result.verdict == Verdict::kAgree && expected) {
      result.expected_to_fail = true;
      result.detail = expected->reason;
    }
    return outcome;
  }

  absl::StatusOr<std::optional<Commit>> JudgeOpRow(int64_t position, int job) {
    ASSIGN_OR_RETURN(const std::vector<ScreenedCell> cells,
                     ScreenOpRow(subject_, baseline_, plan_.op_rows[position], job));
    std::vector<std::pair<Case, Outcome>> outcomes;
    // A fresh worker is slow, so it confirms only the op's first failure of each kind.
    std::set<DivergenceKind> confirmed;
    for (const ScreenedCell& cell : cells) {
      const Case test{cell.name.Text(), cell.name.Text(), cell.trial.program};
      absl::StatusOr<Outcome> outcome = WithoutBlame(test, cell.trial, cell.comparison);
      if (outcome->result.verdict == Verdict::kDiverged) {
        const DivergenceKind kind = *outcome->result.kind;
        outcome = Judge(test, position, {job, /*clean_state=*/!confirmed.contains(kind)});
        RETURN_IF_ERROR(outcome.status());
        if (outcome->stored) {
          confirmed.insert(kind);
          NameAfter(cell, *outcome);
        }
      }
      outcomes.emplace_back(test, *std::move(outcome));
    }
    return Commit{[this, outcomes = std::move(outcomes)](int) -> absl::StatusOr<bool> {
      ++op_rows_done_;
      for (const auto& [test, outcome] : outcomes) RETURN_IF_ERROR(Record(test, outcome).status());
      return true;
    }};
  }

  // Each cell keeps a reproducer of its own, though one bug may fill several.
  static void NameAfter(const ScreenedCell& cell, Outcome& outcome) {
    Finding& finding = outcome.stored->finding;
    absl::StrAppend(&finding.id, "-", cell.name.op, "-", DTypeName(cell.name.dtype),
                    cell.name.backward ? "-backward" : "");
    outcome.result.finding = finding.id;
    outcome.result.detail = absl::StrCat(cell.layout, " operands: ", outcome.result.detail);
  }

  absl::StatusOr<Outcome> Judge(const Case& test, int64_t position, Attempt attempt) {
    if (!TraitsOf(subject_.setup().name).takes_opaque_ops && NeedsEager(test.program)) {
      return WithoutRun(test, Verdict::kUnsupported,
                        "only PyTorch can run an opaque op, or autocast");
    }
    absl::StatusOr<Trial> trial = baseline_.Prepare(test.program);
    const absl::StatusOr<Checked> checked =
        trial.ok() ? subject_.Check(*trial, attempt) : trial.status();
    const bool is_too_large = absl::IsResourceExhausted(checked.status());
    if (is_too_large || absl::IsInvalidArgument(checked.status())) {
      return WithoutRun(test, is_too_large ? Verdict::kTooLarge : Verdict::kInvalid,
                        std::string(AtOrigin(checked.status(), test.origin).message()));
    }
    RETURN_IF_ERROR(WithContext(checked.status(), test.origin));

    Outcome outcome = WithoutBlame(test, *trial, checked->comparison);
    CaseResult& result = outcome.result;
    const ExpectedFailure* expected =
        FindExpectedFailure(plan_.expected_failures, test.name, subject_.setup());
    attempt.clean_state &= plan_.op_rows.empty();
    if (result.verdict != Verdict::kDiverged) return outcome;

    ASSIGN_OR_RETURN(Diagnosis diagnosis, Attribute(subject_, *trial, *checked, attempt));
    Failing failing{*std::move(trial), std::move(diagnosis)};
    ASSIGN_OR_RETURN(outcome.stored, FindingOf(test, failing, position, attempt));
    Finding& finding = outcome.stored->finding;
    result.upstream = finding.status == FindingStatus::kUpstream;
    if (result.upstream) outcome.counts["judged"]["upstream"] = 1;
    if (!result.upstream && expected && (!expected->kind || expected->kind == result.kind)) {
      finding.status = FindingStatus::kKnown;
      if (finding.note.empty()) finding.note = expected->reason;
    }
    if (finding.status == FindingStatus::kNew && recorder_.folder() != nullptr &&
        plan_.op_rows.empty()) {
      AddFloat64Baseline(subject_, baseline_, attempt.job, *outcome.stored);
      const auto is_late = [until = NowSeconds() + kCulpritSeconds] {
        return NowSeconds() > until;
      };
      RETURN_IF_ERROR(FindCulprit(subject_, failing, attempt.job, is_late, finding));
    }
    result.finding = finding.id;
    result.expected_to_fail = finding.status == FindingStatus::kKnown;
    return outcome;
  }

  // An entry is expected to fail on its target, device and versions. BugIndex says whether in its
  // own way.
  std::optional<ExpectedFailure> ExpectationOf(const Case& test) const {
    const Setup& target = subject_.setup();
    if (const auto* listed = FindExpectedFailure(plan_.expected_failures, test.name, target)) {
      return *listed;
    }
    const std::optional<Finding>& entry = test.finding;
    if (entry && entry->target.name == target.name && entry->target.device == target.device &&
        NamesVersion(*entry, target) &&
        IsInPipeline(*entry, subject_.info().family, subject_.stages())) {
      return ExpectedFailure{.reason = entry->note.empty() ? Title(*entry) : entry->note};
    }
    return std::nullopt;
  }

  // Where a known bug stands before another, `failing` becomes what is left without it.
  absl::StatusOr<StoredFinding> FindingOf(const Case& test, Failing& failing, int64_t position,
                                          Attempt attempt) {
    Explanation known{.rest = failing};
    if (!failing.diagnosis.is_upstream) {
      ASSIGN_OR_RETURN(known, known_.Explain(failing, attempt));
    }
    const bool was_hidden = known.rest && !known.bugs.empty();
    if (was_hidden && known.rest->trial.switched_off.empty()) failing = *known.rest;
    StoredFinding stored = {Describe(subject_, failing, test.name, position)};
    if (recorder_.folder() != nullptr) {
      stored = ForStoring(stored.finding, subject_, failing, attempt.job);
    }
    if (known.bugs.empty()) return stored;
    Finding& finding = stored.finding;
    const Finding& entry = known.bugs.front()->stored.finding;
    if (was_hidden) {
      finding.note =
          absl::StrCat("The program has ", entry.id, " too, and still diverges without it.");
      return stored;
    }
    finding.status = FindingStatus::kKnown;
    finding.group = finding.id = entry.id;
    finding.note = entry.note;
    finding.link = entry.link;
    finding.culprit = entry.culprit;
    finding.culprit_source = entry.culprit_source;
    return stored;
  }

  absl::StatusOr<bool> Record(const Case& test, const Outcome& outcome) {
    const CaseResult& result = outcome.result;
    if (outcome.stored) {
      RETURN_IF_ERROR(recorder_.AddHit(*outcome.stored));
    } else if (result.passes_unexpectedly() && test.finding &&
               recorder_.Find(test.finding->id) == nullptr) {
      const Bug* entry = known_.Find(test.finding->id);
      if (entry != nullptr) {
        RETURN_IF_ERROR(recorder_.AddFinding(known_.AsFinding(*entry, FindingStatus::kFixed)));
      }
    }
    recorder_.run().cases.push_back(result);
    RETURN_IF_ERROR(recorder_.AddProgram(outcome.counts));
    if (result.verdict == Verdict::kInvalid) {
      Remark("lockstep: " + result.detail);
    } else if (plan_.print_each) {
      PrintOutcome(outcome);
    }
    ShowProgress();
    return true;
  }

  void PrintOutcome(const Outcome& outcome) const {
    const CaseResult& result = outcome.result;
    std::string text = absl::StrCat(OneLine(result.name, 4096), ": ", VerdictName(result.verdict),
                                    " on ", OneLine(subject_.setup().Label()));
    if (result.against_eager) text += ", judged against PyTorch eager";
    if (!WasCompared(result.verdict)) absl::StrAppend(&text, ": ", OneLine(result.detail));
    text += "\n";
    if (outcome.stored) {
      const Finding& finding = outcome.stored->finding;
      text += FindingDetails(finding);
      if (finding.status == FindingStatus::kNew) text += Indented(OneLine(finding.note), 2);
      if (finding.status == FindingStatus::kKnown) {
        text += Indented(
            OneLine(absl::StrCat("Known as ", finding.id, ". ", finding.note, " ", finding.link)),
            2);
      }
      text += "\n";
    }
    Print(text);
  }

  void ShowProgress() {
    progress_.SetCounts(
        absl::StrCat(subject_.setup().name, ": ",
                     plan_.op_rows.empty() ? recorder_.run().programs : op_rows_done_, " of ",
                     Plural(SizeOf(plan_), plan_.op_rows.empty() ? "program" : "op")));
  }

  const CasePlan& plan_;
  Subject& subject_;
  Baseline& baseline_;
  Recorder& recorder_;
  BugIndex known_;
  size_t op_rows_done_ = 0;
  ProgressLine progress_;
};

// Tells apart, for `merge`, runs over different programs.
uint64_t SettingsOf(const CasePlan& plan) {
  uint64_t hash = plan.count_minor;
  for (const Case& test : plan.cases) hash = hash * 31 + ProgramHash(test.program);
  for (const OpRow& row : plan.op_rows) {
    for (const CellName& cell : row.cells) hash = hash * 31 + std::hash<std::string>()(cell.Text());
  }
  return hash;
}

}  // namespace

absl::StatusOr<Summary> RunCases(const CasePlan& plan, const Options& options) {
  Recorder::Clock clock = Recorder::Clock::Start();
  CatchInterrupts();
  const int jobs = std::clamp(static_cast<int>(SizeOf(plan)), 1, options.jobs);
  ASSIGN_OR_RETURN(std::vector<Subject> subjects, OpenSubjects(plan.targets, jobs));
  std::optional<OutputFolder> folder;
  if (!options.out.empty()) {
    ASSIGN_OR_RETURN(OutputFolder opened, OutputFolder::Open(options.out));
    RETURN_IF_ERROR(folder.emplace(std::move(opened)).Archive());
  }
  std::vector<Run> runs;
  for (const Subject& subject : subjects) {
    runs.push_back({.command = plan.command,
                    .target = subject.setup(),
                    .settings = SettingsOf(plan),
                    .started = std::time(nullptr)});
  }
  for (size_t i = 0; i < subjects.size(); ++i) {
    Recorder recorder(runs, i, folder ? &*folder : nullptr, clock);
    Baseline baseline(plan.targets[i]);
    const absl::Status status = Column(plan, subjects[i], baseline, recorder).Work();
    subjects[i].Close();
    RETURN_IF_ERROR(recorder.WriteReports());
    if (absl::IsCancelled(status)) break;
    RETURN_IF_ERROR(status);
  }
  if (folder && plan.op_rows.empty()) RETURN_IF_ERROR(CompareVersions(plan.targets, runs, *folder));
  return Summarise(std::move(runs));
}

}  // namespace lockstep
