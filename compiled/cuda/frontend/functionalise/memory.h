#pragma once

#include <optional>
#include <vector>

#include "compiled/cuda/frontend/functionalise/view.h"

namespace lockstep::cuda {

// Turns reads and writes of views into pure primitives.
class Memory {
 public:
  // What the enclosing regions do to reads and writes.
  struct Mode {
    int hidden_below = 0;  // Above 0 under `no_grad`; see kForwardPass.
    // In a branch that only some entries of a batch take: which, and the storages it may not
    // change for the others.
    std::optional<Expr> taken;
    int older_storages = 0;
  };

  explicit Memory(Trace& trace) : trace_(trace) {}

  Trace& trace() const { return trace_; }
  Mode& mode() { return mode_; }
  int storage_count() const { return storage_count_; }

  // A tensor with a storage of its own. Storages are numbered in the order they are made.
  View Fresh(Expr value);
  View Fresh(Expr value, Layout layout);
  View Open(Window::Kind kind, const View& outer);
  View OpenEntry(const View& batch, std::shared_ptr<Batching> batching);
  View OpenBytes(const View& outer, DType dtype);

  Expr Read(const View& view);
  // `value` is converted and broadcast.
  void Write(const View& view, Expr value);
  BatchLevels Levels(const View& view);

 private:
  View Over(Window window, Layout layout, DType dtype);
  Expr ReadThrough(const Window& window, DType dtype);
  void Refresh(Backing& backing);
  void Store(const View& view, Expr value, int hidden_below);
  void StoreThrough(const View& view, Expr value, Expr contents, int hidden_below);

  Trace& trace_;
  Mode mode_;
  int storage_count_ = 0;
};

// All of a backing.
View WholeOf(std::shared_ptr<Backing> backing);

// `view` in each entry of `batch`, which holds the contents of its backing once for each entry.
View InEachEntry(const View& view, const View& batch);

// Puts the mode of a Memory back at the end of a scope.
class ModeScope {
 public:
  explicit ModeScope(Memory& memory) : memory_(memory), saved_(memory.mode()) {}
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope() { memory_.mode() = saved_; }

 private:
  Memory& memory_;
  Memory::Mode saved_;
};

}  // namespace lockstep::cuda
