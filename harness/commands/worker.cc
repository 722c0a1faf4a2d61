#include <iostream>

#include "compiled/cuda/frontend/cuda_target.h"
#include "compiled/external/serve.h"
#include "compiled/simulated_gpu/launch_server.h"
#include "harness/commands/commands.h"
#include "program/status.h"

namespace lockstep::commands {
namespace {

// After a fault on a GPU, every later CUDA call of the process fails. Replacing the worker then
// keeps the blame on the program that caused it.
class WatchedTarget : public Target {
 public:
  explicit WatchedTarget(Target& target) : target_(target) {}

  absl::StatusOr<TargetInfo> Describe() override {
    ASSIGN_OR_RETURN(TargetInfo info, target_.Describe());
    on_gpu_ = info.device == "gpu";
    return info;
  }

  absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) override {
    absl::StatusOr<Observation> observation = target_.Run(program, options);
    if (absl::IsDataLoss(observation.status())) {
      observation =
          Observation{Observation::Outcome::kCrashed, std::string(observation.status().message())};
    }
    is_spoilt_ = on_gpu_ && observation.ok() &&
                 (observation->outcome == Observation::Outcome::kCrashed ||
                  (!observation->calls.empty() && observation->calls.back().failure));
    return observation;
  }

  absl::StatusOr<std::vector<Switch>> Switches(const Program& program,
                                               const RunOptions& options) override {
    is_spoilt_ = on_gpu_;  // Its run may have faulted.
    return target_.Switches(program, options);
  }

  void Anticipate(const std::vector<Program>& programs) override { target_.Anticipate(programs); }

  bool is_spoilt() const { return is_spoilt_; }

 private:
  Target& target_;
  bool on_gpu_ = true;  // Until Describe says otherwise.
  bool is_spoilt_ = false;
};

}  // namespace

Result Worker(const Options& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Target> target,
                   cuda::MakeCudaTarget({.device = options.device.empty() ? "auto" : options.device,
                                         .fault = options.inject}));
  WatchedTarget watched(*target);
  RETURN_IF_ERROR(ServeTargetOnStandardStreams(watched, [&] { return watched.is_spoilt(); }));
  return kNothingNew;
}

Result Launches(const Options& /*options*/) {
  std::ios::sync_with_stdio(false);
  RETURN_IF_ERROR(cuda::ServeLaunches(std::cin, std::cout));
  return kNothingNew;
}

}  // namespace lockstep::commands
