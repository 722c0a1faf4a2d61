#include "program/finding_io.h"

#include <google/protobuf/stubs/common.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "program/program.h"
#include "program/proto/finding.pb.h"
#include "program/proto_text.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

// The enumerator up to `last` that `name_of` calls `name`.
template <typename Enum>
absl::StatusOr<Enum> Named(const std::string& name, const char* what, Enum last,
                           const char* (*name_of)(Enum)) {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    names.emplace_back(name_of(static_cast<Enum>(i)));
    if (names.back() == name) return static_cast<Enum>(i);
  }
  return Invalid("unknown ", what, " '", name, "'", DidYouMean(name, names));
}

absl::StatusOr<DivergenceKind> Kind(const std::string& name) {
  return Named(name, "kind", DivergenceKind::kSubnormal, KindName);
}

void Write(const Setup& setup, proto::Setup& message) {
  message.set_name(Printable(setup.name));
  message.set_version(Printable(setup.version));
  message.set_device(Printable(setup.device));
  message.set_details(Printable(setup.details));
  message.set_fault(setup.fault);
  message.set_last_stage(setup.last_stage);
  message.set_python(Printable(setup.python));
  for (const std::string& preload : setup.preloads) message.add_preloads(Printable(preload));
  message.set_build(Printable(setup.build));
  for (const std::string& caveat : setup.caveats) message.add_caveats(Printable(caveat));
  message.set_device_option(Printable(setup.device_option));
}

Setup Read(const proto::Setup& message) {
  Setup setup = {.name = message.name(),
                 .version = message.version(),
                 .device = message.device(),
                 .details = message.details(),
                 .fault = message.fault(),
                 .last_stage = message.last_stage(),
                 .python = message.python(),
                 .preloads = {message.preloads().begin(), message.preloads().end()},
                 .build = message.build(),
                 .caveats = {message.caveats().begin(), message.caveats().end()},
                 .device_option = message.device_option()};
  // Files of 0.1.0 have only the device to say these by.
  if (setup.device_option.empty() && setup.device == "gpu") setup.device_option = setup.device;
  if (setup.caveats.empty() && setup.device == "sim") setup.caveats = {kSimulatorCaveat};
  return setup;
}

void Write(const ElementDifference& elements, proto::Finding::Elements& message) {
  message.mutable_sizes()->Add(elements.sizes.begin(), elements.sizes.end());
  message.mutable_worst_index()->Add(elements.worst_index.begin(), elements.worst_index.end());
  message.set_expected(elements.expected);
  message.set_actual(elements.actual);
  message.set_radius(elements.radius);
  message.set_wrong(elements.wrong);
  message.set_total(elements.total);
  message.set_map(elements.map);
}

ElementDifference Read(const proto::Finding::Elements& message) {
  return {.sizes = {message.sizes().begin(), message.sizes().end()},
          .worst_index = {message.worst_index().begin(), message.worst_index().end()},
          .expected = message.expected(),
          .actual = message.actual(),
          .radius = message.radius(),
          .wrong = message.wrong(),
          .total = message.total(),
          .map = message.map()};
}

void Write(const Finding& finding, proto::Finding& message) {
  const Symptom& symptom = finding.signature.symptom;
  message.set_id(finding.id);
  message.set_status(StatusName(finding.status));
  message.set_note(Printable(finding.note));
  message.set_link(Printable(finding.link));
  for (const std::string& version : finding.versions) message.add_versions(version);
  message.set_compiler(Printable(symptom.compiler));
  message.set_stage(symptom.stage);
  message.set_kind(KindName(symptom.kind));
  message.set_in_backward(symptom.in_backward);
  message.set_error(symptom.error);
  for (const std::string& op : finding.signature.ops) message.add_ops(op);
  for (const std::string& feature : finding.signature.features) message.add_features(feature);
  message.set_group(finding.group);
  message.set_hits(finding.hits);
  for (const std::string& op : finding.common_ops) message.add_common_ops(op);
  message.mutable_hit_indices()->Add(finding.hit_indices.begin(), finding.hit_indices.end());
  message.set_first_index(finding.first_index);
  message.set_origin(Printable(finding.origin));
  message.set_op_count(finding.op_count);
  Write(finding.target, *message.mutable_target());
  message.set_call(finding.call);
  message.set_message(finding.message);
  if (finding.elements) Write(*finding.elements, *message.mutable_elements());
  for (const Finding::Result& result : finding.results) {
    proto::Finding::Result& added = *message.add_results();
    added.set_source(Printable(result.source));
    added.set_text(result.text);
  }
  message.set_trace(finding.trace);
  message.set_listing(finding.listing);
  for (const std::string& part : finding.core) message.add_core(Printable(part));
  message.set_key(Printable(finding.key));
  message.set_culprit_source(Printable(finding.culprit_source));
  message.set_culprit_is_narrow(finding.culprit_is_narrow);
  message.set_workaround(Printable(finding.workaround));
  for (const std::string& stage : finding.right_stages) message.add_right_stages(stage);
  message.mutable_shows_on()->insert(finding.shows_on.begin(), finding.shows_on.end());
  message.set_shrink_ended_early(finding.shrink_ended_early);
  message.set_culprit(finding.culprit);
  message.set_source(finding.source);
  message.set_module(finding.module);
  message.set_rerun(finding.rerun);
}

