#pragma once

#include <memory>
#include <optional>

#include "compiled/cuda/frontend/functionalise/access.h"

namespace lockstep::cuda {

class Batching;
struct Backing;
struct Rows;

// A tensor of the program: some elements of a backing.
struct View {
  std::shared_ptr<Backing> backing;
  Layout layout;            // Where eager PyTorch would have the elements, in their storage.
  Access access;            // Where they are in the backing's contents.
  int hidden_below = 0;     // Set by `detach` and by views made under `no_grad`; see kForwardPass.
  bool is_complex = false;  // The last dimension holds the real and the imaginary part.
  std::shared_ptr<const Rows> rows;  // Set if these are the values of a jagged tensor.

  const Shape& sizes() const { return layout.sizes; }
  int rank() const { return layout.rank(); }
  DType dtype() const;

  // Applies a change of layout, such as a slice, to both descriptions.
  template <typename Change>
  View Changed(Change change) const {
    View view = *this;
    view.layout = change(layout);
    view.access.layout = change(access.layout);
    return view;
  }
};

// Makes a backing show the elements of another tensor: reads follow the writes to that tensor,
// and writes go through to it.
struct Window {
  enum class Kind : uint8_t {
    kPlain,
    kLeaf,    // Has an identity of its own for differentiation.
    kOpaque,  // An argument of a custom op: nothing fuses or differentiates across it.
    kBytes,   // The same bytes as another dtype.
    kEntry,   // One entry of `outer`, along dimension 0.
  };

  Kind kind;
  View outer;
  std::shared_ptr<Batching> batching;  // For kEntry.
  ValueId outer_version = -1;          // The contents of the outer backing that this agrees with.
};

// What views share. A write gives it new contents, so the graph itself never mutates.
struct Backing {
  Expr contents;
  Layout layout;  // Of the contents, in eager PyTorch's storage.
  int storage;    // Equal for backings that PyTorch would have in one storage.
  std::optional<Window> window;
};

inline DType View::dtype() const { return backing->contents.dtype(); }

}  // namespace lockstep::cuda
