#include "compiled/registry.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiled/cuda/frontend/cuda_target.h"
#include "compiled/external/external_target.h"
#include "compiled/torch/python_launch.h"
#include "compiled/torch/reproducer.h"
#include "compiled/torch/torch_target.h"
#include "compiled/traits.h"
#include "program/process.h"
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

absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const TargetRequest& request) {
  const std::vector<std::string> names =
      SplitTargets(request.names.empty() ? kDefaultTarget : request.names);
  std::vector<TargetChoice> choices;
  for (const std::string& name : names) {
    RETURN_IF_ERROR(CheckName(name));
    TargetChoice choice{.name = name,
                        .python = request.pythons.empty() ? "" : request.pythons.front(),
                        .preloads = request.preloads,
                        .fault = name == "cuda" ? request.fault : "",
                        .last_stage = request.last_stage,
                        .supervision = request.supervision};
    ASSIGN_OR_RETURN(choice.device, DeviceFor(name, request.device, names.size() == 1));
    if (!absl::StartsWith(name, kTorch) || request.pythons.empty()) {
      choices.push_back(choice);
      continue;
    }
    for (const std::string& python : request.pythons) {
      choice.python = python;
      choices.push_back(choice);
    }
  }
  RETURN_IF_ERROR(CheckFault(request.fault));
  if (!request.fault.empty() && !Contains(names, "cuda")) {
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

TargetChoice EagerTwinOf(const TargetChoice& choice) {
  return {.name = "torch:eager",
          .python = choice.python,
          .preloads = choice.preloads,
          .device = absl::StartsWith(choice.name, kTorch) ? choice.device : "cpu",
          .supervision = choice.supervision};
}

absl::StatusOr<std::string> ReproducerFor(Target& target, const Reproduction& bug) {
  const absl::StatusOr<std::string> own = target.Reproducer(bug);
  if (!absl::IsUnimplemented(own.status())) return own;
  return Reproducer(bug.program, bug.expected, bug.at_end, {});
}

}  // namespace lockstep
