#include "compiled/registry.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiled/cuda/frontend/cuda_target.h"
#include "compiled/external/external_target.h"
#include "compiled/torch/python_launch.h"
#include "compiled/torch/reproducer.h"
#include "compiled/torch/torch_target.h"
#include "compiled/traits.h"
#include "program/files.h"
#include "program/process.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

constexpr char kTorch[] = "torch:";
constexpr char kInductor[] = "torch:inductor";
constexpr char kExec[] = "exec:";
constexpr char kFile[] = "py:";

bool Contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool HasOnlyWordCharacters(absl::string_view text) {
  return std::all_of(text.begin(), text.end(),
                     [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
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

// The part of a listed name that stands before its argument, if it takes one.
std::string PrefixOf(const std::string& listed) {
  return listed.substr(0, listed.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") + 1);
}

bool IsDrivenFromPython(const std::string& name) {
  const std::vector<std::string> names = PythonTargetNames();
  return std::any_of(names.begin(), names.end(), [&](const std::string& listed) {
    const std::string prefix = PrefixOf(listed);
    return prefix == listed ? name == listed : name.starts_with(prefix) && name != prefix;
  });
}

absl::Status CheckPythonFile(const std::string& path) {
  if (!path.ends_with(".py")) return Invalid("the name of a Python file ends in .py: ", path);
  return ReadFile(path).status();
}

absl::Status CheckPreload(const std::string& name) {
  if (name.ends_with(".py") || absl::StrContains(name, '/')) return CheckPythonFile(name);
  for (const absl::string_view part : absl::StrSplit(name, '.')) {
    if (part.empty() || absl::ascii_isdigit(part.front()) || !HasOnlyWordCharacters(part)) {
      return Invalid("--preload takes FILE.py or the name of a module, not '", name, "'");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckName(const std::string& name) {
  if (absl::StartsWith(name, kExec)) return SplitCommand(name.substr(sizeof kExec - 1)).status();
  if (absl::StartsWith(name, kFile)) return CheckPythonFile(name.substr(sizeof kFile - 1));
  if (name == "cuda" || IsDrivenFromPython(name)) return absl::OkStatus();
  std::vector<std::string> known = PythonTargetNames();
  known.insert(known.begin(), "cuda");
  std::string hint = DidYouMean(name, known);
  if (hint.empty()) hint = DidYouMean(kTorch + name, known);
  return Invalid("unknown target '", name, "'", hint, "\nTargets: ", absl::StrJoin(known, ", "),
                 ", exec:COMMAND");
}

absl::Status CheckFault(const std::string& fault) {
  std::vector<std::string> known;
  for (const auto& planted : cuda::PlantedFaults()) known.push_back(planted.name);
  for (const absl::string_view part : absl::StrSplit(fault, ',', absl::SkipEmpty())) {
    const std::string name(part);
    if (Contains(known, name)) continue;
    return Invalid("unknown fault '", name, "'", DidYouMean(name, known),
                   "\n`--inject list` names the faults.");
  }
  return absl::OkStatus();
}

// One --device serves a list of targets, so `sim` and `cpu` both stand for "not the GPU" there.
absl::StatusOr<std::string> DeviceFor(const std::string& name, const std::string& device,
                                      bool is_only_target) {
  const bool is_cuda = name == "cuda";
  const std::string without_gpu = is_cuda ? "sim" : "cpu";
  if (device.empty() || device == "auto") return is_cuda ? "auto" : "cpu";
  if (device == "gpu" || device == without_gpu) return device;
  if (device == "sim" && name == kInductor) return device;
  if (!is_only_target && (device == "sim" || device == "cpu")) return without_gpu;
  if (IsDrivenFromPython(name) && device != "sim") {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(device, absl::MaxSplits(':', 1));
    if (!HasOnlyWordCharacters(parts.first + parts.second)) {
      return Invalid("--device takes a device of PyTorch's, such as cuda:1, not '", device, "'");
    }
    return device == "cuda" ? "gpu" : device;
  }
  return Invalid("the devices of ", name, " are 'gpu' and '", without_gpu, "', not '", device, "'");
}

}  // namespace

absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const TargetRequest& request) {
  const std::vector<std::string> names =
      SplitTargets(request.names.empty() ? kDefaultTarget : request.names);
  std::vector<TargetChoice> choices;
  for (const std::string& name : names) {
    RETURN_IF_ERROR(CheckName(name));
    TargetChoice choice{
        .name = name,
        .python = request.pythons.empty() ? "" : request.pythons.front(),
        .preloads = IsDrivenFromPython(name) ? request.preloads : std::vector<std::string>(),
        .fault = name == "cuda" ? request.fault : "",
        .last_stage = request.last_stage,
        .supervision = request.supervision};
    ASSIGN_OR_RETURN(choice.device, DeviceFor(name, request.device, names.size() == 1));
    if (!IsDrivenFromPython(name) || request.pythons.empty()) {
      choices.push_back(choice);
      continue;
    }
    for (const std::string& python : request.pythons) {
      choice.python = python;
      choices.push_back(choice);
    }
  }
  for (const std::string& preload : request.preloads) RETURN_IF_ERROR(CheckPreload(preload));
  if (!request.preloads.empty() && std::none_of(names.begin(), names.end(), IsDrivenFromPython)) {
    return Invalid(
        "--preload is for a target that is driven from Python, such as torch:backend=NAME");
  }
  RETURN_IF_ERROR(CheckFault(request.fault));
  if (!request.fault.empty() && !Contains(names, "cuda")) {
    return Invalid("--inject plants a fault in the cuda target only");
  }
  return choices;
}

absl::StatusOr<std::unique_ptr<Target>> MakeTarget(const TargetChoice& choice) {
  if (IsDrivenFromPython(choice.name)) {
    return MakeTorchTarget({.target = choice.name,
                            .python = choice.python.empty() ? DefaultPython() : choice.python,
                            .preloads = choice.preloads,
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
  return {
      .name = "torch:eager",
      .python = choice.python,
      .preloads = choice.preloads,
      .device = IsDrivenFromPython(choice.name) && choice.device != "sim" ? choice.device : "cpu",
      .supervision = choice.supervision};
}

absl::StatusOr<std::string> ShowCompiled(TargetRequest request, const Program& program,
                                         const std::string& form) {
  if (request.names.empty() && form == "triton") request.names = kInductor;
  ASSIGN_OR_RETURN(const std::vector<TargetChoice> choices, ChooseTargets(request));
  const TargetChoice& choice = choices.front();
  const std::map<std::string, cuda::CudaText> of_cuda = {{"passes", cuda::CudaText::kPasses},
                                                         {"cuda", cuda::CudaText::kCuda},
                                                         {"ptx", cuda::CudaText::kPtx}};
  if (choice.name == "cuda" && of_cuda.contains(form)) {
    return cuda::ShowCuda(program, of_cuda.at(form), {choice.device, choice.fault});
  }
  if (choice.name != kInductor || (form != "triton" && form != "ptx")) {
    return Invalid(choice.name, " has nothing to show as ", form,
                   ": cuda has passes, cuda and ptx, and ", kInductor, " has triton and ptx");
  }
  const std::unique_ptr<Target> target =
      MakeTorchTarget({.target = choice.name,
                       .python = choice.python.empty() ? DefaultPython() : choice.python,
                       .preloads = choice.preloads,
                       .device = "sim",
                       .supervision = choice.supervision,
                       .show = form});
  ASSIGN_OR_RETURN(const Observation observation, target->Run(program, {.clean_state = true}));
  if (observation.outcome != Observation::Outcome::kRan) return Invalid(observation.detail);
  if (!observation.detail.empty()) return observation.detail;
  const std::optional<Failure>& failure = observation.calls.back().failure;
  return Invalid("Inductor ran no kernel of its own", failure ? ": " + failure->message : "");
}

absl::StatusOr<std::string> ReproducerFor(Target& target, const Reproduction& bug) {
  const absl::StatusOr<std::string> own = target.Reproducer(bug);
  if (!absl::IsUnimplemented(own.status())) return own;
  return Reproducer(bug.program, bug.expected, bug.at_end, {.stands_in = true});
}

}  // namespace lockstep
