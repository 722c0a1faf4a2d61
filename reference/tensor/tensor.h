#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "reference/numeric/element.h"
#include "reference/tensor/layout.h"

namespace lockstep::reference {

// A bit for each enclosing transform. Bit 0 is the program's own backward pass.
using LevelSet = uint32_t;

inline constexpr int kNoStep = -1;

// A storage as PyTorch sees it. Where PyTorch may or may not have copied (`reshape` of an unknown
// layout, the results of a region), several buffers share one Memory, and a write to one of them
// leaves the others unreadable.
struct Memory {
  int id = 0;  // Rises with time; negative for an input.
  int64_t version = 0;
  int64_t saved_version = -1;  // The last version that an op saved for backward.
  int bound_inputs = 0;
  bool is_input = false;
  bool is_module_state = false;
  bool holds_leaf = false;
  bool has_written_history = false;
  bool may_alias_anything = false;
  const char* frozen_because = nullptr;
};

struct Buffer {
  std::shared_ptr<Memory> memory;
  DType dtype = DType::kFloat32;
  Elements elements;    // Without nodes.
  int64_t version = 0;  // Behind the memory's if another buffer has been written.
  int input_storage = -1;
};

// The autograd side of a tensor, shared with its views.
struct History {
  std::vector<Node*> nodes;  // Parallel to the buffer, or empty.
  // For a leaf that overlaps itself, whose elements each get a gradient: `nodes` is parallel to the
  // tensor's elements instead, and each view has a History of its own.
  bool by_element = false;
  LevelSet tracked = 0;  // The levels that differentiate it.
  int step = kNoStep;
};

constexpr int64_t BytesOfHistory(int64_t count) { return count * int64_t{sizeof(void*)}; }

enum class LayoutTrust : uint8_t {
  kUnknown,  // The strides are a stand-in.
  kEager,    // PyTorch eager has these strides, those of size-1 dimensions aside.
  kFixed,    // An input or an explicit copy fixes them for every target.
};

struct Tensor {
  std::shared_ptr<Buffer> buffer;
  std::shared_ptr<History> history;
  Layout layout;
  DType dtype = DType::kFloat32;  // Differs from the buffer's in a dtype view.
  LayoutTrust trust = LayoutTrust::kUnknown;
  LevelSet batched = 0;
  bool detached = false;
  bool may_be_expanded = false;  // In PyTorch its unknown layout may overlap itself.
  // Set on a view whose history PyTorch cannot rebuild, such as a result of `split`: with
  // gradients, it is usable only while the memory has this version.
  std::optional<int64_t> valid_at_version;
  const char* read_only_because = nullptr;
  int object = 0;  // Stands for the identity of the Python object.

  const Shape& sizes() const { return layout.sizes; }
  int rank() const { return layout.rank(); }
  bool may_overlap_itself() const { return may_be_expanded || layout.OverlapsItself(); }
  Memory& memory() const { return *buffer->memory; }
  LevelSet tracked() const { return detached ? 0 : history->tracked; }
  // In elements of this tensor's dtype.
  int64_t storage_size() const {
    return static_cast<int64_t>(buffer->elements.size()) * ByteWidth(buffer->dtype) /
           ByteWidth(dtype);
  }
};

using Tensors = std::vector<Tensor>;

using ViewFunction = std::function<absl::StatusOr<Layout>(const Layout&)>;

// `view` must pick the same elements whatever the strides are.
absl::StatusOr<Tensor> ViewOf(const Tensor& base, const ViewFunction& view);

// The float32 view of a complex tensor, with a last dimension of 2.
Tensor ViewAsReal(const Tensor& complex);

// The values, without nodes.
Elements Load(const Tensor& tensor);
void Store(const Tensor& tensor, const Elements& elements);

}  // namespace lockstep::reference
