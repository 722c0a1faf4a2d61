#include "harness/campaign/options.h"

#include "compiled/torch/python_launch.h"
#include "program/process.h"

namespace lockstep {

Supervision SupervisionOf(const Options& options) {
  return {.timeout_seconds = options.timeout_seconds,
          .memory_limit_bytes = options.memory_limit_mib << 20,
          .cancel = &InterruptFlag()};
}

TargetRequest RequestOf(const Options& options) {
  return {.names = options.target,
          .pythons = options.pythons,
          .preloads = options.preloads,
          .device = options.device,
          .fault = options.inject,
          .last_stage = options.stage,
          .supervision = SupervisionOf(options)};
}

absl::StatusOr<std::vector<TargetChoice>> ChooseTargets(const Options& options) {
  return ChooseTargets(RequestOf(options));
}

std::string PythonOf(const Options& options) {
  return options.pythons.empty() ? DefaultPython() : options.pythons.front();
}

}  // namespace lockstep
