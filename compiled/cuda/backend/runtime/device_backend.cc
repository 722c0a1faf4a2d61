#include <utility>
#include <variant>

#include "compiled/cuda/backend/backend.h"
#include "compiled/cuda/backend/codegen/gemm.h"
#include "compiled/cuda/backend/codegen/kernel.h"
#include "compiled/cuda/backend/codegen/scalar_code.h"
#include "compiled/cuda/backend/host/evaluate.h"
#include "compiled/cuda/backend/passes/pipeline.h"
#include "compiled/cuda/backend/planted/plant.h"
#include "compiled/cuda/backend/runtime/kernel_cache.h"

namespace lockstep::cuda::prim {
namespace {

using SharedMemory = std::shared_ptr<const Tensor::Memory>;

struct DeviceMemory : Tensor::Memory {
  Buffer buffer;
};

DevicePointer AddressOf(const SharedMemory& memory) {
  return static_cast<const DeviceMemory&>(*memory).buffer.pointer();
}

absl::StatusOr<SharedMemory> Allocate(Device& device, int64_t bytes) {
  auto memory = std::make_shared<DeviceMemory>();
  ASSIGN_OR_RETURN(memory->buffer, device.Allocate(bytes));
  return memory;
}

struct KernelCall {
  Kernel kernel;
  std::shared_ptr<const KernelCache::Entry> compiled;
};

// A step whose code is switched off.
struct HostCall {
  Step step;
};

using Call = std::variant<KernelCall, GemmCall, HostCall>;

// An elementwise kernel that loops over a row, or writes through a view, has code of its own.
std::string SwitchOf(const Graph& graph, const Step& step) {
  const auto has = [&](Op op) {
    return step.kind == StepKind::kElementwise &&
           std::ranges::any_of(step.body, [&](ValueId id) { return graph.node(id).op == op; });
  };
  if (has(Op::kReduce)) return "emit: thread_reduce";
  if (has(Op::kStridedWrite)) return "emit: strided_write";
  return absl::StrCat(step.kind == StepKind::kGemm ? "cublas: " : "emit: ",
                      StepKindName(step.kind));
}

// One call a step.
absl::StatusOr<std::vector<Call>> EmitCalls(const Schedule& schedule, const PlantedFault& fault,
                                            Switchboard& switches) {
  for (const Node& node : schedule.graph.nodes) {
    if (node.type.elements() > kMostElements) {
      return absl::UnimplementedError(
          absl::StrCat("the cuda target holds at most ", kMostElements, " elements in a tensor"));
    }
  }
  std::vector<Call> calls;
  for (const Step& step : schedule.steps) {
    if (!switches.Take(SwitchOf(schedule.graph, step))) {
      calls.emplace_back(HostCall{step});
    } else if (step.kind == StepKind::kGemm) {
      GemmCall call = EmitGemm(schedule.graph, step);
      PlantInGemm(fault, call.args);
      calls.emplace_back(call);
    } else {
      Kernel kernel = EmitKernel(schedule.graph, step);
      PlantInKernel(fault, step.kind, kernel);
      calls.emplace_back(KernelCall{std::move(kernel)});
    }
  }
  return calls;
}

// A module with every kernel, and each call as a comment.
std::string CudaListing(const std::vector<Call>& calls) {
  std::string text = CudaPrelude();
  for (size_t i = 0; i < calls.size(); ++i) {
    const std::string name = absl::StrCat("step_", i);
    if (const auto* gemm = std::get_if<GemmCall>(&calls[i])) {
      absl::StrAppend(&text, "\n// ", name, ": ", ToString(*gemm), "\n");
      continue;
    }
    const Kernel& kernel = std::get<KernelCall>(calls[i]).kernel;
    absl::StrAppend(&text, "\n// ", name, "<<<", kernel.blocks, ", ", kernel.threads, ">>>");
    const char* separator = "(";
    for (const KernelArgument& argument : kernel.arguments) {
      absl::StrAppend(&text, std::exchange(separator, ", "),
                      argument.memory_of >= 0 ? absl::StrCat("%", argument.memory_of)
                                              : absl::StrCat(argument.bits));
    }
    absl::StrAppend(&text, ")", KernelDefinition(name, kernel.source));
  }
  return text;
}

class DeviceExecutable : public Executable {
 public:
  // `literals` is indexed by value.
  DeviceExecutable(Device& device, KernelCache& cache, StagedGraph staged, std::vector<Call> calls,
                   std::vector<SharedMemory> literals)
      : device_(device),
        cache_(cache),
        staged_(std::move(staged)),
        calls_(std::move(calls)),
        literals_(std::move(literals)) {}

  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& arguments) const override {
    const Graph& graph = staged_.schedule.graph;
    RETURN_IF_ERROR(CheckArguments(graph, arguments));
    ASSIGN_OR_RETURN(const std::vector<SharedMemory> memory, PlaceValues(arguments));
    for (size_t i = 0; i < calls_.size(); ++i) {
      // So that `sim` catches a read of what an earlier value left in a reused buffer.
      for (ValueId result : staged_.schedule.steps[i].results) {
        const int64_t bytes = staged_.plan.buffer_bytes[staged_.plan.buffer_of[result]];
        RETURN_IF_ERROR(device_.MarkUninitialized(AddressOf(memory[result]), bytes));
      }
      RETURN_IF_ERROR(std::visit([&](const auto& call) { return Issue(call, memory); }, calls_[i]));
    }
    std::vector<Tensor> results;
    for (ValueId output : graph.outputs) {
      results.push_back({graph.type(output), memory[MemoryOwner(graph, output)]});
      if (results.back().memory == nullptr)
        results.back().memory = std::make_shared<DeviceMemory>();
    }
    return results;
  }

