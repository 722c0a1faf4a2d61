#include "compiled/cuda/frontend/cuda_target.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiled/cuda/device/device.h"
#include "compiled/cuda/frontend/planted/faults.h"
#include "compiled/cuda/frontend/runtime/compiled_program.h"
#include "program/features.h"
#include "program/finding.h"
#include "program/op_spec.h"
#include "program/suggest.h"

namespace lockstep::cuda {
namespace {

// Each stage turns on one more part of the pipeline than the stage before it.
struct StageSettings {
  const char* name;
  const char* source;
  Batching::Method batching = Batching::Method::kRules;
  bool reuse_artifacts = true;
  std::optional<prim::Stage> on_host;  // The last backend pass; none for the whole pipeline.
};

constexpr std::array<StageSettings, 8> kStages = {{
    {"trace", "frontend/specialise/", Batching::Method::kLoop, false, prim::Stage::kInput},
    {"batch", "frontend/batch/", Batching::Method::kRules, false, prim::Stage::kInput},
    {.name = "guard", .source = "frontend/runtime/guard.cc", .on_host = prim::Stage::kInput},
    {.name = "lower", .source = "backend/passes/lower.cc", .on_host = prim::Stage::kLower},
    {.name = "simplify", .source = "backend/passes/simplify.cc", .on_host = prim::Stage::kSimplify},
    {.name = "fuse", .source = "backend/passes/fuse.cc", .on_host = prim::Stage::kFuse},
    {.name = "plan_memory",
     .source = "backend/passes/plan_memory.cc",
     .on_host = prim::Stage::kPlanMemory},
    {"kernels", "backend/codegen/"},
}};

const StageSettings* FindStage(const std::string& name) {
  const auto* found = std::find_if(kStages.begin(), kStages.end(),
                                   [&](const StageSettings& stage) { return name == stage.name; });
  return found == kStages.end() ? nullptr : found;
}

// A guard acts on what differs between calls.
std::string GuardSwitch(const Program& program) {
  if (program.calls.size() == 1) return "guard";
  const std::set<std::string> calls = AnalyseFeatures(program).calls;
  if (calls.contains("scalar_changes")) return "guard: numbers";
  const auto is_change = [](const std::string& name) { return name.ends_with("_changes"); };
  return std::ranges::any_of(calls, is_change) ? "guard: layouts" : "guard: data";
}

absl::StatusOr<Observation> RunCalls(const Program& program, prim::Backend& backend,
                                     CompileSettings settings) {
  CompiledProgram compiled(program, backend, std::move(settings));
  Observation observation;
  for (const Call& call : program.calls) {
    ASSIGN_OR_RETURN(observation.calls.emplace_back(), compiled.Run(call));
    if (observation.calls.back().failure) break;
  }
  return observation;
}

class CudaTarget : public Target {
 public:
  explicit CudaTarget(const CudaTargetOptions& options)
      : device_name_(options.device), fault_(options.fault) {}

  absl::StatusOr<TargetInfo> Describe() override {
    RETURN_IF_ERROR(OpenBackend());
    ASSIGN_OR_RETURN(const Nvrtc nvrtc, Nvrtc::Open());
    TargetInfo info{
        "cuda",          kVersion,
        device_->Name(), absl::StrCat("NVRTC ", nvrtc.Version(), ", ", device_->Description()),
        CudaStages(),    kBatchSize};
    if (info.device == "sim") info.caveats = {kSimulatorCaveat};
    return info;
  }

  absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) override {
    const StageSettings* stage = options.stage.empty() ? &kStages.back() : FindStage(options.stage);
    if (stage == nullptr) {
      return Invalid("the cuda target has no stage '", options.stage, "'; its stages are ",
                     absl::StrJoin(CudaStages(), ", "));
    }
    std::unique_ptr<prim::Backend> host;
    if (stage->on_host) {
      host = prim::MakeHostBackend(*stage->on_host, fault_);
    } else {
      if (options.clean_state) backend_.reset();
      RETURN_IF_ERROR(OpenBackend());
    }
    prim::Backend& backend = host ? *host : *backend_;
    Switchboard& switches = backend.switches() = {options.switched_off};
    const bool batches = stage->batching == Batching::Method::kRules && switches.Take("batch");
    const bool reuses = stage->reuse_artifacts && switches.Take(GuardSwitch(program));
    absl::StatusOr<Observation> observation =
        RunCalls(program, backend,
                 {{fault_, batches ? Batching::Method::kRules : Batching::Method::kLoop}, reuses});
    used_ = std::exchange(switches, {}).used;
    const absl::Status& status = observation.status();
    if (absl::IsUnimplemented(status)) {
      return Observation{Observation::Outcome::kUnsupported, std::string(status.message())};
    }
    if (absl::IsDataLoss(status)) {
      return Observation{Observation::Outcome::kCrashed, std::string(status.message())};
    }
    return observation;
  }

