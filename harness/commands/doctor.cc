#include "absl/strings/str_cat.h"
#include "compiled/cuda/device/probe.h"
#include "compiled/torch/python_launch.h"
#include "compiled/traits.h"
#include "harness/commands/commands.h"
#include "harness/judge/subject.h"
#include "program/process.h"
#include "reports/console.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep::commands {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// Starts the target's worker, as a run would.
bool TryTarget(const TargetChoice& choice, const std::string& title, Rows& rows) {
  const absl::StatusOr<Subject> subject = Subject::Open(choice, 1);
  rows.push_back(
      {subject.ok() ? "ok" : "missing", title,
       OneLine(subject.ok() ? absl::StrCat(subject->setup().version, " on ",
                                           subject->setup().device, "; ", subject->setup().details)
                            : std::string(subject.status().message()),
               1000)});
  return subject.ok();
}

// What people come for, each with a command that works here or with what it lacks.
Rows Jobs(bool has_cuda, bool has_torch, bool has_compiler) {
  const auto with_torch = [&](const char* job, const std::string& command) {
    return std::vector<std::string>{has_torch ? "ready" : "not yet", job,
                                    has_torch ? command : "needs PyTorch: pip install torch"};
  };
  const std::string target = has_compiler ? "torch:inductor" : "torch:aot_eager";
  return {has_torch && !has_compiler ? std::vector<std::string>{"not yet", "Check a script",
                                                                "Inductor needs a C++ compiler"}
                                     : with_torch("Check a script", "lockstep check train.py"),
          with_torch("Test a backend",
                     "lockstep conform --ops --target torch:backend=NAME --preload FILE.py"),
          has_cuda && !has_torch
              ? std::vector<std::string>{"ready", "Fuzz a compiler", "lockstep fuzz --target cuda"}
              : with_torch("Fuzz a compiler", "lockstep fuzz --target " + target)};
}

}  // namespace

Result Doctor(const Options& options) {
  Rows rows;
  const Supervision supervision = SupervisionOf(options);
  const bool has_cuda = TryTarget(
      {.name = kDefaultTarget, .device = "auto", .supervision = supervision}, "cuda target", rows);

  bool has_torch = true;
  for (const std::string& python :
       options.pythons.empty() ? std::vector{DefaultPython()} : options.pythons) {
    has_torch &= TryTarget(EagerTwinOf({.python = python, .supervision = supervision}),
                           "torch targets", rows);
    rows.back().back() += absl::StrCat(" (", python, ")");
  }
  const char* compiler = std::getenv("CXX");
  const std::string cxx = compiler != nullptr && *compiler != '\0' ? compiler : "g++";
  const bool has_compiler = Succeeds({cxx, "--version"});
  rows.push_back({has_compiler ? "ok" : "missing", "C++ compiler",
                  cxx + ", which torch:inductor needs on a CPU"});

  // Last, since it starts the CUDA driver in this process.
  Rows components;
  for (const cuda::ComponentReport& component : cuda::ProbeCuda()) {
    components.push_back({component.found      ? "ok"
                          : component.required ? "missing"
                                               : "absent",
                          "  " + component.name, OneLine(component.detail, 1000)});
  }
  rows.insert(rows.begin() + 1, components.begin(), components.end());
  Print(Columns(Jobs(has_cuda, has_torch, has_compiler)) + "\n" + Columns(rows));
  // One kind of target is enough to work with, unless a Python was asked for.
  return (options.pythons.empty() ? has_cuda || has_torch : has_torch) ? kNothingNew : kBroken;
}

}  // namespace lockstep::commands