// An ID names a folder, so it must not be a path.
bool IsId(const std::string& id) {
  return !id.empty() && std::all_of(id.begin(), id.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  });
}

absl::StatusOr<Finding> Read(const proto::Finding& message) {
  if (!IsId(message.id())) {
    return Invalid("the id '", message.id(), "' must be made of letters, digits, '-' and '_'");
  }
  Finding finding;
  finding.id = message.id();
  ASSIGN_OR_RETURN(finding.status,
                   Named(message.status(), "status", FindingStatus::kUpstream, StatusName));
  finding.note = message.note();
  finding.link = message.link();
  finding.versions.insert(message.versions().begin(), message.versions().end());
  ASSIGN_OR_RETURN(const DivergenceKind kind, Kind(message.kind()));
  finding.signature.symptom = {message.compiler(), message.stage(), kind, message.in_backward(),
                               message.error()};
  finding.signature.ops.insert(message.ops().begin(), message.ops().end());
  finding.signature.features.insert(message.features().begin(), message.features().end());
  finding.group = message.group();
  finding.hits = message.hits();
  finding.common_ops.insert(message.common_ops().begin(), message.common_ops().end());
  finding.hit_indices.assign(message.hit_indices().begin(), message.hit_indices().end());
  finding.first_index = message.first_index();
  finding.origin = message.origin();
  finding.op_count = message.op_count();
  finding.target = Read(message.target());
  finding.call = message.call();
  finding.message = message.message();
  if (message.has_elements()) finding.elements = Read(message.elements());
  for (const auto& result : message.results()) {
    finding.results.push_back({result.source(), result.text()});
  }
  finding.trace = message.trace();
  finding.listing = message.listing();
  finding.core.insert(message.core().begin(), message.core().end());
  finding.key = message.key();
  finding.culprit_source = message.culprit_source();
  finding.culprit_is_narrow = message.culprit_is_narrow();
  finding.workaround = message.workaround();
  finding.right_stages.assign(message.right_stages().begin(), message.right_stages().end());
  finding.shows_on.insert(message.shows_on().begin(), message.shows_on().end());
  finding.shrink_ended_early = message.shrink_ended_early();
  finding.culprit = message.culprit();
  finding.source = message.source();
  finding.module = message.module();
  finding.rerun = message.rerun();
  return finding;
}

void Write(const Run& run, proto::Run& message) {
  message.set_command(run.command);
  Write(run.target, *message.mutable_target());
  message.set_profile(Printable(run.profile));
  message.set_seed(run.seed);
  message.set_shard(run.shard);
  message.set_shard_count(run.shard_count);
  message.set_settings(run.settings);
  message.set_build(run.build);
  message.set_finished(run.finished);
  message.set_merged(run.merged);
  message.set_programs(run.programs);
  message.set_started(run.started);
  message.set_cpu_seconds(run.cpu_seconds);
  message.set_wall_seconds(run.wall_seconds);
  message.set_known_seconds(run.known_seconds);
  for (const auto& [group, tally] : run.counts) {
    (*message.mutable_counts())[group].mutable_count()->insert(tally.begin(), tally.end());
  }
  for (const Finding& finding : run.findings) Write(finding, *message.add_findings());
  for (const CaseResult& result : run.cases) {
    proto::Run::Case& added = *message.add_cases();
    added.set_name(Printable(result.name));
    added.set_verdict(VerdictName(result.verdict));
    if (result.kind) added.set_kind(KindName(*result.kind));
    added.set_detail(Printable(result.detail));
    added.set_finding(result.finding);
    added.set_expected_to_fail(result.expected_to_fail);
    added.set_against_eager(result.against_eager);
    added.set_upstream(result.upstream);
  }
}

absl::StatusOr<CaseResult> Read(const proto::Run::Case& message) {
  CaseResult result{.name = message.name(),
                    .detail = message.detail(),
                    .finding = message.finding(),
                    .expected_to_fail = message.expected_to_fail(),
                    .against_eager = message.against_eager(),
                    .upstream = message.upstream()};
  ASSIGN_OR_RETURN(result.verdict,
                   Named(message.verdict(), "verdict", kVerdicts.back(), VerdictName));
  if (!message.kind().empty()) {
    ASSIGN_OR_RETURN(result.kind, Kind(message.kind()));
  }
  return result;
}

