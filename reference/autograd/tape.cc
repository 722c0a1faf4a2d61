#include "reference/autograd/tape.h"

#include <utility>

namespace lockstep::reference {

uint32_t Tape::Store(ElementSpan elements) {
  budget_.GrowTape(BytesOfElements(std::ssize(elements)));
  const uint32_t first = store_.size();
  for (const Element& element : elements) store_.push_back(element);
  return first;
}

Element Tape::Record(Element result, Node::Kind kind, uint32_t first, uint32_t count,
                     uint32_t extra, Partial partial) {
  budget_.GrowTape(sizeof(Node));
  nodes_.push_back({this, partial, size(), first, count, extra, kind, result.dtype});
  result.node = &nodes_.back();
  return result;
}

Element Tape::RecordCopy(const Element& x, Node::Kind kind, uint32_t extra) {
  if (x.node == nullptr) return Record(x, kind, 0, 0, extra);
  return Record(x, kind, Store({&x, 1}), 1, extra);
}

Elements Tape::RecordJoint(Elements inputs, Elements outputs, JointRule rule) {
  budget_.GrowTape(int64_t{sizeof(Joint)} +
                   BytesOfElements(std::ssize(inputs) + std::ssize(outputs)));
  const uint32_t first_node = size();
  for (Element& output : outputs) output = RecordCopy(output, Node::Kind::kJoint, joints_.size());
  joints_.push_back({std::move(rule), std::move(inputs), outputs, first_node});
  return outputs;
}

Tape* TapeOf(ElementSpan elements) {
  for (const Element& element : elements) {
    if (element.node != nullptr) return element.node->tape;
  }
  return nullptr;
}

Element WithUnitDerivative(const Element& result, ElementSpan operands) {
  Tape* tape = TapeOf(operands);
  if (tape == nullptr) return Detached(result);
  return tape->Record(result, Node::Kind::kSum, tape->Store(operands), operands.size());
}

Element WithWeights(const Element& result, ElementSpan operands, ElementSpan weights) {
  Tape* tape = TapeOf(operands);
  if (tape == nullptr) return Detached(result);
  const uint32_t first = tape->Store(operands);
  return tape->Record(result, Node::Kind::kWeighted, first, operands.size(), tape->Store(weights));
}

Element WithFormula(const Element& result, Partial partial, std::initializer_list<Element> operands,
                    std::initializer_list<Element> parameters) {
  Tape* tape = TapeOf(operands);
  if (tape == nullptr) return Detached(result);
  const Element recorded = tape->Record(result, Node::Kind::kFormula, tape->Store(operands),
                                        operands.size(), parameters.size(), partial);
  tape->Store(parameters);
  tape->Store({&recorded, 1});
  return recorded;
}

Elements WithJointRule(Elements results, const Elements& operands, JointRule rule) {
  results = Detached(std::move(results));
  Tape* tape = TapeOf(operands);
  if (tape == nullptr) return results;
  return tape->RecordJoint(operands, std::move(results), std::move(rule));
}

}  // namespace lockstep::reference
