#include "compiled/cuda/frontend/differentiate/differentiate.h"

#include <algorithm>
#include <unordered_map>

#include "compiled/cuda/frontend/differentiate/rules.h"
#include "compiled/cuda/frontend/planted/plant.h"
#include "compiled/cuda/frontend/trace/custom_call.h"

namespace lockstep::cuda {
namespace {

using Derivatives = CustomCall::Derivatives;

// The part of a trace that one pass differentiates, and the derivatives found so far.
class Pass {
 public:
  Pass(Trace& trace, int number, const std::vector<Expr>& leaves, const std::vector<Expr>& outputs)
      : trace_(trace), number_(number), begin_(trace.graph().size()), end_(begin_) {
    for (Expr leaf : leaves) begin_ = std::min(begin_, leaf.id());
    std::vector<bool> varies(end_ - begin_);
    for (Expr leaf : leaves) varies[leaf.id() - begin_] = IsFloating(leaf.dtype());
    for (ValueId id = begin_; id < end_; ++id) {
      for (ValueId source : Sources(id)) {
        if (source >= begin_ && varies[source - begin_]) varies[id - begin_] = true;
      }
    }
    active_.resize(varies.size());
    const auto need = [&](ValueId id) {
      if (id >= begin_) active_[id - begin_] = varies[id - begin_];
    };
    for (Expr output : outputs) need(output.id());
    for (ValueId id = end_ - 1; id >= begin_; --id) {
      if (!IsActive(id)) continue;
      for (ValueId source : Sources(id)) need(source);
    }
  }

  void Add(ValueId id, const std::optional<Expr>& term) {
    if (!term || !IsActive(id)) return;
    if (term->type() != trace_.graph().type(id)) {
      trace_.Reject(Internal("a derivative of a ", ToString(trace_.type(id)), " is a ",
                             ToString(term->type())));
    }
    auto [sum, is_first] = derivatives_.try_emplace(id, *term);
    if (!is_first) sum->second = PlantInFanIn(sum->second + *term, *term);
  }

  Derivatives Of(const std::vector<Expr>& values) const {
    Derivatives result;
    for (Expr value : values) result.push_back(Of(value.id()));
    return result;
  }

  void RunForward() {
    for (ValueId id = begin_; id < end_ && trace_.ok(); ++id) {
      if (!IsActive(id) || Of(id)) continue;
      if (const CustomCall* call = CallAt(id)) {
        AddRuleResults(call->outputs, call->Forward(Of(call->inputs)));
        continue;
      }
      const std::vector<ValueId> sources = Sources(id);
      for (size_t i = 0; i < sources.size(); ++i) {
        if (const std::optional<Expr> tangent = Of(sources[i])) {
          Add(id, HiddenLike(id, Chain(id, i, *tangent, &DerivativeRule::forward)));
        }
      }
    }
  }

  void RunReverse() {
    for (ValueId id = end_ - 1; id >= begin_ && trace_.ok(); --id) {
      const std::optional<Expr> cotangent = Of(id);
      if (!cotangent) continue;
      if (const CustomCall* call = CallAt(id)) {
        AddRuleResults(call->inputs, call->Backward(Of(call->outputs)));
        id = call->outputs.front().id();
        continue;
      }
      const std::vector<ValueId> sources = Sources(id);
      for (size_t i = 0; i < sources.size(); ++i) {
        if (IsActive(sources[i]))
          Add(sources[i], Chain(id, i, *cotangent, &DerivativeRule::reverse));
      }
    }
  }

 private:
  // Depends on a leaf, and an output depends on it.
  bool IsActive(ValueId id) const { return id >= begin_ && id < end_ && active_[id - begin_]; }

  std::optional<Expr> Of(ValueId id) const {
    const auto found = derivatives_.find(id);
    if (found == derivatives_.end()) return std::nullopt;
    return found->second;
  }

  const CustomCall* CallAt(ValueId id) const {
    const Note* note = trace_.note(id);
    return note == nullptr ? nullptr : note->call.get();
  }

