#include "compiled/torch/torch_target.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "compiled/external/worker.h"
#include "compiled/simulated_gpu/provide.h"
#include "compiled/torch/features.h"
#include "compiled/torch/importer/examples.h"
#include "compiled/torch/limits.h"
#include "compiled/torch/python_launch.h"
#include "compiled/torch/reproducer.h"
#include "compiled/torch/script.h"
#include "compiled/torch/settings.h"
#include "program/data.h"
#include "program/status.h"

namespace lockstep {
namespace {

Launch WorkerLaunch(const TorchOptions& options) {
  std::vector<std::string> arguments = {"--target=" + options.target, "--device=" + options.device};
  for (const std::string& preload : options.preloads) arguments.push_back("--preload=" + preload);
  if (options.screen) arguments.emplace_back("--screen");
  if (!options.show.empty()) arguments.push_back("--show=" + options.show);
  Launch launch = PythonLaunch(options.python, "worker.main", arguments);
  if (options.device == "sim") ProvideSimulatedGpu(launch);
  return launch;
}

Observation Unsupported(std::string reason) {
  return {.outcome = Observation::Outcome::kUnsupported, .detail = std::move(reason)};
}

const Failure* FailureOf(const Observation& observation) {
  if (observation.calls.empty() || !observation.calls.back().failure) return nullptr;
  return &*observation.calls.back().failure;
}

bool TracesThroughData(const Program& program, const Stage& stage,
                       const std::set<std::string>& features) {
  const std::vector<Arg>& config = program.options.config;
  return stage.copies_results || !program.options.allow_graph_breaks || features.contains("cond") ||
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

Program KeepingSubnormals(Program program) {
  program.options.config.emplace_back(Arg::Bool(true)).keyword =
      "inductor.eager_numerics.disable_ftz";
  return program;
}

void ForgetLayouts(Observation& observation, bool keeps_aliasing) {
  for (CallObservation& call : observation.calls) {
    for (ObservedOutput& output : call.outputs) {
      output.tensor.strides.clear();
      if (!keeps_aliasing) output.storage = ObservedOutput::kUnknownStorage;
    }
  }
}

class TorchTarget : public Target {
 public:
  explicit TorchTarget(const TorchOptions& options)
      : python_(options.python),
        device_(options.device),
        worker_(options.target, WorkerLaunch(options), options.supervision) {}

  absl::StatusOr<TargetInfo> Describe() override {
    ASSIGN_OR_RETURN(TargetInfo info, worker_.Describe());
    if (adapter_.stages.empty()) {
      ASSIGN_OR_RETURN(adapter_, ParseAdapter(worker_.adapter()));
      upstream_stages_ = info.upstream_stages;
    }
    info.has_eager_stage = true;
    if (IsInductor() && (device_ == "sim" || device_ == "cpu")) {
      info.drawn_settings = InductorSettings(device_);
    }
    info.flushes_subnormals = (device_ == "sim" || IsOnGpu()) && IsInductor();
    // A release never changes, unlike a nightly, a build from source or the user's files.
    info.is_frozen = info.family == "torch" && !adapter_.has_user_files &&
                     info.version.find_first_not_of("0123456789.") == std::string::npos;
    info.stages.clear();
    for (const Stage& stage : adapter_.stages) info.stages.push_back(stage.name);
    return info;
  }

  absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) override {
    ASSIGN_OR_RETURN(const int index, IndexOf(options.stage));
    if (options.keep_subnormals && IsOnGpu()) return Unsupported("a race might pass for a cure");
    if (options.keep_subnormals) return RunStage(KeepingSubnormals(program), index, options);
    ASSIGN_OR_RETURN(Observation observation, RunStage(program, index, options));
    if (FailureOf(observation) == nullptr) return observation;
    // A compiler rewords the errors of what PyTorch itself does not support.
    for (const int earlier : std::set{0, std::max(upstream_stages_ - 1, 0)}) {
      if (earlier >= index) break;
      ASSIGN_OR_RETURN(Observation before, RunStage(program, earlier, {}));
      if (before.outcome == Observation::Outcome::kUnsupported) return before;
    }
    return observation;
  }

  absl::StatusOr<std::vector<Switch>> Switches(const Program& program,
                                               const RunOptions& options) override {
    ASSIGN_OR_RETURN(const int index, IndexOf(options.stage));
    std::vector<Switch> switches;
    RETURN_IF_ERROR(RunAnew(program, adapter_.stages[index], options, &switches).status());
    return switches;
  }

  absl::StatusOr<std::string> Reproducer(const Reproduction& bug) override {
    ASSIGN_OR_RETURN(const int index, IndexOf(bug.stage));
    // These are the least machinery that shows the bug, and still as users would write it.
    const bool stops_early =
        bug.stage == "eager" || bug.stage == "dynamo" || index < upstream_stages_;
    ASSIGN_OR_RETURN(const bool pins, stops_early ? false : TookFirstOfSeveral(bug.program));
    return lockstep::Reproducer(
        pins ? Pinned(bug.program, 0) : bug.program, bug.expected,
        stops_early ? bug.at_stage : bug.at_end,
        {.stage = stops_early ? adapter_.stages[index] : adapter_.stages.back(),
         .device = device_,
         .eager_agrees = index > 0});
  }

  std::unique_ptr<Examples> OpenExamples() override {
    return Describe().ok() && IsInductor() ? OpenTorchExamples(python_) : nullptr;
  }

 private:
  bool IsInductor() const { return adapter_.stages.back().uses.contains("inductor"); }
  bool IsOnGpu() const { return device_ == "gpu" || device_.starts_with("cuda"); }

  // Whether `sim` chose among candidates that the program leaves open. The detail lists its
  // choices.
  absl::StatusOr<bool> TookFirstOfSeveral(const Program& program) {
    if (device_ != "sim" || PinsAutotuner(program)) return false;
    ASSIGN_OR_RETURN(const Observation first, Run(program, {}));
    ASSIGN_OR_RETURN(const Observation other, Run(Pinned(program, 1), {}));
    return first.detail != other.detail;
  }

  absl::StatusOr<Observation> RunStage(const Program& program, int index,
                                       const RunOptions& options) {
    const bool is_repeatable = !options.clean_state && index < std::max(upstream_stages_, 1) &&
                               index + 1 < std::ssize(adapter_.stages);
    if (!is_repeatable) return RunAnew(program, adapter_.stages[index], options);
    if (program != last_program_) last_observations_.clear();
    last_program_ = program;
    if (!last_observations_.contains(index)) {
      ASSIGN_OR_RETURN(Observation observation, RunAnew(program, adapter_.stages[index], {}));
      last_observations_[index] = std::move(observation);
    }
    return last_observations_[index];
  }

  absl::StatusOr<Observation> RunAnew(const Program& program, const Stage& stage,
                                      const RunOptions& options,
                                      std::vector<Switch>* switches = nullptr) {
    ASSIGN_OR_RETURN(const std::string source,
                     WorkerScript(device_ == "sim" ? Pinned(program, 0) : program, stage, device_));
    TorchRun run{stage.uses, adapter_.torch_version, TorchFeatures(program)};
    if (TracesThroughData(program, stage, run.features)) run.features.insert("traced through data");
    if (IsOnGpu()) run.features.insert("gpu");
    if (device_ == "sim") run.features.insert("sim");
    if (const TorchLimit* limit = FindTorchLimit(run)) return Unsupported(limit->reason);

    // A pin lasts, and only on `sim` does each program bring its own.
    const bool pins_gpu = run.features.contains("gpu") && PinsAutotuner(program);
    const RunOptions request{.stage = stage.name,
                             .clean_state = options.clean_state || pins_gpu,
                             .switched_off = options.switched_off,
                             .graph_only = options.graph_only,
                             .list_reached = options.list_reached};
    ASSIGN_OR_RETURN(
        Observation observation,
        worker_.Run(PythonRequestLine(source, request, switches != nullptr), request, switches));
    if (const Failure* failure = FailureOf(observation)) {
      run.error = failure->message;
      run.features.insert(failure->phase == Failure::Phase::kForward ? "raised in forward"
                                                                     : "raised in backward");
      if (const TorchLimit* limit = FindTorchLimit(run)) return Unsupported(limit->reason);
    }
    FillUnboundStorages(program, observation);
    if (stage.copies_results || device_ == "sim") ForgetLayouts(observation, !stage.copies_results);
    return observation;
  }

  absl::StatusOr<int> IndexOf(const std::string& stage_name) {
    if (adapter_.stages.empty()) RETURN_IF_ERROR(Describe().status());
    for (int index = static_cast<int>(adapter_.stages.size()) - 1; index >= 0; --index) {
      if (stage_name.empty() || adapter_.stages[index].name == stage_name) return index;
    }
    return Invalid("this target has no stage '", stage_name, "'");
  }

  std::string python_;
  std::string device_;
  Worker worker_;
  Adapter adapter_;
  int upstream_stages_ = 0;
  // Each later stage that fails asks for the early ones again, and those may cost a compile.
  Program last_program_;
  std::map<int, Observation> last_observations_;
};

}  // namespace

std::vector<std::string> PythonTargetNames() {
  std::vector<std::string> names;
  for (const absl::string_view line :
       absl::StrSplit(PythonPackageFile("adapters/targets.txt"), '\n', absl::SkipEmpty())) {
    if (line.front() != '#') names.emplace_back(line.substr(0, line.find(' ')));
  }
  return names;
}

std::unique_ptr<Target> MakeTorchTarget(const TorchOptions& options) {
  return std::make_unique<TorchTarget>(options);
}

}  // namespace lockstep
