#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiled/external/supervision.h"
#include "compiled/target.h"

// From the names of targets to supervised workers. Nothing outside compiled/ knows those names.
namespace lockstep {

// What a command line says about targets.
struct TargetRequest {
  std::string names;  // With commas between them. Empty: the default target.
  std::vector<std::string> pythons;
  std::vector<std::string> preloads;
  std::string device;
  std::string fault;
  std::string last_stage;
  Supervision supervision;
};

struct TargetChoice {
  std::string name;
  std::string python;  // As given to --python; empty for the default.
  std::vector<std::string> preloads;
  std::string device;
  std::string fault;
  std::string last_stage;
  bool screen = false;  // See TorchOptions::screen.
  Supervision supervision;
};

// One for each name, and for a target driven from Python one for each Python. Starts nothing.
absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const TargetRequest& request);

absl::StatusOr<std::unique_ptr<Target>> MakeTarget(const TargetChoice& choice);

// PyTorch eager in the same Python, and on the same device if that is one of PyTorch's.
TargetChoice EagerTwinOf(const TargetChoice& choice);

// What a target makes of a valid program. `form` is "passes", "cuda", "triton" or "ptx".
absl::StatusOr<std::string> ShowCompiled(TargetRequest request, const Program& program,
                                         const std::string& form);

// Target::Reproducer. For a target that writes none, a script that runs PyTorch eager.
absl::StatusOr<std::string> ReproducerFor(Target& target, const Reproduction& bug);

}  // namespace lockstep