  absl::StatusOr<std::vector<Switch>> Switches(const Program& program,
                                               const RunOptions& options) override {
    RETURN_IF_ERROR(Run(program, options).status());
    const StageSettings& stage = options.stage.empty() ? kStages.back() : *FindStage(options.stage);
    std::vector<Switch> switches;
    // The last rewrite is likelier to be at fault than those that made it possible.
    for (auto use = used_.rbegin(); use != used_.rend(); ++use) {
      const std::string pass = use->name.substr(0, use->name.find(':'));
      if (pass != stage.name && (stage.on_host || FindStage(pass) != nullptr)) continue;
      const absl::string_view file = use->place.file_name();
      switches.push_back(
          {use->name, absl::StrCat(file.substr(file.rfind("compiled/")), ":", use->place.line())});
    }
    // A stage is one pass, and the stage before it was right.
    switches.push_back({.name = stage.on_host ? stage.name : "emit",
                        .source = absl::StrCat("compiled/cuda/", stage.source),
                        .is_narrow = false,
                        .is_essential = true});
    return switches;
  }

  // Which segments a call needs depends on its data, so each program is run on the host.
  void Anticipate(const std::vector<Program>& programs) override {
    if (!OpenBackend().ok()) return;
    const std::unique_ptr<prim::Backend> host = prim::MakeHostBackend(prim::Stage::kInput, fault_);
    std::vector<prim::Graph> graphs;
    const auto collect = [&](const prim::Graph& graph) {
      graphs.push_back(graph);
      return graphs.size() < kMostGraphsInBatch ? absl::OkStatus() : absl::CancelledError("");
    };
    for (const Program& program : programs) {
      if (graphs.size() >= kMostGraphsInBatch) break;
      RunCalls(program, *host, {.trace = {fault_}, .observer = collect}).IgnoreError();
    }
    backend_->Anticipate(graphs);
  }

  absl::StatusOr<std::string> Show(const Program& program, CudaText kind) {
    const std::unique_ptr<prim::Backend> host = prim::MakeHostBackend(prim::kStages.back(), fault_);
    if (kind != CudaText::kPasses) RETURN_IF_ERROR(OpenBackend());
    prim::Backend& explainer = kind == CudaText::kPasses ? *host : *backend_;
    const char* wanted = kind == CudaText::kCuda ? "cuda" : "ptx";
    std::string text;
    int segment = 0;
    const auto explain = [&](const prim::Graph& graph) -> absl::Status {
      ASSIGN_OR_RETURN(const std::vector<prim::Listing> listings, explainer.Explain(graph));
      for (const prim::Listing& listing : listings) {
        if (kind != CudaText::kPasses && listing.stage != wanted) continue;
        const bool is_traced = listing.stage == prim::StageName(prim::Stage::kInput);
        absl::StrAppend(&text, "// Segment ", segment, ": ",
                        is_traced ? "trace and batch" : listing.stage, "\n", listing.text, "\n");
      }
      ++segment;
      return absl::OkStatus();
    };
    ASSIGN_OR_RETURN(const Observation run,
                     RunCalls(program, *host, {.trace = {fault_}, .observer = explain}));
    if (!run.calls.empty() && run.calls.back().failure) {
      absl::StrAppend(&text, "// The call fails: ", run.calls.back().failure->message, "\n");
    }
    return text;
  }

 private:
  static constexpr char kVersion[] = LOCKSTEP_CUDA_VERSION;
  // Enough that the fixed cost of a call of NVRTC hardly counts.
  static constexpr int kBatchSize = 8;
  // A long loop makes a graph for each trip.
  static constexpr size_t kMostGraphsInBatch = 256;

  absl::Status OpenBackend() {
    if (device_ == nullptr) {
      ASSIGN_OR_RETURN(device_, OpenDevice(device_name_));
    }
    if (backend_ == nullptr) {
      ASSIGN_OR_RETURN(backend_, prim::MakeDeviceBackend(*device_, fault_));
    }
    return absl::OkStatus();
  }

  std::string device_name_;
  PlantedFault fault_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<prim::Backend> backend_;
  std::vector<Switchboard::Use> used_;  // In the last run.
};

absl::Status CheckFault(const std::string& list) {
  std::vector<std::string> names;
  for (const FaultDescription& fault : PlantedFaults()) names.push_back(fault.name);
  const PlantedFault planted(list);
  for (const std::string& name : planted.names()) {
    if (std::ranges::count(names, name) > 0) continue;
    return Invalid("there is no fault '", name, "'", DidYouMean(name, names));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> MakeCudaTarget(const CudaTargetOptions& options) {
  RETURN_IF_ERROR(CheckFault(options.fault));
  return std::make_unique<CudaTarget>(options);
}

std::vector<std::string> CudaStages() {
  std::vector<std::string> names;
  for (const StageSettings& stage : kStages) names.emplace_back(stage.name);
  return names;
}

bool CudaImplements(absl::string_view op_name) {
  const OpSpec* spec = FindOpSpec(op_name);
  return spec != nullptr && (IsRegionOp(spec->name) || CanApply(*spec));
}

std::vector<FaultDescription> PlantedFaults() {
  std::vector<FaultDescription> all;
  for (std::span<const Fault> table : {std::span<const Fault>(faults::kAll), BackendFaults()}) {
    for (const Fault& fault : table) {
      all.push_back({fault.name, FindStage(fault.pass) ? fault.pass : kStages.back().name,
                     fault.description});
    }
  }
  return all;
}

absl::StatusOr<std::string> ShowCuda(const Program& program, CudaText text,
                                     const CudaTargetOptions& options) {
  RETURN_IF_ERROR(CheckFault(options.fault));
  return CudaTarget(options).Show(program, text);
}

}  // namespace lockstep::cuda
