#include "harness/triage/cause.h"

#include <algorithm>

#include "corpus/parts.h"
#include "corpus/signature.h"
#include "program/check.h"
#include "program/op_spec.h"
#include "program/status.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

// Another op that can stand where one of a part does. It has the same results.
using Control = std::function<std::optional<Op>(const Op&)>;

// It takes the op's arguments of the same names.
Control Sibling(const std::string& name) {
  return [name](const Op& op) -> std::optional<Op> {
    const OpSpec* spec = FindOpSpec(SpecOf(op).mutates_first_arg ? name + "_" : name);
    if (spec == nullptr) return std::nullopt;
    std::vector<Arg> args;
    for (const ParamSpec& param : spec->params) {
      const int index = SpecOf(op).ParamIndex(param.name);
      if (index < 0 && !param.default_value) return std::nullopt;
      args.push_back(index < 0 ? *param.default_value : op.args[index]);
    }
    return MakeOp(spec->name, op.results, std::move(args));
  };
}

// A view of the end of one dimension.
Control Tail(const std::string& name, int64_t dim) {
  return [name, dim](const Op& op) -> std::optional<Op> {
    if (op.results.empty()) return std::nullopt;
    std::vector<Arg> args = {op.args[0], Arg::Int(dim), Arg::Int(-1)};
    if (name == "narrow") args.push_back(Arg::Int(1));
    return MakeOp(name, {op.results.back()}, std::move(args));
  };
}

std::vector<Control> ControlsFor(const std::string& part) {
  if (RoleOf(part) == Role::kViews) {
    std::vector<Control> views;
    for (const char* name : {"select", "narrow"}) {
      if (part != name) views.insert(views.end(), {Tail(name, 0), Tail(name, -1)});
    }
    return views;
  }
  const std::string& category = FindOpSpec(part)->category;
  if (category == "binary") return {Sibling("sub"), Sibling("hypot"), Sibling("atan2")};
  if (category == "compare") return {Sibling("ne"), Sibling("le"), Sibling("ge")};
  if (category == "reduction") return {Sibling("mean"), Sibling("amax"), Sibling("logsumexp")};
  if (category == "view") return {Sibling("t"), Sibling("flatten"), Sibling("squeeze")};
  return {Sibling("neg"), Sibling("atan"), Sibling("sinh")};
}

std::optional<Program> WithControl(Program program, const std::string& part,
                                   const Control& control) {
  for (Region* region : AllRegions(program)) {
    for (Op& op : region->ops) {
      if (PartOf(op) != part) continue;
      std::optional<Op> other = control(op);
      if (!other) return std::nullopt;
      op = *std::move(other);
    }
  }
  return CheckProgram(program).ok() ? std::optional(std::move(program)) : std::nullopt;
}

// Whether most other ops in the place of this plain op or view fail in the same way.
absl::StatusOr<bool> AnyWillDo(Subject& subject, Baseline& baseline, const Failing& smallest,
                               const std::string& part, int job) {
  const std::string& stage = smallest.diagnosis.symptom.stage;
  int failures = 0;
  int passes = 0;
  for (const Control& control : ControlsFor(part)) {
    std::optional<Program> swapped = WithControl(smallest.trial.program, part, control);
    if (!swapped) continue;
    absl::StatusOr<Trial> trial = baseline.Prepare(*std::move(swapped));
    if (!trial.ok()) continue;
    trial->switched_off = smallest.trial.switched_off;
    ASSIGN_OR_RETURN(const Checked checked, subject.Check(*trial, {job}, stage));
    if (!WasCompared(checked.comparison.verdict)) continue;
    const bool fails_too = checked.diverges() && MannerOf(DiagnosisAt(subject, stage, checked)) ==
                                                     MannerOf(smallest.diagnosis);
    ++(fails_too ? failures : passes);
  }
  // A view of a dimension of size 1 is the whole tensor, so for views a tie is enough.
  return failures > 0 && failures + (RoleOf(part) == Role::kViews) > passes;
}

bool IsLoweringOf(const std::string& culprit, const std::string& op) {
  return culprit == "lowering " + op || culprit == "lowering aten." + op;
}

}  // namespace

absl::StatusOr<bool> Cures(Subject& subject, Trial trial, const Symptom& symptom,
                           const std::string& name, Attempt attempt) {
  trial.switched_off.insert(name);
  ASSIGN_OR_RETURN(const Checked checked, subject.Check(trial, attempt, symptom.stage));
  return checked.comparison.CountedVerdict(IsMinor(symptom.kind)) == Verdict::kAgree;
}

absl::Status FindCulprit(Subject& subject, const Failing& failing, int job,
                         const std::function<bool()>& should_stop, Finding& finding) {
  const Symptom& symptom = failing.diagnosis.symptom;
  if (symptom.kind == DivergenceKind::kHang) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Switch> acted,
                   subject.Switches(failing.trial, job, symptom.stage));
  if (acted.empty()) return absl::OkStatus();
  // Where a warm worker hides the bug, every switch would seem to cure it.
  ASSIGN_OR_RETURN(const Checked warm, subject.Check(failing.trial, {job}, symptom.stage));
  const Attempt attempt{job, /*clean_state=*/!warm.diverges(IsMinor(symptom.kind))};
  for (const Switch& suspect : acted) {
    if (should_stop()) break;
    if (!suspect.is_essential) {
      ASSIGN_OR_RETURN(const bool cures,
                       Cures(subject, failing.trial, symptom, suspect.name, attempt));
      if (!cures) continue;
    }
    finding.culprit = suspect.name;
    finding.culprit_source = suspect.source;
    finding.culprit_is_narrow = suspect.is_narrow;
    if (suspect.workaround.empty()) break;
    ASSIGN_OR_RETURN(const bool works,
                     Cures(subject, failing.trial, symptom, suspect.workaround, attempt));
    if (works) finding.workaround = suspect.workaround;
    break;
  }
  return absl::OkStatus();
}

absl::Status FindCore(Subject& subject, Baseline& baseline, const Failing& smallest, int job,
                      const std::function<bool()>& should_stop, Finding& finding) {
  const Program& program = smallest.trial.program;
  finding.core = CoreOf(program, Raises(smallest.diagnosis.symptom),
                        [&](const Program& other) { return baseline.Expect(other); });
  for (const auto& [part, count] : PartsOf(program)) {
    if (should_stop()) break;
    const bool is_view = RoleOf(part) == Role::kViews;
    const bool is_blamed = RoleOf(part) == Role::kPlain && IsLoweringOf(finding.culprit, part);
    if (!is_view && RoleOf(part) != Role::kPlain) continue;
    if (!is_blamed && !finding.core.contains(part)) continue;
    ASSIGN_OR_RETURN(const bool any_will_do, AnyWillDo(subject, baseline, smallest, part, job));
    if (!any_will_do) continue;
    finding.core.erase(part);
    if (is_view) finding.core.insert(kAnyView);
    if (!is_blamed) continue;
    finding.culprit = finding.culprit_source = finding.workaround = "";
    finding.culprit_is_narrow = false;
  }
  return absl::OkStatus();
}

}  // namespace lockstep
