#include "reference/autograd/sweep.h"

#include <algorithm>
#include <utility>

#include "program/status.h"
#include "reference/numeric/arithmetic.h"
#include "reference/numeric/forms.h"

namespace lockstep::reference {
namespace {

Element Saved(const Element& x, const SweepRange& range) {
  if (!range.record) return Detached(x);
  // The derivative is a second op that uses it, and the gradients of two ops are each rounded.
  if (x.node != nullptr && x.node->kind == Node::Kind::kShared) x.node->kind = Node::Kind::kSum;
  return x;
}

Elements Saved(const Elements& elements, const SweepRange& range) {
  return range.record ? elements : Detached(elements);
}

Site SiteOf(const Node& node, const SweepRange& range) {
  Site site;
  Element* const arguments[] = {&site.a, &site.b, &site.c};
  const uint32_t count = node.count + node.extra;
  for (uint32_t i = 0; i < count; ++i) {
    *arguments[i] = Saved(node.tape->stored(node.first + i), range);
  }
  site.y = Saved(node.tape->stored(node.first + count), range);
  return site;
}

const Tape::Joint* JointOf(const Node& node, int level) {
  if (node.kind != Node::Kind::kJoint) return nullptr;
  const Tape::Joint& joint = node.tape->joint(node.extra);
  return joint.rule.level == JointRule::kEveryLevel || joint.rule.level == level ? &joint : nullptr;
}

// The fused derivatives have many forms, and with a direction this large some of them overflow.
Elements WithoutHugeDirections(const JointRule& rule, Elements directions) {
  if (rule.level != JointRule::kEveryLevel) return directions;
  for (Element& direction : directions) {
    if (direction.magnitude() > std::sqrt(FormatOf(OpMath(direction.dtype)).max))
      direction = Widened(direction, kInfinity);
  }
  return directions;
}

// Builds the Jacobian row by row.
absl::StatusOr<Elements> PushByPulling(Budget& budget, const JointRule& rule,
                                       const Elements& inputs, const Elements& outputs,
                                       const Elements& tangents) {
  Elements results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    RETURN_IF_ERROR(budget.Spend(8 * (std::ssize(inputs) + std::ssize(outputs))));
    Elements unit;
    for (size_t j = 0; j < outputs.size(); ++j) unit.push_back(Exact(i == j, outputs[j].dtype));
    ASSIGN_OR_RETURN(const Elements row, rule.pull(inputs, outputs, unit));
    Elements terms;
    for (size_t j = 0; j < row.size(); ++j) {
      terms.push_back(Loosened(Cast(row[j], tangents[j].dtype) * tangents[j], 2));
    }
    results.push_back(Sum(terms, outputs[i].dtype));
  }
  return results;
}

template <typename Slot>
int64_t BytesOfSlots(const SweepRange& range) {
  return int64_t{range.end - range.first} * int64_t{sizeof(std::optional<Slot>)};
}

}  // namespace

void TermSum::Record(const Element& a, const Element& b) {
  const Node* node = a.node != nullptr ? a.node : b.node;
  if (node == nullptr) return;
  node->tape->budget().GrowTape(BytesOfElements(2));
  factors_.push_back(a);
  factors_.push_back(b);
}

void TermSum::Add(const Element& term) {
  accumulator_.Add(UnboundedUnlessFinite(term));
  Record(term, Exact(1, term.dtype));
}

void TermSum::AddProduct(const Element& a, const Element& b) {
  accumulator_.AddProduct(UnboundedUnlessFinite(a), UnboundedUnlessFinite(b));
  Record(a, b);
}

Element TermSum::Total(DType dtype) const {
  const Element total = accumulator_.Total(dtype);
  Tape* tape = TapeOf(factors_);
  if (tape == nullptr) return total;
  const uint32_t count = factors_.size() / 2;
  const uint32_t first = tape->stored_count();
  for (uint32_t side = 0; side < 2; ++side) {
    for (uint32_t i = 0; i < count; ++i) tape->Store({&factors_[2 * i + side], 1});
  }
  return tape->Record(total, Node::Kind::kDot, first, count, first + count);
}

ReverseSweep::ReverseSweep(Tape& tape, SweepRange range, std::vector<bool> live)
    : tape_(tape),
      range_(range),
      live_(std::move(live)),
      scratch_(tape.budget(), BytesOfSlots<TermSum>(range)) {
  tape.budget().GrowTape(0);
  sums_.resize(range.end - range.first);
}

