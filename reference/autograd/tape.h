#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <span>

#include "absl/status/statusor.h"
#include "reference/budget.h"
#include "reference/numeric/element.h"

// The record of how each element was computed. Because it is kept element by element, whatever only
// moves elements (views, indexing, writes, vmap's loop) needs no derivative of its own.
namespace lockstep::reference {

using ElementSpan = std::span<const Element>;

// One use of a scalar function: y = f(a, b, c).
struct Site {
  Element a, b, c;
  Element y;
  int operand = 0;  // Which derivative is asked for.
};

// g times a partial derivative. Both sweeps use it. It is written in Element arithmetic, which
// gives its error bound and its own derivative.
using Partial = Element (*)(const Element& g, const Site& at);

// The derivative of a function of many elements, for when a target's formula is not the chain rule
// on the steps of the function.
struct JointRule {
  static constexpr int kEveryLevel = -1;
  using Map = std::function<absl::StatusOr<Elements>(
      const Elements& inputs, const Elements& outputs, const Elements& directions)>;

  Map pull;  // A cotangent for each output → a gradient for each input.
  Map push;  // A tangent for each input → one for each output. If empty, built from `pull`.
  int level = kEveryLevel;  // Other levels see the nodes that the outputs had before.
};

class Tape;

struct Node {
  enum class Kind : uint8_t {
    kSum,       // Of the operands: with one a copy or a cast, with none a leaf.
    kWideSum,   // A sum whose tangent is accumulated in OpMath.
    kShared,    // A copy whose gradient is accumulated in OpMath.
    kBarrier,   // A copy that stops the reverse sweeps of the levels below `extra`.
    kPadding,   // A constant with a zero tangent, inside a tensor that has tangents.
    kWeighted,  // Constant partial derivatives, stored from `extra` on.
    kFormula,   // `partial`; after the operands come `extra` parameters, then the result.
    kDot,       // The other factors are stored from `extra` on.
    kJoint,     // An output of joint number `extra`; the operand is the output as it was before.
  };

  Tape* tape;
  Partial partial;
  uint32_t index;
  uint32_t first;  // Of the operands, in the tape's store.
  uint32_t count;
  uint32_t extra;
  Kind kind;
  DType dtype;
};

class Tape {
 public:
  struct Joint {
    JointRule rule;
    Elements inputs;
    Elements outputs;
    uint32_t first_node;
  };

  explicit Tape(Budget& budget) : budget_(budget) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  Budget& budget() const { return budget_; }
  uint32_t size() const { return nodes_.size(); }
  size_t stored_count() const { return store_.size(); }
  const Node& node(uint32_t index) const { return nodes_[index]; }
  const Element& stored(uint32_t position) const { return store_[position]; }
  const Joint& joint(uint32_t number) const { return joints_[number]; }

  // The position of the first.
  uint32_t Store(ElementSpan elements);
  // `result`, with a new node.
  Element Record(Element result, Node::Kind kind, uint32_t first, uint32_t count,
                 uint32_t extra = 0, Partial partial = nullptr);
  Element RecordCopy(const Element& x, Node::Kind kind, uint32_t extra = 0);
  Elements RecordJoint(Elements inputs, Elements outputs, JointRule rule);

 private:
  Budget& budget_;
  std::deque<Node> nodes_;
  std::deque<Element> store_;
  std::deque<Joint> joints_;
};

// Null if all are constants.
Tape* TapeOf(ElementSpan elements);

// Each of these gives `result` a derivative, unless all operands are constants.
Element WithUnitDerivative(const Element& result, ElementSpan operands);
Element WithWeights(const Element& result, ElementSpan operands, ElementSpan weights);
Element WithFormula(const Element& result, Partial partial, std::initializer_list<Element> operands,
                    std::initializer_list<Element> parameters = {});
Elements WithJointRule(Elements results, const Elements& operands, JointRule rule);

}  // namespace lockstep::reference