 private:
  // The memory of each value that has any. An empty output has none.
  absl::StatusOr<std::vector<SharedMemory>> PlaceValues(
      const std::vector<Tensor>& arguments) const {
    std::vector<SharedMemory> buffers;
    for (int64_t bytes : staged_.plan.buffer_bytes) {
      ASSIGN_OR_RETURN(buffers.emplace_back(), Allocate(device_, bytes));
    }
    std::vector<SharedMemory> memory = literals_;
    for (ValueId id = 0; id < memory.size(); ++id) {
      const Node& node = staged_.schedule.graph.node(id);
      const int buffer = staged_.plan.buffer_of[id];
      if (node.op == Op::kParameter) memory[id] = arguments[node.index].memory;
      if (buffer != MemoryPlan::kNoBuffer) memory[id] = buffers[buffer];
    }
    return memory;
  }

  absl::Status Issue(const KernelCall& call, const std::vector<SharedMemory>& memory) const {
    RETURN_IF_ERROR(cache_.EnsureLoaded(*call.compiled));
    std::vector<KernelArg> args;
    for (const KernelArgument& argument : call.kernel.arguments) {
      args.push_back(
          {argument.memory_of >= 0 ? AddressOf(memory[argument.memory_of]) : argument.bits,
           static_cast<uint32_t>(argument.bytes)});
    }
    const LaunchConfig config{.grid = {static_cast<uint32_t>(call.kernel.blocks)},
                              .block = {static_cast<uint32_t>(call.kernel.threads)}};
    return device_.Launch(*call.compiled->module, call.compiled->name, config, args);
  }

  absl::Status Issue(const GemmCall& call, const std::vector<SharedMemory>& memory) const {
    GemmArgs args = call.args;
    args.a += AddressOf(memory[call.a]);
    args.b += AddressOf(memory[call.b]);
    args.c += AddressOf(memory[call.c]);
    return device_.Gemm(args);
  }

  absl::Status Issue(const HostCall& call, const std::vector<SharedMemory>& memory) const {
    const Graph& graph = staged_.schedule.graph;
    std::map<ValueId, HostTensor> values;
    for (ValueId input : call.step.inputs) {
      std::vector<uint8_t>& bytes = (values[input] = HostTensor::Zeros(graph.type(input))).bytes;
      if (bytes.empty()) continue;
      RETURN_IF_ERROR(device_.Download(bytes.data(), AddressOf(memory[input]), bytes.size()));
    }
    EvaluateNodes(graph, call.step.body, values);
    for (ValueId result : call.step.results) {
      const std::vector<uint8_t>& bytes = values.at(result).bytes;
      RETURN_IF_ERROR(device_.Upload(AddressOf(memory[result]), bytes.data(), bytes.size()));
    }
    return absl::OkStatus();
  }

