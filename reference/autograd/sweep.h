#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "reference/autograd/tape.h"
#include "reference/numeric/accumulator.h"

namespace lockstep::reference {

// The part of the tape that one level of differentiation covers.
struct SweepRange {
  int level = 0;
  uint32_t first = 0;
  uint32_t end = 0;
  bool record = false;  // An outer level will differentiate the sweep itself.
};

// A sum of derivative terms, which records itself when its terms have nodes.
class TermSum {
 public:
  explicit TermSum(DType precision) : accumulator_(precision) {}

  void Add(const Element& term);
  void AddProduct(const Element& a, const Element& b);
  Element Total(DType dtype) const;

 private:
  void Record(const Element& a, const Element& b);

  Accumulator accumulator_;
  Elements factors_;  // In pairs.
};

// Both sweeps are part of the tape, and so must run inside Budget::Guard.
class ReverseSweep {
 public:
  // A target computes derivatives for whole tensors, so a `live` node is swept even when its
  // cotangent is zero: zero times an infinite derivative spoils the gradient.
  ReverseSweep(Tape& tape, SweepRange range, std::vector<bool> live);

  void Seed(const Element& output, const Element& cotangent);
  absl::Status Run();
  Element Gradient(const Element& leaf) const;

 private:
  // Null if the element is a constant to this sweep.
  TermSum* SumFor(const Element& operand);
  void Send(const Element& operand, const Element& term);
  void Pull(const Node& node, const Element& g);
  absl::Status PullJoint(const Tape::Joint& joint);

  Tape& tape_;
  SweepRange range_;
  std::vector<bool> live_;
  Budget::Scratch scratch_;
  std::vector<std::optional<TermSum>> sums_;
};

class ForwardSweep {
 public:
  ForwardSweep(Tape& tape, SweepRange range);

  void Seed(const Element& leaf, const Element& tangent);
  absl::Status Run();
  Element Tangent(const Element& output) const;

 private:
  const Element* Find(const Element& operand) const;
  bool AnyHasTangent(uint32_t first, uint32_t count) const;
  Element Push(const Node& node) const;
  absl::Status PushJoint(const Tape::Joint& joint);

  Tape& tape_;
  SweepRange range_;
  Budget::Scratch scratch_;
  std::vector<std::optional<Element>> tangents_;
};

}  // namespace lockstep::reference
