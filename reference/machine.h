#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "reference/autograd/graph.h"
#include "reference/autograd/tape.h"
#include "reference/budget.h"
#include "reference/tensor/array.h"
#include "reference/tensor/tensor.h"

namespace lockstep::reference {

constexpr LevelSet LevelBit(int level) { return LevelSet{1} << level; }

// The transforms and regions around the running op.
struct Mode {
  enum class LevelKind : uint8_t { kReverse, kForward, kBatch };
  struct Level {
    LevelKind kind;
    int first_memory;  // Older memory is from outside it.
  };

  int depth() const { return static_cast<int>(levels.size()); }
  LevelSet Active() const { return LevelBit(depth()) - 1; }
  LevelSet LevelsOf(LevelKind kind) const;
  // The reverse levels that `no_grad` has switched off.
  LevelSet Disabled() const;
  bool GradEnabled() const { return LevelsOf(LevelKind::kReverse) != Disabled(); }

  std::vector<Level> levels = {{LevelKind::kReverse, 0}};
  int no_grad_depth = 0;  // How many levels there were at the innermost `no_grad`.
  int write_fence = std::numeric_limits<int>::min();  // Older memory may not be written.
};

// What a new value inherits from the values it is computed from.
struct Origin {
  LevelSet tracked = 0;
  LevelSet batched = 0;
  int step = kNoStep;
};

// The state of one call, and the rules for reading and writing tensors.
class Machine {
 public:
  explicit Machine(Budget& program_budget) : budget(program_budget), tape(program_budget) {}

  Budget& budget;
  Tape tape;
  std::vector<Step> steps;
  Mode mode;
  bool protect_saved = false;  // Refuse at once a write to something that backward has saved.

  // The levels that would record an op on it now.
  LevelSet Tracked(const Tensor& tensor) const;
  absl::Status CheckReadable(const Tensor& tensor) const;
  Array Read(const Tensor& tensor);

  // A fresh tensor; `layout` must be dense.
  Tensor Allocate(Array array, const Origin& origin, const Layout& layout, LayoutTrust trust);
  Tensor Allocate(Array array, const Origin& origin = {});
  // A copy for a result that in PyTorch may be a view of `source`.
  Tensor MayAlias(Array array, const Origin& origin, const Tensor& source);
  // The same memory as a leaf of `level`.
  Tensor MakeLeaf(const Tensor& tensor, int level);

  absl::Status CheckWritable(const Tensor& destination, const Origin& source) const;
  // `source` must cover the destination's own history.
  absl::Status Write(const Tensor& destination, const Elements& elements, const Origin& source);
  // Forbids later writes to its memory.
  void Freeze(const Tensor& tensor, const char* reason);

  // Adds a step that covers the nodes from `first_node` on, unless no input is tracked.
  Origin AddStep(const char* op_name, const std::vector<const Tensor*>& inputs,
                 uint32_t first_node);
  void Save(int step, const Tensor& tensor);

  // An int64 that may be any of the candidates.
  Element TiedIndex(const std::vector<int64_t>& candidates);
  const std::vector<int64_t>& TieCandidates(const Element& index) const;

  absl::Status Charge(int64_t work) { return budget.Spend(work); }

  int next_id() const { return next_id_; }
  int NewId() { return next_id_++; }

  // Changes to tensors are logged from the first mark on, so that they can be undone.
  int Mark();
  void RollBack(int mark, bool refund_work = true);

 private:
  void OnRollBack(std::function<void()> undo);

  int next_id_ = 1;
  std::vector<std::vector<int64_t>> ties_;
  std::vector<std::function<void()>> undo_log_;
};

// Restores the machine's mode when it goes out of scope.
class ModeScope {
 public:
  explicit ModeScope(Machine& machine) : machine_(machine), outer_(machine.mode) {}
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope() { machine_.mode = std::move(outer_); }

  // Returns its number.
  int PushLevel(Mode::LevelKind kind);
  // Forbids writes to everything that exists now.
  void Fence() { machine_.mode.write_fence = machine_.next_id(); }

 private:
  Machine& machine_;
  Mode outer_;
};

std::vector<const Tensor*> Pointers(const Tensors& tensors);

// Fails unless each output of a region has a memory of its own, made inside the region.
absl::Status CheckFresh(const Tensors& outputs, int first_memory);

}  // namespace lockstep::reference
