#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

struct TargetInfo {
  std::string name;     // As given to --target.
  std::string version;  // Of the compiler under test, such as "2.14.1".
  std::string device;   // "sim", "gpu" or "cpu".
  std::string details;  // One line for reports: Python, CUDA, the GPU's name.
  // The steps of the pipeline in order. The last is the whole target.
  std::vector<std::string> stages;
  // How many programs Target::Anticipate would like at a time. At 1, it is of no use.
  int batch_size = 1;
};

struct RunOptions {
  // One of TargetInfo::stages: run what the pipeline has made up to there. Empty: the whole target.
  std::string stage;
  // No state of an earlier program may reach this one, and compile caches are on but empty.
  bool clean_state = false;
};

// A compiler under test. One object serves one thread.
class Target {
 public:
  virtual ~Target() = default;

  // May start a worker. Fails if the target cannot work on this machine.
  virtual absl::StatusOr<TargetInfo> Describe() = 0;

  // Makes the calls of a valid program on one compiled artifact. Whatever the compiler does wrong
  // is in the observation; an error status means that the harness or its environment failed.
  virtual absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) = 0;

  // A hint that these programs will go through the whole target next, for a compiler that is
  // cheaper on several at once. It changes no result: what goes wrong here is left for Run to meet.
  virtual void Anticipate(const std::vector<Program>& /*programs*/) {}
};

}  // namespace lockstep
