#include <utility>

#include "compiled/cuda/frontend/specialise/tracer.h"
#include "compiled/cuda/frontend/trace/custom_call.h"

namespace lockstep::cuda {
namespace {

Values CallCustomOp(Tracer& tracer, const CustomOp& op, const Values& arguments);

// Traces a rule when a transform asks for it, which may be long after the call.
class TracedCall : public CustomCall {
 public:
  TracedCall(Tracer& tracer, const CustomOp& op) : tracer_(tracer), op_(op) {}

  void AddInput(const View& input) {
    inputs.push_back(tracer_.memory().Read(input));
    layouts_.push_back(input.layout);
  }

  Derivatives Backward(const Derivatives& cotangents) const override {
    return RunDerivativeRule(op_.backward, cotangents, outputs);
  }

  Derivatives Forward(const Derivatives& tangents) const override {
    return RunDerivativeRule(op_.jvp, tangents, inputs);
  }

  std::vector<Expr> Batch(Batching& batching) const override {
    Memory& memory = tracer_.memory();
    const ModeScope scope(memory);
    memory.mode() = {};
    if (!op_.vmap) return CallOnEachEntry(batching);
    Values params;
    for (Expr input : inputs) params.emplace_back(memory.Fresh(batching.Whole(input)));
    std::vector<Expr> results;
    for (const Value& result : tracer_.Run(*op_.vmap, params, nullptr)) {
      results.push_back(memory.Read(ViewOf(memory, result)));
    }
    return results;
  }

 private:
  Derivatives RunDerivativeRule(const std::optional<Region>& rule, const Derivatives& given,
                                const std::vector<Expr>& like) const {
    Memory& memory = tracer_.memory();
    if (!rule) {
      memory.trace().Reject(Invalid(op_.name, " has no rule for this derivative"));
      return {};
    }
    const ModeScope scope(memory);
    memory.mode() = {};
    Values params;
    for (size_t i = 0; i < inputs.size(); ++i)
      params.emplace_back(memory.Fresh(inputs[i], layouts_[i]));
    for (Expr output : outputs) params.emplace_back(memory.Fresh(output));
    for (size_t i = 0; i < like.size(); ++i) {
      params.emplace_back(memory.Fresh(given[i] ? *given[i] : like[i].Filled(0)));
    }
    Derivatives results;
    for (const Value& result : tracer_.Run(*rule, params, nullptr)) {
      results.push_back(result.tensor ? std::optional(memory.Read(*result.tensor)) : std::nullopt);
    }
    return results;
  }

  std::vector<Expr> CallOnEachEntry(Batching& batching) const {
    Memory& memory = tracer_.memory();
    std::vector<std::vector<Expr>> entries(outputs.size());
    for (int64_t entry = 0; entry < batching.size() && memory.trace().ok(); ++entry) {
      Values arguments;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Expr x = inputs[i];
        arguments.emplace_back(
            memory.Fresh(batching.Varies(x) ? batching.Whole(x).Select(0, entry) : x, layouts_[i]));
      }
      const Values results = CallCustomOp(tracer_, op_, arguments);
      for (size_t i = 0; i < results.size(); ++i)
        entries[i].push_back(memory.Read(*results[i].tensor));
    }
    std::vector<Expr> stacked;
    for (size_t i = 0; i < outputs.size(); ++i) {
      stacked.push_back(entries[i].empty() ? batching.Whole(outputs[i].Filled(0))
                                           : Stack(entries[i], 0));
    }
    return stacked;
  }

  Tracer& tracer_;
  const CustomOp& op_;
  std::vector<Layout> layouts_;  // Of the inputs.
};

Values CallCustomOp(Tracer& tracer, const CustomOp& op, const Values& arguments) {
  Memory& memory = tracer.memory();
  Trace& trace = memory.trace();
  auto call = std::make_shared<TracedCall>(tracer, op);
  Values params;
  Note note{.kind = Note::Kind::kCustom, .call = call};
  for (const Value& argument : arguments) {
    const View input = ViewOf(memory, argument);
    call->AddInput(input);
    note.inputs.push_back(call->inputs.back().id());
    params.emplace_back(memory.Open(Window::Kind::kOpaque, input));
  }
  std::vector<Layout> layouts;
  for (const Value& output : tracer.RunCustomBody(op.body, params)) {
    const View view = ViewOf(memory, output);
    call->outputs.emplace_back(trace, trace.Barrier(memory.Read(view).id()));
    layouts.push_back(view.layout);
  }
  // An op that mutates has no rules, and cannot be run again; its primitives are batched instead.
  if (op.mutates.empty()) {
    for (Expr& output : call->outputs) output = output.With(trace.Annotate(output.id(), note));
  }
  Values results;
  for (size_t i = 0; i < layouts.size(); ++i) {
    results.emplace_back(memory.Fresh(call->outputs[i], layouts[i]));
  }
  return results;
}

}  // namespace

Values TraceCustomCall(const RegionOp& r) {
  const CustomOp* op = r.tracer.program().FindCustomOp(r.args.String("name"));
  if (op != nullptr) return CallCustomOp(r.tracer, *op, r.args["inputs"].items);
  r.args.trace().Reject(Invalid("there is no custom op ", r.args.String("name")));
  return {};
}

}  // namespace lockstep::cuda