TermSum* ReverseSweep::SumFor(const Element& operand) {
  const Node* node = operand.node;
  if (node == nullptr || node->index < range_.first) return nullptr;
  std::optional<TermSum>& sum = sums_[node->index - range_.first];
  if (!sum) sum.emplace(node->kind == Node::Kind::kShared ? OpMath(node->dtype) : node->dtype);
  return &*sum;
}

void ReverseSweep::Send(const Element& operand, const Element& term) {
  if (TermSum* sum = SumFor(operand)) sum->Add(Cast(term, operand.dtype));
}

void ReverseSweep::Seed(const Element& output, const Element& cotangent) {
  Send(output, cotangent);
}

Element ReverseSweep::Gradient(const Element& leaf) const {
  const std::optional<TermSum>& sum = sums_[leaf.node->index - range_.first];
  return sum ? sum->Total(leaf.dtype) : Exact(0, leaf.dtype);
}

void ReverseSweep::Pull(const Node& node, const Element& g) {
  if (node.kind == Node::Kind::kBarrier && range_.level < static_cast<int>(node.extra)) return;
  if (node.kind == Node::Kind::kFormula) {
    Site site = SiteOf(node, range_);
    for (; site.operand < node.count; ++site.operand) {
      const Element& operand = tape_.stored(node.first + site.operand);
      if (SumFor(operand) != nullptr) Send(operand, node.partial(g, site));
    }
    return;
  }
  for (uint32_t i = 0; i < node.count; ++i) {
    const Element& operand = tape_.stored(node.first + i);
    if (node.kind == Node::Kind::kDot) {
      const Element& other = tape_.stored(node.extra + i);
      if (TermSum* sum = SumFor(operand)) sum->AddProduct(g, Saved(other, range_));
      if (TermSum* sum = SumFor(other)) sum->AddProduct(g, Saved(operand, range_));
    } else if (SumFor(operand) != nullptr) {
      Send(operand, node.kind == Node::Kind::kWeighted ? g * tape_.stored(node.extra + i) : g);
    }
  }
}

absl::Status ReverseSweep::PullJoint(const Tape::Joint& joint) {
  bool reached = false;
  Elements cotangents;
  for (const Element& output : joint.outputs) {
    const uint32_t position = output.node->index - range_.first;
    reached = reached || live_[position] || sums_[position].has_value();
    cotangents.push_back(Gradient(output));
  }
  if (!reached) return absl::OkStatus();
  RETURN_IF_ERROR(tape_.budget().Spend(std::ssize(joint.inputs) + std::ssize(joint.outputs)));
  cotangents = WithoutHugeDirections(joint.rule, std::move(cotangents));
  ASSIGN_OR_RETURN(
      const Elements gradients,
      joint.rule.pull(Saved(joint.inputs, range_), Saved(joint.outputs, range_), cotangents));
  for (size_t i = 0; i < gradients.size(); ++i) Send(joint.inputs[i], gradients[i]);
  return absl::OkStatus();
}

absl::Status ReverseSweep::Run() {
  for (uint32_t index = range_.end; index-- > range_.first;) {
    const Node& node = tape_.node(index);
    const std::optional<TermSum>& sum = sums_[index - range_.first];
    if (const Tape::Joint* joint = JointOf(node, range_.level)) {
      if (index == joint->first_node) RETURN_IF_ERROR(PullJoint(*joint));
    } else if (node.count > 0 && (sum || live_[index - range_.first])) {
      RETURN_IF_ERROR(tape_.budget().Spend(node.count));
      Pull(node, sum ? sum->Total(node.dtype) : Exact(0, node.dtype));
    }
  }
  return absl::OkStatus();
}

ForwardSweep::ForwardSweep(Tape& tape, SweepRange range)
    : tape_(tape), range_(range), scratch_(tape.budget(), BytesOfSlots<Element>(range)) {
  tape.budget().GrowTape(0);
  tangents_.resize(range.end - range.first);
}

void ForwardSweep::Seed(const Element& leaf, const Element& tangent) {
  tangents_[leaf.node->index - range_.first] = tangent;
}

const Element* ForwardSweep::Find(const Element& operand) const {
  if (operand.node == nullptr || operand.node->index < range_.first) return nullptr;
  const std::optional<Element>& tangent = tangents_[operand.node->index - range_.first];
  return tangent ? &*tangent : nullptr;
}

