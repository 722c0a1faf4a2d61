#include "compiled/cuda/frontend/runtime/compiled_program.h"

#include <utility>

#include "compiled/cuda/frontend/planted/plant.h"
#include "compiled/cuda/frontend/runtime/guard.h"
#include "compiled/cuda/frontend/runtime/segmenter.h"
#include "compiled/cuda/frontend/specialise/trace_call.h"

namespace lockstep::cuda {

struct Segment {
  std::unique_ptr<prim::Executable> executable;
  SegmentValues values;
  // The last segment of a call has `results`. The host reads the first output of any other.
  std::optional<CallResults> results;
  std::map<std::vector<uint8_t>, std::unique_ptr<Segment>> next;
};

namespace {

std::vector<ValueId> ValuesIn(const CallResults& results) {
  std::vector<ValueId> ids = results.storages;
  for (const CallResults::Output& output : results.outputs) {
    if (output.elements) ids.push_back(*output.elements);
  }
  for (const std::optional<ValueId>& gradient : results.gradients) {
    if (gradient) ids.push_back(*gradient);
  }
  return ids;
}

// One call on its way down a tree of segments.
class Execution {
 public:
  Execution(prim::Backend& backend, const CompileSettings& settings, const Call& call,
            std::unique_ptr<Segment>& root)
      : backend_(backend),
        settings_(settings),
        call_(call),
        segmenter_(call.storages.size() + 1),
        cursor_(&root) {}

  Failure::Phase phase() const { return phase_; }
  bool finished() const { return results_ != nullptr; }

  // Runs the segments that have been compiled already.
  absl::Status Start() {
    ValueId id = 0;
    for (const prim::HostTensor& argument : CallArguments(call_)) {
      ASSIGN_OR_RETURN(memory_[id++], backend_.Upload(argument));
    }
    while (*cursor_ != nullptr && !finished()) RETURN_IF_ERROR(RunSegment());
    return absl::OkStatus();
  }

  // Traces the call from its start. Tracing is deterministic, so it asks first for the values that
  // have been read, and they keep their numbers.
  absl::Status CompileRest(const Program& program) {
    size_t replayed = 0;
    Tracer tracer(program, settings_.trace,
                  [&](const Trace& trace, ValueId id) -> absl::StatusOr<prim::HostTensor> {
                    if (replayed == reads_.size())
                      RETURN_IF_ERROR(Extend(trace, {id}, std::nullopt));
                    return reads_[replayed++];
                  });
    CallResults results = TraceCall(tracer, call_);
    if (!tracer.trace().ok()) phase_ = results.phase;
    RETURN_IF_ERROR(tracer.trace().outcome());
    const std::vector<ValueId> wanted = ValuesIn(results);
    return Extend(tracer.trace(), wanted, std::move(results));
  }

  absl::StatusOr<CallObservation> Observe() {
    CallObservation observation;
    for (const CallResults::Output& output : results_->outputs) {
      ObservedOutput& observed = observation.outputs.emplace_back(output.description);
      if (!output.elements) continue;
      ASSIGN_OR_RETURN(ObservedTensor fetched, Fetch(*output.elements));
      observed.tensor.reals = std::move(fetched.reals);
      observed.tensor.ints = std::move(fetched.ints);
    }
    for (const std::optional<ValueId>& gradient : results_->gradients) {
      observation.gradients.emplace_back();
      if (!gradient) continue;
      ASSIGN_OR_RETURN(observation.gradients.back(), Fetch(*gradient));
    }
    for (ValueId storage : results_->storages) {
      ASSIGN_OR_RETURN(observation.storages.emplace_back(), Fetch(storage));
    }
    return observation;
  }

