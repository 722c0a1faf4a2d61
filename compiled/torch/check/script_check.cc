#include "compiled/torch/check/script_check.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "compiled/simulated_gpu/provide.h"
#include "compiled/torch/check/foreground_process.h"
#include "compiled/torch/importer/importer.h"
#include "compiled/torch/python_launch.h"
#include "program/files.h"
#include "program/process.h"
#include "program/status.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;
using Strings = std::vector<std::string>;

constexpr std::array kBackendTargets = {"torch:eager", "torch:dynamo", "torch:aot_eager",
                                        "torch:inductor"};
constexpr std::array kCaseTargets = {"torch:compiled_autograd",
                                     "torch:aoti",
                                     "torch:export",
                                     "torch:export-strict",
                                     "torch:export-strict-decall",
                                     "torch:export-nostrict",
                                     "torch:export-nostrict-decall"};

template <typename Names>
bool Contains(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void AddOnce(Strings& all, const Strings& more) {
  for (const std::string& text : more) {
    if (!Contains(all, text)) all.push_back(text);
  }
}

Json RequestJson(const ScriptRequest& request, const std::string& folder) {
  const std::string& device = request.target.device;
  return {{"script", request.path},
          {"folder", folder},
          {"target", request.target.name},
          {"preloads", request.target.preloads},
          {"device", device == "gpu" ? "cuda" : device},
          {"is_case", request.is_case},
          {"entry", request.entry},
          {"calls", request.calls},
          {"max_calls", request.max_calls ? Json(*request.max_calls) : Json()},
          {"strict", request.strict},
          {"catalogue", request.transcribes ? Json::parse(CatalogueJson()) : Json()}};
}

DivergenceKind KindNamed(const std::string& name) {
  for (int kind = 0; kind <= static_cast<int>(DivergenceKind::kSubnormal); ++kind) {
    if (name == KindName(static_cast<DivergenceKind>(kind)))
      return static_cast<DivergenceKind>(kind);
  }
  return DivergenceKind::kValue;
}

ScriptFinding FindingOf(const Json& json) {
  return {.symptom = {.compiler = "torch",
                      .stage = json.value("stage", ""),
                      .kind = KindNamed(json.value("kind", "")),
                      .in_backward = json.value("in_backward", false),
                      .error = json.value("error", "")},
          .function = json.value("function", ""),
          .call = json.value("call", 1),
          .message = json.value("message", ""),
          .module = json.value("module", ""),
          .op = json.value("op", ""),
          .source = json.value("source", ""),
          .culprit = json.value("culprit", ""),
          .culprit_source = json.value("culprit_source", ""),
          .workaround = json.value("workaround", ""),
          .trace = json.value("trace", ""),
          .program = json.value("program", ""),
          .notes = json.value("notes", Strings())};
}

ElementCounts CountsOf(const Json& record, const std::string& what) {
  return {record.value(what, int64_t{0}), record.value("undecided_" + what, int64_t{0})};
}

// What the records of the processes add up to.
class Records {
 public:
  explicit Records(ScriptOutcome& outcome) : outcome_(outcome) {}

  void Add(const Json& record) {
    outcome_.calls += record.value("calls", int64_t{0});
    outcome_.compared_calls += record.value("compared", int64_t{0});
    outcome_.backward_passes += record.value("backward_passes", int64_t{0});
    outcome_.values.Add(CountsOf(record, "values"));
    outcome_.gradients.Add(CountsOf(record, "gradients"));
    for (const Json& finding : record.value("findings", Json::array())) {
      outcome_.findings.push_back(FindingOf(finding));
    }
    AddOnce(outcome_.doubts, record.value("doubts", Strings()));
    AddOnce(outcome_.notes, record.value("notes", Strings()));
    AddOnce(targets_, record.value("targets", Strings()));
    AddOnce(devices_, record.value("devices", Strings()));
    AddOnce(caveats_, record.value("caveats", Strings()));
    if (broken_.empty()) broken_ = record.value("broken", "");
    if (record.contains("version")) version_ = record.value("version", "");
  }

  const std::string& broken() const { return broken_; }

  Setup SetupFor(const TargetChoice& choice, const std::string& named) const {
    Strings devices = devices_;
    if (devices.size() > 1) std::erase(devices, "cpu");
    const std::string seen = targets_.empty() ? "torch:eager" : absl::StrJoin(targets_, ",");
    return {.name = named.empty() ? seen : named,
            .version = version_.substr(0, version_.find('+')),
            .device = devices.empty() ? "cpu" : absl::StrJoin(devices, ","),
            .python = choice.python,
            .preloads = choice.preloads,
            .caveats = caveats_,
            .device_option = choice.device};
  }

 private:
  ScriptOutcome& outcome_;
  Strings targets_;
  Strings devices_;
  Strings caveats_;
  std::string version_;
  std::string broken_;
};

// For a script that did not get to its end. `record` is its main process's.
absl::Status ExplainEarlyEnd(const Ending& ending, const Json& record, ScriptOutcome& outcome) {
  if (WIFEXITED(ending.status)) {
    const int status = WEXITSTATUS(ending.status);
    if (status != 0) outcome.failure = absl::StrCat("it exited with status ", status);
    return absl::OkStatus();
  }
  const int signal = WTERMSIG(ending.status);
  const std::string how =
      ending.timed_out ? "hangs" : absl::StrCat("dies of SIG", sigabbrev_np(signal));
  if (!ending.timed_out && (signal == SIGKILL || signal == SIGTERM || signal == SIGHUP)) {
    if (!outcome.findings.empty()) return absl::OkStatus();
    return Unavailable("the script was ended by SIG", sigabbrev_np(signal),
                       signal == SIGKILL ? ", as when the machine runs out of memory" : "");
  }
  if (!record.contains("running")) {
    outcome.failure = absl::StrCat("it ", how, " outside compiled code");
    return absl::OkStatus();
  }
  ScriptFinding finding = FindingOf(record["running"]);
  finding.symptom.kind = ending.timed_out ? DivergenceKind::kHang : DivergenceKind::kCrash;
  finding.symptom.error = how;
  finding.message = absl::StrCat("the process ", how, " in compiled code");
  outcome.findings.push_back(std::move(finding));
  return absl::OkStatus();
}

}  // namespace