Element ForwardSweep::Tangent(const Element& output) const {
  const Element* tangent = Find(output);
  if (tangent != nullptr) return *tangent;
  // A NaN that no input reaches, such as the mean of nothing, may have a tangent of 0 / 0.
  return output.is_nan() ? Unbounded(output.dtype) : Constant(0, output.dtype);
}

bool ForwardSweep::AnyHasTangent(uint32_t first, uint32_t count) const {
  for (uint32_t i = 0; i < count; ++i) {
    if (Find(tape_.stored(first + i)) != nullptr) return true;
  }
  return false;
}

Element ForwardSweep::Push(const Node& node) const {
  const bool is_formula = node.kind == Node::Kind::kFormula;
  Site site = is_formula ? SiteOf(node, range_) : Site();
  const bool is_dot = node.kind == Node::Kind::kDot;
  TermSum sum(is_dot || node.kind == Node::Kind::kWideSum ? OpMath(node.dtype) : node.dtype);
  TermSum other_sum(OpMath(node.dtype));
  for (uint32_t i = 0; i < node.count; ++i) {
    const Element& operand = tape_.stored(node.first + i);
    const Element tangent = Tangent(operand);
    if (is_formula) {
      site.operand = static_cast<int>(i);
      const Element term = node.partial(Cast(tangent, node.dtype), site);
      // PyTorch's forward formulas order their factors differently from the backward ones.
      sum.Add(term.exact() ? term : Loosened(term, 1));
    } else if (is_dot) {
      const Element& other = tape_.stored(node.extra + i);
      sum.AddProduct(tangent, Saved(other, range_));
      other_sum.AddProduct(Tangent(other), Saved(operand, range_));
    } else if (node.kind == Node::Kind::kWeighted) {
      sum.Add(Cast(tangent, node.dtype) * tape_.stored(node.extra + i));
    } else {
      sum.Add(Cast(tangent, node.dtype));
    }
  }
  return is_dot ? sum.Total(node.dtype) + other_sum.Total(node.dtype) : sum.Total(node.dtype);
}

absl::Status ForwardSweep::PushJoint(const Tape::Joint& joint) {
  const auto has_tangent = [&](const Element& input) { return Find(input) != nullptr; };
  if (std::none_of(joint.inputs.begin(), joint.inputs.end(), has_tangent) &&
      joint.rule.level == JointRule::kEveryLevel) {
    return absl::OkStatus();
  }
  Elements tangents;
  for (const Element& input : joint.inputs) tangents.push_back(Tangent(input));
  tangents = WithoutHugeDirections(joint.rule, std::move(tangents));
  const Elements inputs = Saved(joint.inputs, range_);
  const Elements outputs = Saved(joint.outputs, range_);
  ASSIGN_OR_RETURN(const Elements results,
                   joint.rule.push
                       ? joint.rule.push(inputs, outputs, tangents)
                       : PushByPulling(tape_.budget(), joint.rule, inputs, outputs, tangents));
  for (size_t i = 0; i < results.size(); ++i) {
    Seed(joint.outputs[i], UnboundedUnlessFinite(Cast(results[i], outputs[i].dtype)));
  }
  return absl::OkStatus();
}

absl::Status ForwardSweep::Run() {
  for (uint32_t index = range_.first; index < range_.end; ++index) {
    const Node& node = tape_.node(index);
    std::optional<Element>& tangent = tangents_[index - range_.first];
    if (tangent) continue;
    if (const Tape::Joint* joint = JointOf(node, range_.level)) {
      if (index == joint->first_node) RETURN_IF_ERROR(PushJoint(*joint));
    } else if (node.kind == Node::Kind::kPadding) {
      tangent = node.extra != 0 ? Unbounded(node.dtype) : Exact(0, node.dtype);
    } else if (AnyHasTangent(node.first, node.count) ||
               (node.kind == Node::Kind::kDot && AnyHasTangent(node.extra, node.count))) {
      RETURN_IF_ERROR(tape_.budget().Spend(node.count));
      tangent = Push(node);
      if (node.kind == Node::Kind::kBarrier && tangent->node != nullptr) {
        tangent = tape_.RecordCopy(*tangent, Node::Kind::kBarrier, node.extra);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::reference
