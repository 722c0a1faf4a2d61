#include "harness/targets.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiled/cuda/frontend/cuda_target.h"
#include "compiled/external/external_target.h"
#include "compiled/torch/torch_target.h"
#include "harness/process.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

constexpr char kTorch[] = "torch:";
constexpr char kExec[] = "exec:";

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// A command may hold commas, so `exec:` takes the rest of the list.
std::vector<std::string> SplitTargets(absl::string_view list) {
  std::vector<std::string> names;
  while (true) {
    list = absl::StripLeadingAsciiWhitespace(list);
    const size_t comma = absl::StartsWith(list, kExec) ? list.npos : list.find(',');
    const std::string name(absl::StripAsciiWhitespace(list.substr(0, comma)));
    if (!Contains(names, name)) names.push_back(name);
    if (comma == list.npos) return names;
    list.remove_prefix(comma + 1);
  }
}

absl::Status CheckName(const std::string& name) {
  if (absl::StartsWith(name, kExec)) return SplitCommand(name.substr(sizeof kExec - 1)).status();
  std::vector<std::string> known = {"cuda"};
  for (const std::string& mode : TorchModes()) known.push_back(kTorch + mode);
  if (Contains(known, name)) return absl::OkStatus();
  std::string hint = DidYouMean(name, known);
  if (hint.empty()) hint = DidYouMean(kTorch + name, known);
  return Invalid("unknown target '", name, "'", hint, "\nTargets: ", absl::StrJoin(known, ", "),
                 ", exec:COMMAND");
}

absl::Status CheckFault(const std::string& fault) {
  std::vector<std::string> known;
  for (const auto& planted : cuda::PlantedFaults()) known.push_back(planted.name);
  if (fault.empty() || Contains(known, fault)) return absl::OkStatus();
  return Invalid("unknown fault '", fault, "'", DidYouMean(fault, known),
                 "\n`--inject list` names the faults.");
}

// One --device serves a list of targets, so `sim` and `cpu` both stand for "not the GPU" there.
absl::StatusOr<std::string> DeviceFor(const std::string& name, const std::string& device,
                                      bool is_only_target) {
  const bool is_cuda = name == "cuda";
  const std::string without_gpu = is_cuda ? "sim" : "cpu";
  if (device.empty() || device == "auto") return is_cuda ? "auto" : "cpu";
  if (device == "gpu" || device == without_gpu) return device;
  if (!is_only_target && (device == "sim" || device == "cpu")) return without_gpu;
  return Invalid("the devices of ", name, " are 'gpu' and '", without_gpu, "', not '", device, "'");
}

}  // namespace

Supervision SupervisionOf(const Options& options) {
  return {.timeout_seconds = options.timeout_seconds,
          .memory_limit_bytes = options.memory_limit_mib << 20,
          .cancel = &InterruptFlag()};
}

absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const Options& options) {
  const std::vector<std::string> names =
      SplitTargets(options.target.empty() ? "cuda" : options.target);
  std::vector<TargetChoice> choices;
  for (const std::string& name : names) {
    RETURN_IF_ERROR(CheckName(name));
    TargetChoice choice{.name = name,
                        .fault = name == "cuda" ? options.inject : "",
                        .last_stage = options.stage,
                        .supervision = SupervisionOf(options)};
    ASSIGN_OR_RETURN(choice.device, DeviceFor(name, options.device, names.size() == 1));
    if (!absl::StartsWith(name, kTorch) || options.pythons.empty()) {
      choices.push_back(choice);
      continue;
    }
    for (const std::string& python : options.pythons) {
      choice.python = python;
      choices.push_back(choice);
    }
  }
  RETURN_IF_ERROR(CheckFault(options.inject));
  if (!options.inject.empty() && !Contains(names, "cuda")) {
    return Invalid("--inject plants a fault in the cuda target only");
  }
  return choices;
}

absl::StatusOr<std::unique_ptr<Target>> MakeTarget(const TargetChoice& choice) {
  if (absl::StartsWith(choice.name, kTorch)) {
    return MakeTorchTarget({.mode = choice.name.substr(sizeof kTorch - 1),
                            .python = choice.python.empty() ? DefaultPython() : choice.python,
                            .device = choice.device,
                            .screen = choice.screen,
                            .supervision = choice.supervision});
  }
  std::vector<std::string> argv = {OwnPath(), "worker", "--device", choice.device};
  if (!choice.fault.empty()) argv.insert(argv.end(), {"--inject", choice.fault});
  if (absl::StartsWith(choice.name, kExec)) {
    ASSIGN_OR_RETURN(argv, SplitCommand(choice.name.substr(sizeof kExec - 1)));
  }
  return MakeExternalTarget(choice.name, std::move(argv), choice.supervision);
}

const std::string& DefaultPython() {
  static const std::string python = []() -> std::string {
    const char* named = std::getenv("LOCKSTEP_PYTHON");
    if (named != nullptr && *named != '\0') return named;
    const std::string folder = OwnPath().substr(0, OwnPath().rfind('/'));
    const std::string above = folder.substr(0, folder.rfind('/'));
    for (const std::string& candidate :
         {folder + "/python3", std::string("python3"), above + "/.deps/torch/bin/python"}) {
      // Importing torch would take seconds.
      if (Succeeds(
              {candidate, "-c",
               "import importlib.util as u; raise SystemExit(not u.find_spec('torch').origin)"})) {
        return candidate;
      }
    }
    return "python3";
  }();
  return python;
}

std::string PythonOf(const Options& options) {
  return options.pythons.empty() ? DefaultPython() : options.pythons.front();
}

}  // namespace lockstep
