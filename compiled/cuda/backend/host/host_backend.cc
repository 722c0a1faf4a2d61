#include <map>
#include <utility>

#include "compiled/cuda/backend/backend.h"
#include "compiled/cuda/backend/host/evaluate.h"
#include "compiled/cuda/backend/passes/pipeline.h"

namespace lockstep::cuda::prim {
namespace {

struct HostMemory : Tensor::Memory {
  explicit HostMemory(HostTensor contents) : tensor(std::move(contents)) {}
  HostTensor tensor;
};

Tensor Hold(HostTensor tensor) {
  TensorType type = tensor.type;
  return {std::move(type), std::make_shared<HostMemory>(std::move(tensor))};
}

const HostTensor& Contents(const Tensor& tensor) {
  return static_cast<const HostMemory&>(*tensor.memory).tensor;
}

// Runs a verified schedule step by step. Nothing passes between steps but through the buffers.
class ScheduleEvaluator {
 public:
  ScheduleEvaluator(const StagedGraph& staged, const std::vector<const HostTensor*>& arguments)
      : staged_(staged), graph_(staged.schedule.graph), arguments_(arguments) {}

  std::vector<HostTensor> Run() {
    for (const Step& step : staged_.schedule.steps) RunStep(step);
    std::vector<HostTensor> outputs;
    for (ValueId output : graph_.outputs) {
      outputs.push_back({graph_.type(output), Load(MemoryOwner(graph_, output)).bytes});
    }
    return outputs;
  }

 private:
  // Until memory is planned, every value has a buffer of its own.
  std::vector<uint8_t>& BufferOf(ValueId id) {
    return buffers_[staged_.stage == Stage::kPlanMemory ? staged_.plan.buffer_of[id] : id];
  }

  HostTensor Load(ValueId id) {
    const Node& node = graph_.node(id);
    if (node.op == Op::kParameter) return *arguments_[node.index];
    if (node.op == Op::kLiteral) return *node.literal;
    HostTensor tensor{node.type, BufferOf(id)};
    tensor.bytes.resize(node.type.bytes());
    return tensor;
  }

  void RunStep(const Step& step) {
    std::map<ValueId, HostTensor> values;
    for (ValueId input : step.inputs) values[input] = Load(input);
    EvaluateNodes(graph_, step.body, values);
    for (ValueId result : step.results) BufferOf(result) = std::move(values.at(result).bytes);
  }

  const StagedGraph& staged_;
  const Graph& graph_;
  const std::vector<const HostTensor*>& arguments_;
  std::map<int, std::vector<uint8_t>> buffers_;
};

class HostExecutable : public Executable {
 public:
  explicit HostExecutable(StagedGraph staged) : staged_(std::move(staged)) {}

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& arguments) const override {
    RETURN_IF_ERROR(CheckArguments(staged_.schedule.graph, arguments));
    std::vector<const HostTensor*> contents;
    for (const Tensor& argument : arguments) contents.push_back(&Contents(argument));
    std::vector<HostTensor> outputs = staged_.stage < Stage::kFuse
                                          ? Evaluate(staged_.schedule.graph, contents)
                                          : ScheduleEvaluator(staged_, contents).Run();
    std::vector<Tensor> results;
    for (HostTensor& output : outputs) results.push_back(Hold(std::move(output)));
    return results;
  }

 private:
  StagedGraph staged_;
};

class HostBackend : public Backend {
 public:
  HostBackend(Stage last, PlantedFault fault) : last_(last), fault_(std::move(fault)) {}

  absl::StatusOr<Tensor> Upload(const HostTensor& tensor) override {
    RETURN_IF_ERROR(CheckSize(tensor));
    return Hold(tensor);
  }

  absl::StatusOr<HostTensor> Download(const Tensor& tensor) override { return Contents(tensor); }

  absl::StatusOr<std::unique_ptr<Executable>> Compile(const Graph& graph) override {
    ASSIGN_OR_RETURN(StagedGraph staged, RunPasses(graph, last_, fault_, switches()));
    RETURN_IF_ERROR(WithContext(Verify(staged), StageName(last_)));
    return std::make_unique<HostExecutable>(std::move(staged));
  }

  absl::StatusOr<std::vector<Listing>> Explain(const Graph& graph) override {
    std::vector<Listing> listings;
    RETURN_IF_ERROR(RunPasses(graph, last_, fault_, switches(), &listings).status());
    return listings;
  }

 private:
  Stage last_;
  PlantedFault fault_;
};

}  // namespace

std::unique_ptr<Backend> MakeHostBackend(Stage last, PlantedFault fault) {
  return std::make_unique<HostBackend>(last, std::move(fault));
}

}  // namespace lockstep::cuda::prim