  Device& device_;
  KernelCache& cache_;
  StagedGraph staged_;
  std::vector<Call> calls_;
  std::vector<SharedMemory> literals_;
};

class DeviceBackend : public Backend {
 public:
  DeviceBackend(Device& device, Nvrtc nvrtc, PlantedFault fault)
      : device_(device), cache_(device, std::move(nvrtc)), fault_(std::move(fault)) {}

  absl::StatusOr<Tensor> Upload(const HostTensor& tensor) override {
    RETURN_IF_ERROR(CheckSize(tensor));
    ASSIGN_OR_RETURN(SharedMemory memory, Allocate(device_, tensor.bytes.size()));
    if (!tensor.bytes.empty()) {
      RETURN_IF_ERROR(device_.Upload(AddressOf(memory), tensor.bytes.data(), tensor.bytes.size()));
    }
    return Tensor{tensor.type, std::move(memory)};
  }

  absl::StatusOr<HostTensor> Download(const Tensor& tensor) override {
    HostTensor host = HostTensor::Zeros(tensor.type);
    if (!host.bytes.empty()) {
      RETURN_IF_ERROR(
          device_.Download(host.bytes.data(), AddressOf(tensor.memory), host.bytes.size()));
    }
    return host;
  }

  absl::StatusOr<std::unique_ptr<Executable>> Compile(const Graph& graph) override {
    ASSIGN_OR_RETURN(StagedGraph staged, RunPasses(graph, kStages.back(), fault_, switches()));
    ASSIGN_OR_RETURN(std::vector<Call> calls, EmitCalls(staged.schedule, fault_, switches()));
    std::vector<SharedMemory> literals;
    for (const Node& node : staged.schedule.graph.nodes) {
      literals.emplace_back();
      if (node.op != Op::kLiteral) continue;
      ASSIGN_OR_RETURN(Tensor uploaded, Upload(*node.literal));
      literals.back() = std::move(uploaded.memory);
    }
    for (Call& call : calls) {
      if (auto* launch = std::get_if<KernelCall>(&call)) {
        launch->compiled = cache_.Request(launch->kernel.source);
      }
    }
    return std::make_unique<DeviceExecutable>(device_, cache_, std::move(staged), std::move(calls),
                                              std::move(literals));
  }

  void Anticipate(const std::vector<Graph>& graphs) override {
    // Well below the capacity of the cache, which must keep them until they run.
    constexpr size_t kEnoughKernels = 256;
    for (const Graph& graph : graphs) {
      if (cache_.waiting() < kEnoughKernels) Compile(graph).IgnoreError();
    }
    // Now, and not at the first launch, whose program would be blamed for another's kernel.
    cache_.LoadAllWaiting();
  }

  absl::StatusOr<std::vector<Listing>> Explain(const Graph& graph) override {
    std::vector<Listing> listings;
    ASSIGN_OR_RETURN(const StagedGraph staged,
                     RunPasses(graph, kStages.back(), fault_, switches(), &listings));
    ASSIGN_OR_RETURN(const std::vector<Call> calls, EmitCalls(staged.schedule, fault_, switches()));
    listings.push_back({"cuda", CudaListing(calls)});
    ASSIGN_OR_RETURN(CompiledCode code, cache_.Compile(listings.back().text));
    listings.push_back({"ptx", std::move(code.ptx)});
    return listings;
  }

 private:
  Device& device_;
  KernelCache cache_;
  PlantedFault fault_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeDeviceBackend(Device& device, PlantedFault fault) {
  ASSIGN_OR_RETURN(Nvrtc nvrtc, Nvrtc::Open());
  return std::make_unique<DeviceBackend>(device, std::move(nvrtc), std::move(fault));
}

}  // namespace lockstep::cuda::prim
