#include "compiled/torch/torch_target.h"

#include <algorithm>

#include "compiled/external/worker.h"
#include "compiled/torch/features.h"
#include "compiled/torch/limits.h"
#include "compiled/torch/modes.h"
#include "compiled/torch/python_launch.h"
#include "compiled/torch/reproducer.h"
#include "compiled/torch/script.h"
#include "program/data.h"
#include "program/status.h"

namespace lockstep {
namespace {

Launch WorkerLaunch(const TorchOptions& options) {
  std::vector<std::string> arguments = {options.device};
  if (options.screen) arguments.emplace_back("screen");
  return PythonLaunch(options.python, "worker.main", arguments);
}

Observation Unsupported(std::string reason) {
  return {.outcome = Observation::Outcome::kUnsupported, .detail = std::move(reason)};
}

const Failure* FailureOf(const Observation& observation) {
  if (observation.calls.empty() || !observation.calls.back().failure) return nullptr;
  return &*observation.calls.back().failure;
}

bool TracesThroughData(const Program& program, const Pipeline& pipeline,
                       const std::set<std::string>& features) {
  const std::vector<Arg>& config = program.options.config;
  return pipeline.exports || !program.options.allow_graph_breaks || features.contains("cond") ||
         features.contains("while_loop") || features.contains("scan") ||
         std::any_of(config.begin(), config.end(), [](const Arg& entry) {
           return entry.keyword.starts_with("dynamo.capture_") && entry.integer != 0;
         });
}

// A storage in which no input lives is not in the source, and nothing can change it.
void FillUnboundStorages(const Program& program, Observation& observation) {
  const std::vector<std::string> inputs(program.inputs.size(), "input");
  for (size_t i = 0; i < std::min(program.calls.size(), observation.calls.size()); ++i) {
    const Call& call = program.calls[i];
    std::vector<ObservedTensor>& storages = observation.calls[i].storages;
    for (size_t k = 0; k < std::min(call.storages.size(), storages.size()); ++k) {
      if (TensorInStorage(call, k, inputs).empty()) storages[k] = InitialElements(call.storages[k]);
    }
  }
}

void ForgetLayouts(Observation& observation) {
  for (CallObservation& call : observation.calls) {
    for (ObservedOutput& output : call.outputs) {
      output.tensor.strides.clear();
      output.storage = ObservedOutput::kUnknownStorage;
    }
  }
}

class TorchTarget : public Target {
 public:
  TorchTarget(const TorchOptions& options, std::vector<Stage> stages)
      : mode_(options.mode),
        on_gpu_(options.device == "gpu"),
        stages_(std::move(stages)),
        worker_("torch:" + options.mode, WorkerLaunch(options), options.supervision) {}

  absl::StatusOr<TargetInfo> Describe() override {
    ASSIGN_OR_RETURN(TargetInfo info, worker_.Describe());
    info.family = "torch";
    info.has_eager_stage = true;
    // A release never changes, unlike a nightly or a build from source.
    info.is_frozen = info.version.find_first_not_of("0123456789.") == std::string::npos;
    info.stages.clear();
    for (const Stage& stage : stages_) info.stages.push_back(stage.name);
    return info;
  }

  absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) override {
    ASSIGN_OR_RETURN(const Pipeline* pipeline, PipelineOf(options.stage));
    ASSIGN_OR_RETURN(Observation observation, RunPipeline(program, *pipeline, options.clean_state));
    // A compiler rewords the errors of what PyTorch does not support even in eager mode.
    if (FailureOf(observation) != nullptr && pipeline != stages_.front().pipeline) {
      ASSIGN_OR_RETURN(Observation eager, RunPipeline(program, *stages_.front().pipeline, false));
      if (eager.outcome == Observation::Outcome::kUnsupported) return eager;
    }
    return observation;
  }

  absl::StatusOr<std::string> Reproducer(const Reproduction& bug) override {
    // These stages are modes too, and the least machinery that shows the bug.
    const bool stage_is_mode = bug.stage == "eager" || bug.stage == "dynamo";
    return lockstep::Reproducer(bug.program, bug.expected,
                                stage_is_mode ? bug.at_stage : bug.at_end,
                                {.mode = stage_is_mode ? bug.stage : mode_,
                                 .device = on_gpu_ ? "gpu" : "cpu",
                                 .eager_agrees = bug.stage != "eager"});
  }

 private:
  absl::StatusOr<Observation> RunPipeline(const Program& program, const Pipeline& pipeline,
                                          bool clean_state) {
    const bool is_repeatable =
        pipeline.name == stages_.front().pipeline->name && stages_.size() > 1 && !clean_state;
    if (is_repeatable && last_eager_ && last_eager_->first == program) return last_eager_->second;
    ASSIGN_OR_RETURN(const std::string source, WorkerScript(program, pipeline, on_gpu_));
    ASSIGN_OR_RETURN(const TargetInfo info, worker_.Describe());
    TorchRun run{pipeline.name, info.version, TorchFeatures(program)};
    if (TracesThroughData(program, pipeline, run.features))
      run.features.insert("traced through data");
    if (on_gpu_) run.features.insert("gpu");
    if (const TorchLimit* limit = FindTorchLimit(run)) return Unsupported(limit->reason);

    const RunOptions request{pipeline.name, clean_state || pipeline.forks};
    ASSIGN_OR_RETURN(Observation observation,
                     worker_.Run(PythonRequestLine(source, request), request));
    if (const Failure* failure = FailureOf(observation)) {
      run.error = failure->message;
      run.features.insert(failure->phase == Failure::Phase::kForward ? "raised in forward"
                                                                     : "raised in backward");
      if (const TorchLimit* limit = FindTorchLimit(run)) return Unsupported(limit->reason);
    }
    FillUnboundStorages(program, observation);
    if (pipeline.exports) ForgetLayouts(observation);
    if (is_repeatable) last_eager_ = {program, observation};
    return observation;
  }

  absl::StatusOr<const Pipeline*> PipelineOf(const std::string& stage_name) const {
    if (stage_name.empty()) return stages_.back().pipeline;
    for (const Stage& stage : stages_) {
      if (stage.name == stage_name) return stage.pipeline;
    }
    return Invalid("this mode of PyTorch has no stage '", stage_name, "'");
  }

  std::string mode_;
  bool on_gpu_;
  std::vector<Stage> stages_;
  Worker worker_;
  // Each later stage that fails asks for it again, and with control flow it costs a compile.
  std::optional<std::pair<Program, Observation>> last_eager_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> MakeTorchTarget(const TorchOptions& options) {
  ASSIGN_OR_RETURN(std::vector<Stage> stages, StagesOf(options.mode));
  if (options.device != "cpu" && options.device != "gpu") {
    return Invalid("PyTorch runs on device cpu or gpu, not '", options.device, "'");
  }
  return std::make_unique<TorchTarget>(options, std::move(stages));
}

}  // namespace lockstep
