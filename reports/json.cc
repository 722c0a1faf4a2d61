#include <cmath>
#include <nlohmann/json.hpp>

#include "program/program.h"
#include "reports/compiler_coverage.h"
#include "reports/conclusion.h"
#include "reports/reports.h"
#include "reports/scorecard.h"

namespace lockstep {
namespace {

using Json = nlohmann::ordered_json;

// Present even when nothing was counted, so that a script need not test for them.
constexpr std::array kGroups = {"unsupported", "invalid",    "inconclusive", "too_large",
                                "minor",       "families",   "pairs",        "interacting_pairs",
                                "ops",         "refused_ops"};

double Rounded(double seconds) { return std::round(seconds * 1000) / 1000; }

Json TallyJson(const Counts& counts, const std::string& group) {
  Json object = Json::object();
  if (const auto tally = counts.find(group); tally != counts.end()) {
    for (const auto& [name, count] : tally->second) object[name] = count;
  }
  return object;
}

// `what` is "values" or "gradients". Its tallies have a count for each dtype, and one for "all".
Json ElementsJson(const Counts& counts, const std::string& what) {
  const auto pair = [&](const std::string& name) {
    Json object;
    object["compared"] = CountOf(counts, what + "_compared", name);
    object["undecided"] = CountOf(counts, what + "_undecided", name);
    return object;
  };
  Json object = pair("all");
  object["by_dtype"] = Json::object();
  for (const DType dtype : kStorageDTypes) {
    if (CountOf(counts, what + "_compared", DTypeName(dtype)) > 0) {
      object["by_dtype"][DTypeName(dtype)] = pair(DTypeName(dtype));
    }
  }
  return object;
}

Json FindingJson(const Summary& summary, const Finding& finding) {
  const Symptom& symptom = finding.signature.symptom;
  Json object;
  object["id"] = finding.id;
  object["kind"] = KindName(symptom.kind);
  object["stage"] = symptom.stage;
  object["status"] = StatusName(finding.status);
  object["hits"] = finding.hits;
  object["ops"] = finding.op_count;
  object["direction"] = symptom.in_backward ? "backward" : "forward";
  object["op_names"] = finding.signature.ops;
  object["features"] = finding.signature.features;
  object["message"] = finding.message;
  object["origin"] = finding.origin;
  object["culprit"] = finding.culprit;
  object["culprit_source"] = finding.culprit_source;
  object["workaround"] = finding.workaround;
  object["source"] = finding.source;
  object["module"] = finding.module;
  object["has_program"] = finding.has_program();
  object["note"] = finding.note;
  object["link"] = finding.link;
  for (const auto& [target, status] : summary.seen_on.at(finding.id)) {
    object["targets"][target] = StatusName(status);
  }
  return object;
}

Json RunJson(const Run& run) {
  Json object;
  object["command"] = run.command;
  object["target"] = run.target.name;
  object["version"] = run.target.version;
  object["device"] = run.target.device;
  object["details"] = run.target.details;
  if (!run.target.build.empty()) object["build"] = run.target.build;
  if (!run.target.fault.empty()) object["inject"] = run.target.fault;
  if (!run.target.last_stage.empty()) object["last_stage"] = run.target.last_stage;
  if (run.command == "fuzz") {
    object["profile"] = run.profile;
    object["seed"] = run.seed;
    object["shard"] = std::to_string(run.shard) + "/" + std::to_string(run.shard_count);
  }
  object["programs"] = run.programs;
  object["finished"] = run.finished;
  return object;
}

Json CaseJson(const std::string& target, const CaseResult& result) {
  Json object;
  object["name"] = result.name;
  object["target"] = target;
  object["verdict"] = VerdictName(result.verdict);
  if (result.kind) object["kind"] = KindName(*result.kind);
  if (!result.detail.empty()) object["detail"] = result.detail;
  if (!result.finding.empty()) object["finding"] = result.finding;
  object["expected_to_fail"] = result.expected_to_fail;
  if (result.upstream) object["upstream"] = true;
  object["judged_against"] = result.against_eager ? "torch:eager" : "reference";
  return object;
}

Json ScorecardJson(const Scorecard& scorecard) {
  const auto direction = [](bool backward) { return backward ? "backward" : "forward"; };
  Json object;
  for (const bool backward : {false, true}) {
    const Scorecard::Shares shares = scorecard.SharesOf(backward);
    for (size_t i = 0; i < shares.size(); ++i)
      object[direction(backward)][kScoreNames[i]] = shares[i];
  }
  for (const auto& [name, result] : scorecard.cells) {
    object["ops"][name.op][DTypeName(name.dtype)][direction(name.backward)] =
        ScoreName(ScoreOf(*result));
  }
  return object;
}

// The distinct values of one field of the runs' targets, with commas between them.
std::string Joined(const Summary& summary, std::string Setup::* field) {
  std::set<std::string> seen;
  std::string joined;
  for (const Run& run : summary.runs) {
    if (seen.insert(run.target.*field).second) {
      joined += (joined.empty() ? "" : ",") + run.target.*field;
    }
  }
  return joined;
}

}  // namespace

std::string SummaryJson(const Summary& summary) {
  Json json;
  json["format_version"] = kFormatVersion;
  json["target"] = Joined(summary, &Setup::name);
  json["version"] = Joined(summary, &Setup::version);
  json["device"] = Joined(summary, &Setup::device);
  json["finished"] = summary.finished;
  json["exit_status"] = static_cast<int>(StatusOf(summary));
  json["problems"] = Json::array();
  for (const Problem& problem : ProblemsOf(summary)) json["problems"].push_back(problem.text);
  json["programs"] = summary.programs;
  json["programs_compared"] = summary.Compared();
  json["programs_with_gradients"] = CountOf(summary.counts, "judged", "with_gradients");
  json["programs_judged_against_eager"] = CountOf(summary.counts, "judged", "against_eager");
  json["cpu_seconds"] = Rounded(summary.cpu_seconds);
  json["wall_seconds"] = Rounded(summary.wall_seconds);
  for (const Verdict verdict : kVerdicts) {
    json["verdicts"][VerdictName(verdict)] = summary.Count(verdict);
  }
  json["verdicts"][kScreened] = summary.Screened();
  for (const std::string count : {"compared", "undecided"}) {
    json["elements"][count] = CountOf(summary.counts, "values_" + count, "all") +
                              CountOf(summary.counts, "gradients_" + count, "all");
  }
  json["findings"] = Json::array();
  for (const Finding& finding : summary.findings) {
    json["findings"].push_back(FindingJson(summary, finding));
  }
  json["variants"] = summary.variants;
  json["maybe_same"] = summary.maybe_same;
  for (const char* what : {"values", "gradients"}) json[what] = ElementsJson(summary.counts, what);
  for (const char* group : kGroups) json[group] = TallyJson(summary.counts, group);
  for (const PartsReached& parts : CompilerCoverageOf(summary.counts)) {
    json["compiler_coverage"][parts.sort] = {{"reached", parts.reached()},
                                             {"total", parts.programs.size()},
                                             {"never_reached", parts.NeverReached()},
                                             {"left_out", parts.left_out}};
  }
  if (summary.counts.contains("tiers")) json["tiers"] = TallyJson(summary.counts, "tiers");
  if (summary.counts.contains("guided")) json["guided"] = TallyJson(summary.counts, "guided");
  if (summary.counts.contains("calls")) json["calls"] = TallyJson(summary.counts, "calls");
  json["missing_shards"] = summary.missing_shards;
  json["runs"] = Json::array();
  for (const Run& run : summary.runs) json["runs"].push_back(RunJson(run));
  for (const Scorecard& scorecard : ScorecardsOf(summary)) {
    json["scorecard"][scorecard.target] = ScorecardJson(scorecard);
  }
  for (const Summary::Row& row : summary.rows) {
    for (const auto& [target, result] : row.by_target) {
      json["cases"].push_back(CaseJson(target, result));
    }
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace lockstep