bool TakesScripts(const std::string& target) {
  return Contains(kBackendTargets, target) || target.starts_with("torch:backend=") ||
         target.starts_with("py:");
}

bool TakesCaseFiles(const std::string& target) {
  return TakesScripts(target) || Contains(kCaseTargets, target);
}

absl::StatusOr<ScriptOutcome> RunScript(const ScriptRequest& request) {
  RETURN_IF_ERROR(ReadFile(request.path).status());
  ScriptOutcome outcome;
  ASSIGN_OR_RETURN(outcome.folder, ScratchFolder::Create(""));
  const std::string folder = outcome.folder->path() + "/records";
  const std::string request_path = folder + "/request.json";
  RETURN_IF_ERROR(WriteFileAtomically(
      request_path,
      RequestJson(request, folder).dump(-1, ' ', false, Json::error_handler_t::replace)));

  const std::string& python =
      request.target.python.empty() ? DefaultPython() : request.target.python;
  Strings arguments = {request_path};
  arguments.insert(arguments.end(), request.arguments.begin(), request.arguments.end());
  Foreground how;
  if (request.is_case) {
    how = {.is_quiet = true,
           .watched_folder = folder,
           .timeout_seconds = request.target.supervision.timeout_seconds};
  }
  Launch launch = PackageLaunch(python, "check.main", arguments);
  if (request.target.device == "sim") ProvideSimulatedGpu(launch);
  ASSIGN_OR_RETURN(const Ending ending, RunInForeground(launch, outcome.folder->path(), how));

  Records records(outcome);
  Json own;
  ASSIGN_OR_RETURN(const Strings paths, ListFolder(folder));
  for (const std::string& path : paths) {
    if (!path.ends_with(".record")) continue;
    const Json record = Json::parse(ReadFile(path).value_or(""), nullptr, false);
    if (!record.is_object()) return Internal("cannot read ", path);
    records.Add(record);
    if (record.contains("is_main")) {
      own = record;
    } else if (record.contains("running")) {
      outcome.doubts.emplace_back("One of the script's processes ended inside a compiled call.");
    }
  }
  outcome.interrupted = Interrupted() || (own.is_object() && own.contains("interrupted"));
  if (!own.is_object()) {
    if (outcome.interrupted) return absl::CancelledError("interrupted");
    return Unavailable(python, " did not start; name a Python 3.9 or newer with --python");
  }
  if (!records.broken().empty() && outcome.findings.empty()) return Unavailable(records.broken());
  outcome.setup = records.SetupFor(request.target, own.value("target", request.target.name));
  outcome.failure = own.value("failure", "");
  if (!own.contains("ended") && !outcome.interrupted) {
    RETURN_IF_ERROR(ExplainEarlyEnd(ending, own, outcome));
  }
  return outcome;
}

}  // namespace lockstep
