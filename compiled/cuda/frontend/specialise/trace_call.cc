#include "compiled/cuda/frontend/specialise/trace_call.h"

#include <utility>

#include "compiled/cuda/frontend/differentiate/differentiate.h"
#include "compiled/cuda/frontend/jagged/rows.h"
#include "program/data.h"

namespace lockstep::cuda {
namespace {

// The pattern is exact in every float dtype.
prim::TensorType PatternType(const std::vector<double>& pattern) {
  return {DType::kFloat32, {static_cast<int64_t>(pattern.size())}};
}

ObservedOutput DescribeNumber(const Value& number) {
  ObservedOutput output{.kind = ObservedOutput::Kind::kScalar};
  if (number.is(Arg::Kind::kFloat)) {
    output.tensor = {.dtype = DType::kFloat64, .reals = {number.real()}};
  } else {
    output.tensor = {.dtype = number.is(Arg::Kind::kBool) ? DType::kBool : DType::kInt64,
                     .ints = {number.literal.integer}};
  }
  return output;
}

ObservedOutput DescribeTensor(const View& view, const Shape& sizes) {
  ObservedOutput output{.tensor = {view.dtype(), sizes, view.layout.strides},
                        .storage = view.backing->storage};
  if (view.rows != nullptr) {
    output.kind = ObservedOutput::Kind::kJagged;
    output.row_lengths = view.rows->lengths;
    output.tensor.strides.clear();
  } else if (view.is_complex && view.rank() > 0) {
    output.tensor.dtype = DType::kComplex64;
    output.tensor.sizes.pop_back();
    output.tensor.strides.pop_back();
    for (int64_t& stride : output.tensor.strides) stride /= 2;
  }
  return output;
}

class CallTracer {
 public:
  CallTracer(Tracer& tracer, const Call& call)
      : tracer_(tracer),
        memory_(tracer.memory()),
        trace_(tracer.trace()),
        program_(tracer.program()),
        call_(call) {}

  CallResults Run() {
    for (const Storage& storage : call_.storages) {
      storages_.push_back(
          memory_.Fresh({trace_, trace_.Parameter({storage.dtype, {storage.size}})}));
    }
    const Expr pattern(trace_, trace_.Parameter(PatternType(CotangentPattern(call_))));
    if (call_.bindings.size() != program_.inputs.size()) {
      trace_.Reject(Invalid("a call must bind every input"));
      return {};
    }
    Scope inputs;
    for (size_t i = 0; i < program_.inputs.size(); ++i)
      inputs.values[program_.inputs[i].name] = Bind(i);

    std::vector<Seed> cotangents;
    for (const Value& output : tracer_.Run(program_.body, {}, &inputs)) {
      AddOutput(output, pattern, cotangents);
    }
    if (!trace_.ok()) return results_;
    results_.phase = Failure::Phase::kBackward;
    Backward(cotangents);
    for (const View& storage : storages_) results_.storages.push_back(memory_.Read(storage).id());
    return std::move(results_);
  }

 private:
  View StorageNamed(const std::string& name) {
    const int index = call_.StorageIndex(name);
    return index >= 0 ? storages_[index] : ViewOf(memory_, Value());
  }

  Value Bind(int index) {
    const Input& input = program_.inputs[index];
    const Binding& binding = call_.bindings[index];
    if (!input.has_storage()) return Value(binding.scalar);
    View view = StorageNamed(binding.storage);
    const Layout layout{binding.sizes, binding.strides, binding.offset};
    memory_.Read(view).Read(layout);  // Rejects a view that leaves its storage.
    if (!trace_.ok()) return {};
    view.layout = view.access.layout = layout;
    if (binding.requires_grad && !program_.options.no_grad) {
      view = memory_.Open(Window::Kind::kLeaf, view);
      leaves_.push_back(view.backing->contents);
      leaf_inputs_.push_back(index);
    }
    if (input.kind == Input::Kind::kJagged && view.rank() > 0) {
      std::optional<View> lengths;
      if (!binding.lengths.empty()) lengths = StorageNamed(binding.lengths);
      view.rows = ReadRows(memory_, StorageNamed(binding.offsets), lengths, view.sizes()[0]);
    }
    return Value(std::move(view));
  }

  void AddOutput(const Value& output, Expr pattern, std::vector<Seed>& cotangents) {
    if (!output.tensor) {
      results_.outputs.push_back({output.is_number()
                                      ? DescribeNumber(output)
                                      : ObservedOutput{.kind = ObservedOutput::Kind::kNone}});
      return;
    }
    const View& view = *output.tensor;
    const Expr value = memory_.Read(view);
    if (IsFloating(value.dtype()) && !leaves_.empty()) {
      cotangents.push_back({value, Cotangent(pattern, results_.outputs.size(), value)});
    }
    const Expr shown = view.rows == nullptr ? value : view.rows->Packed(value);
    results_.outputs.push_back({DescribeTensor(view, shown.shape()), shown.id()});
  }

  static Expr Cotangent(Expr pattern, int64_t output_index, Expr like) {
    const int64_t period = pattern.elements();
    const int64_t start = output_index * kCotangentShift % std::max<int64_t>(period, 1);
    const Expr flat = start + like.elements() <= period
                          ? pattern.Slice(0, start, like.elements())
                          : pattern.Gather((Iota(like.trace(), like.elements()) + start) % period);
    return flat.Reshape(like.shape()).To(like.dtype());
  }

  void Backward(const std::vector<Seed>& cotangents) {
    results_.gradients.resize(program_.inputs.size());
    const auto gradients = Gradients(trace_, /*pass=*/0, leaves_, cotangents);
    for (size_t i = 0; i < leaves_.size(); ++i) {
      if (!gradients[i]) continue;
      const int index = leaf_inputs_[i];
      results_.gradients[index] = ApplyHooks(program_.inputs[index].hooks, *gradients[i]).id();
    }
  }

  Expr ApplyHooks(const std::vector<Hook>& hooks, Expr gradient) {
    for (bool after_accumulation : {false, true}) {
      for (const Hook& hook : hooks) {
        if (hook.after_accumulation != after_accumulation) continue;
        const Values params = One(memory_.Fresh(gradient));
        const Values outputs = tracer_.Run(hook.body, params, nullptr);
        gradient = memory_.Read(ViewOf(memory_, outputs.empty() ? params[0] : outputs[0]));
      }
    }
    return gradient;
  }

  Tracer& tracer_;
  Memory& memory_;
  Trace& trace_;
  const Program& program_;
  const Call& call_;
  std::vector<View> storages_;
  std::vector<Expr> leaves_;
  std::vector<int> leaf_inputs_;  // Parallel to `leaves_`.
  CallResults results_;
};

}  // namespace

std::vector<prim::HostTensor> CallArguments(const Call& call) {
  std::vector<prim::HostTensor> arguments;
  for (const Storage& storage : call.storages) {
    const std::string bytes = InitialBytes(storage);
    arguments.push_back({{storage.dtype, {storage.size}}, {bytes.begin(), bytes.end()}});
  }
  const std::vector<double> pattern = CotangentPattern(call);
  arguments.push_back(prim::HostTensor::FromDoubles(PatternType(pattern), pattern));
  return arguments;
}

CallResults TraceCall(Tracer& tracer, const Call& call) { return CallTracer(tracer, call).Run(); }

}  // namespace lockstep::cuda
