#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "compiled/cuda/backend/fault.h"
#include "compiled/cuda/backend/graph/builder.h"

namespace lockstep::cuda {

using prim::Combiner;
using prim::Dims;
using prim::Fn;
using prim::Layout;
using prim::Shape;
using prim::ValueId;

class Expr;
struct CustomCall;
struct PartialArgs;

// Multiplies a tangent or cotangent by one partial derivative of a pointwise function.
using Partial = Expr (*)(const PartialArgs& args);

// A bit for each enclosing vmap whose batch a value varies over.
using BatchLevels = uint64_t;

// Reverse passes are numbered in the order they begin, from 0 for the backward pass of the call.
// `no_grad` hides ops from those begun before it, but not from forward mode; `detach` from all.
inline constexpr int kForwardPass = std::numeric_limits<int>::max() - 1;
inline constexpr int kEveryPass = std::numeric_limits<int>::max();

// What differentiation and batching must know about a node beyond its primitive. It sits on an
// identity node, so the backend never needs it.
struct Note {
  enum class Kind : uint8_t {
    kReroute,  // Passes numbered below `hidden_below` differentiate `inputs` (none or one) instead.
    kPointwise,  // A function of `inputs`, all of its shape, with the derivative `partial`.
    kCustom,     // An output of `call`, whose arguments are `inputs`.
  };

  Kind kind = Kind::kReroute;
  std::vector<ValueId> inputs;
  int hidden_below = 0;
  Partial partial = nullptr;
  std::shared_ptr<const CustomCall> call;
  BatchLevels levels = 0;  // Counts as batched at these levels, whatever it depends on.
};

// The graph of one call, as it grows. Inside a vmap it holds the values of a single entry.
class Trace : public prim::Builder {
 public:
  using HostReader = std::function<absl::StatusOr<prim::HostTensor>(ValueId)>;

  Trace(PlantedFault fault, HostReader reader)
      : fault_(std::move(fault)), reader_(std::move(reader)) {}

  bool Planted(const Fault& fault) const { return fault_.Is(fault); }

  // As in Builder, the first error sticks and later calls stay safe.
  void Reject(const absl::Status& error) { rejection_.Update(outcome().ok() ? error : outcome()); }
  const absl::Status& outcome() const { return rejection_.ok() ? status() : rejection_; }
  bool ok() const { return outcome().ok(); }
  void AddContext(const std::string& where) { rejection_ = WithContext(outcome(), where); }

  // Ends a segment: runs what `value` needs, and specialises the rest of the trace on the result.
  prim::HostTensor ReadBack(ValueId value);

  // A new node with the elements of `value`.
  ValueId Annotate(ValueId value, Note note);
  const Note* note(ValueId id) const;

  // One entry of a batch, which Batching replaces before anything runs.
  ValueId Placeholder(prim::TensorType type, BatchLevels levels);
  BatchLevels levels(ValueId id);

 private:
  void GrowTables();

  PlantedFault fault_;
  HostReader reader_;
  absl::Status rejection_;
  std::vector<std::unique_ptr<const Note>> notes_;
  std::vector<BatchLevels> levels_;
};

}  // namespace lockstep::cuda