absl::StatusOr<Run> Read(const proto::Run& message) {
  Run run{.command = message.command(),
          .target = Read(message.target()),
          .profile = message.profile(),
          .seed = message.seed(),
          .shard = message.shard(),
          .shard_count = message.shard_count(),
          .settings = message.settings(),
          .build = message.build(),
          .finished = message.finished(),
          .merged = message.merged(),
          .programs = message.programs(),
          .started = message.started(),
          .cpu_seconds = message.cpu_seconds(),
          .wall_seconds = message.wall_seconds(),
          .known_seconds = message.known_seconds()};
  for (const auto& [group, tally] : message.counts()) {
    run.counts[group].insert(tally.count().begin(), tally.count().end());
  }
  for (const proto::Finding& finding : message.findings()) {
    ASSIGN_OR_RETURN(run.findings.emplace_back(), Read(finding));
  }
  for (const proto::Run::Case& result : message.cases()) {
    ASSIGN_OR_RETURN(run.cases.emplace_back(), Read(result));
  }
  return run;
}

}  // namespace

std::string FindingText(const Finding& finding) {
  proto::Finding message;
  message.set_format_version(kFormatVersion);
  Write(finding, message);
  return ProtoText(message);
}

absl::StatusOr<Finding> ParseFinding(const std::string& text, const std::string& origin) {
  proto::Finding message;
  RETURN_IF_ERROR(ParseProtoText(text, origin, message));
  absl::StatusOr<Finding> finding = Read(message);
  RETURN_IF_ERROR(WithContext(finding.status(), origin));
  return finding;
}

std::string RunsText(const std::vector<Run>& runs) {
  proto::Results message;
  message.set_format_version(kFormatVersion);
  for (const Run& run : runs) Write(run, *message.add_runs());
  return ProtoText(message);
}

absl::StatusOr<std::vector<Run>> ParseRuns(const std::string& text, const std::string& origin) {
  proto::Results message;
  RETURN_IF_ERROR(ParseProtoText(text, origin, message));
  std::vector<Run> runs;
  for (const proto::Run& stored : message.runs()) {
    absl::StatusOr<Run> run = Read(stored);
    RETURN_IF_ERROR(WithContext(run.status(), origin));
    runs.push_back(*std::move(run));
  }
  return runs;
}

std::string ExpectedFailuresText(const std::vector<ExpectedFailure>& failures) {
  proto::ExpectedFailures message;
  message.set_format_version(kFormatVersion);
  for (const ExpectedFailure& failure : failures) {
    proto::ExpectedFailures::Failure& added = *message.add_failures();
    added.set_target(failure.target);
    for (const std::string& version : failure.versions) added.add_versions(version);
    added.set_case_(failure.case_name);
    if (failure.kind) added.set_kind(KindName(*failure.kind));
    added.set_reason(failure.reason);
  }
  return ProtoText(message);
}

absl::StatusOr<std::vector<ExpectedFailure>> ParseExpectedFailures(const std::string& text,
                                                                   const std::string& origin) {
  proto::ExpectedFailures message;
  RETURN_IF_ERROR(ParseProtoText(text, origin, message));
  std::vector<ExpectedFailure> failures;
  for (const proto::ExpectedFailures::Failure& stored : message.failures()) {
    const std::string where = absl::StrCat(origin, ": case '", stored.case_(), "'");
    if (stored.target().empty() || stored.case_().empty() || stored.reason().empty()) {
      return Invalid(where, ": an expected failure needs a target, a case and a reason");
    }
    ExpectedFailure& failure = failures.emplace_back();
    failure.target = stored.target();
    failure.versions.insert(stored.versions().begin(), stored.versions().end());
    failure.case_name = stored.case_();
    failure.reason = stored.reason();
    if (stored.kind().empty()) continue;
    const absl::StatusOr<DivergenceKind> kind = Kind(stored.kind());
    RETURN_IF_ERROR(WithContext(kind.status(), where));
    failure.kind = *kind;
  }
  return failures;
}

std::string Printable(absl::string_view text, size_t max_bytes) {
  std::string kept(text.substr(0, max_bytes));
  for (char& c : kept) {
    if (absl::ascii_iscntrl(c) && c != '\n' && c != '\t') c = ' ';
  }
  std::string scratch = kept;
  const char* valid =
      google::protobuf::internal::UTF8CoerceToStructurallyValid(kept, scratch.data(), '?');
  return std::string(valid, kept.size()) + (text.size() > max_bytes ? "..." : "");
}

}  // namespace lockstep