 private:
  absl::Status Extend(const Trace& trace, const std::vector<ValueId>& wanted,
                      std::optional<CallResults> results) {
    auto segment = std::make_unique<Segment>();
    ASSIGN_OR_RETURN(const prim::Graph graph,
                     segmenter_.Cut(trace.graph(), wanted, results.has_value(), segment->values));
    if (settings_.observer) RETURN_IF_ERROR(settings_.observer(graph));
    ASSIGN_OR_RETURN(segment->executable, backend_.Compile(graph));
    segment->results = std::move(results);
    *cursor_ = std::move(segment);
    return RunSegment();
  }

  absl::Status RunSegment() {
    Segment& segment = **cursor_;
    std::vector<prim::Tensor> arguments;
    for (ValueId input : segment.values.inputs) {
      if (!memory_.contains(input)) return Internal("a segment reads what none has written");
      arguments.push_back(memory_[input]);
    }
    ASSIGN_OR_RETURN(std::vector<prim::Tensor> outputs, segment.executable->Run(arguments));
    for (size_t i = 0; i < outputs.size(); ++i) {
      memory_[segment.values.outputs[i]] = std::move(outputs[i]);
    }
    if (segment.results) {
      results_ = &*segment.results;
      return absl::OkStatus();
    }
    segmenter_.NoteRun(segment.values);
    ASSIGN_OR_RETURN(reads_.emplace_back(), backend_.Download(memory_[segment.values.outputs[0]]));
    cursor_ = &segment.next[PlantInBranchKey(settings_.trace.fault, reads_.back())];
    return absl::OkStatus();
  }

  absl::StatusOr<ObservedTensor> Fetch(ValueId id) {
    ASSIGN_OR_RETURN(const prim::HostTensor host, backend_.Download(memory_[id]));
    ObservedTensor observed{host.type.dtype, host.type.shape};
    if (IsFloating(host.type.dtype)) {
      observed.reals = host.ToDoubles();
    } else {
      observed.ints = host.ToInts();
    }
    return observed;
  }

  prim::Backend& backend_;
  const CompileSettings& settings_;
  const Call& call_;
  Segmenter segmenter_;
  std::unique_ptr<Segment>* cursor_;  // Where the next segment is, or will be.
  std::unordered_map<ValueId, prim::Tensor> memory_;
  std::vector<prim::HostTensor> reads_;
  const CallResults* results_ = nullptr;
  Failure::Phase phase_ = Failure::Phase::kForward;
};

// A long loop makes a deep tree, which the destructors would descend by recursion.
void Dismantle(std::unique_ptr<Segment> root) {
  std::vector<std::unique_ptr<Segment>> pending;
  pending.push_back(std::move(root));
  while (!pending.empty()) {
    const std::unique_ptr<Segment> segment = std::move(pending.back());
    pending.pop_back();
    if (segment == nullptr) continue;
    for (auto& [read, next] : segment->next) pending.push_back(std::move(next));
  }
}

}  // namespace

CompiledProgram::CompiledProgram(const Program& program, prim::Backend& backend,
                                 CompileSettings settings)
    : with_fault_(PlantInProgram(settings.trace.fault, program)),
      program_(with_fault_ ? *with_fault_ : program),
      backend_(backend),
      settings_(std::move(settings)) {}

CompiledProgram::~CompiledProgram() {
  for (auto& [key, root] : artifacts_) Dismantle(std::move(root));
}

absl::StatusOr<CallObservation> CompiledProgram::Run(const Call& call) {
  std::unique_ptr<Segment>& root =
      artifacts_[GuardKey(PlantInGuarded(settings_.trace.fault, call))];
  if (!settings_.reuse_artifacts) Dismantle(std::move(root));
  Execution execution(backend_, settings_, call, root);
  absl::Status status = execution.Start();
  if (status.ok() && !execution.finished()) {
    ++trace_count_;
    status = execution.CompileRest(program_);
  }
  absl::StatusOr<CallObservation> observation = status.ok() ? execution.Observe() : status;
  status = observation.status();
  if (!absl::IsInternal(status) && !absl::IsInvalidArgument(status)) return observation;
  return CallObservation{.failure = Failure{execution.phase(), std::string(status.message())}};
}

}  // namespace lockstep::cuda