  // The values whose derivatives that of `id` is made from.
  std::vector<ValueId> Sources(ValueId id) const {
    const prim::Node& node = trace_.graph().node(id);
    if (!IsFloating(node.type.dtype) || node.op == prim::Op::kBitcast) return {};
    const Note* note = trace_.note(id);
    const bool plain =
        note == nullptr || (note->kind == Note::Kind::kReroute && number_ >= note->hidden_below);
    return plain ? node.operands : note->inputs;
  }

  // Carries a derivative between `id` and one of its sources.
  Expr Chain(ValueId id, int source, Expr derivative,
             decltype(DerivativeRule::forward) DerivativeRule::* direction) {
    const Note* note = trace_.note(id);
    if (note != nullptr && note->kind == Note::Kind::kReroute) return derivative;
    std::vector<Expr> x;
    for (ValueId input : Sources(id)) x.emplace_back(trace_, input);
    const Expr y(trace_, id);
    if (note != nullptr) return note->partial({derivative, x, y, source}).BroadcastTo(y.shape());
    const Primal primal{trace_.node(id), x, y};
    return (PlantInDerivativeRule(primal, RuleFor(primal.node)).*direction)(primal, source,
                                                                            derivative);
  }

  // A tangent made under `no_grad` is hidden from the same reverse passes as its value.
  Expr HiddenLike(ValueId id, Expr tangent) {
    const Note* note = trace_.note(id);
    if (note == nullptr || note->hidden_below == 0 || note->hidden_below == kEveryPass) {
      return tangent;
    }
    Note hidden{.hidden_below = note->hidden_below};
    for (ValueId input : note->inputs) {
      if (const std::optional<Expr> instead = Of(input)) hidden.inputs.push_back(instead->id());
    }
    return tangent.With(trace_.Annotate(tangent.id(), std::move(hidden)));
  }

  // As PyTorch does, casts what a custom rule returns, and sums it over broadcast dimensions.
  void AddRuleResults(const std::vector<Expr>& values, const Derivatives& results) {
    for (size_t i = 0; i < std::min(values.size(), results.size()); ++i) {
      if (!results[i] || !IsActive(values[i].id())) continue;
      const Expr result = *results[i];
      const int extra = result.rank() - values[i].rank();
      Dims broadcast;
      for (int d = 0; d < result.rank(); ++d) {
        if (d < extra || values[i].size(d - extra) != result.size(d)) broadcast.push_back(d);
      }
      const Expr sum = result.Sum(broadcast, /*keep_dims=*/true);
      Add(values[i].id(), sum.Reshape(values[i].shape()).To(values[i].dtype()));
    }
  }

  Trace& trace_;
  int number_;
  ValueId begin_;
  ValueId end_;
  std::vector<bool> active_;
  std::unordered_map<ValueId, Expr> derivatives_;
};

std::vector<Expr> ValuesOf(const std::vector<Seed>& seeds) {
  std::vector<Expr> values;
  for (const Seed& seed : seeds) values.push_back(seed.value);
  return values;
}

}  // namespace

Expr NewLeaf(Expr value) { return value.With(value.trace().Annotate(value.id(), {})); }

std::vector<std::optional<Expr>> Gradients(Trace& trace, int pass, const std::vector<Expr>& leaves,
                                           const std::vector<Seed>& cotangents) {
  Pass reverse(trace, pass, leaves, ValuesOf(cotangents));
  for (const Seed& seed : cotangents) reverse.Add(seed.value.id(), seed.derivative);
  reverse.RunReverse();
  return reverse.Of(leaves);
}

std::vector<std::optional<Expr>> Tangents(Trace& trace, const std::vector<Seed>& tangents,
                                          const std::vector<Expr>& outputs) {
  Pass forward(trace, kForwardPass, ValuesOf(tangents), outputs);
  for (const Seed& seed : tangents) forward.Add(seed.value.id(), seed.derivative);
  forward.RunForward();
  return forward.Of(outputs);
}

}  // namespace lockstep::cuda
