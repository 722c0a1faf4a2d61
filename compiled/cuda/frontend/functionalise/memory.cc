#include "compiled/cuda/frontend/functionalise/memory.h"

#include <algorithm>
#include <utility>

#include "compiled/cuda/frontend/batch/batching.h"
#include "compiled/cuda/frontend/differentiate/differentiate.h"
#include "compiled/cuda/frontend/functionalise/strides.h"
#include "compiled/cuda/frontend/planted/plant.h"

namespace lockstep::cuda {
namespace {

using Kind = Window::Kind;

Expr Barrier(Expr x) { return x.With(x.trace().Barrier(x.id())); }
Expr Bitcast(Expr x, DType dtype) { return x.With(x.trace().Bitcast(x.id(), dtype)); }

// `value`, but the passes below `hidden_below` see `instead`, or a constant.
Expr Hide(Expr value, int hidden_below, std::vector<ValueId> instead = {}) {
  if (hidden_below == 0 || !IsFloating(value.dtype())) return value;
  return value.With(value.trace().Annotate(
      value.id(), {.inputs = std::move(instead), .hidden_below = hidden_below}));
}

}  // namespace

View WholeOf(std::shared_ptr<Backing> backing) {
  Layout layout = backing->layout;
  Access access{Layout::RowMajor(layout.sizes)};
  return {std::move(backing), std::move(layout), std::move(access)};
}

View InEachEntry(const View& view, const View& batch) {
  View result = view;
  result.backing = batch.backing;
  result.layout = WithDim(view.layout, 0, batch.sizes()[0], batch.layout.strides[0]);
  result.access =
      batch.access.Then(view.access.Repeated(batch.sizes()[0], view.backing->layout.elements()));
  result.hidden_below = std::max(view.hidden_below, batch.hidden_below);
  return result;
}

View Memory::Fresh(Expr value) { return Fresh(value, ContiguousLayout(value.shape())); }

View Memory::Fresh(Expr value, Layout layout) {
  if (layout.sizes != value.shape()) layout = ContiguousLayout(value.shape());
  return WholeOf(std::make_shared<Backing>(Backing{value, std::move(layout), storage_count_++}));
}

View Memory::Open(Kind kind, const View& outer) {
  View view = Over({kind, outer}, outer.layout, outer.dtype());
  if (kind == Kind::kLeaf) view.backing->contents = NewLeaf(view.backing->contents);
  view.is_complex = outer.is_complex;
  view.rows = outer.rows;
  return view;
}

View Memory::OpenEntry(const View& batch, std::shared_ptr<Batching> batching) {
  View view =
      Over({Kind::kEntry, batch, std::move(batching)}, WithoutDim(batch.layout, 0), batch.dtype());
  view.is_complex = batch.is_complex;
  return view;
}

View Memory::OpenBytes(const View& outer, DType dtype) {
  const int from = ByteWidth(outer.dtype());
  const int to = ByteWidth(dtype);
  Layout layout = outer.layout;
  if (from != to && layout.rank() > 0) {
    for (int64_t& stride : layout.strides) stride = stride * from / to;
    layout.strides.back() = 1;
    layout.sizes.back() = layout.sizes.back() * from / to;
    layout.offset = layout.offset * from / to;
  }
  View view = Over({Kind::kBytes, outer}, std::move(layout), dtype);
  view.hidden_below = kEveryPass;
  return view;
}

View Memory::Over(Window window, Layout layout, DType dtype) {
  const Expr contents = ReadThrough(window, dtype);
  const Backing& outer = *window.outer.backing;
  window.outer_version = outer.contents.id();
  if (layout.sizes != contents.shape()) layout = ContiguousLayout(contents.shape());
  return WholeOf(std::make_shared<Backing>(
      Backing{contents, std::move(layout), outer.storage, std::move(window)}));
}

// `no_grad` acts where an op reads, so it takes no part here.
Expr Memory::ReadThrough(const Window& window, DType dtype) {
  const View& outer = window.outer;
  Refresh(*outer.backing);
  const Expr value = Hide(outer.access.Read(outer.backing->contents), outer.hidden_below);
  switch (window.kind) {
    case Kind::kOpaque:
      return Barrier(StopGradient(value));
    case Kind::kBytes:
      return Bitcast(value, dtype);
    case Kind::kEntry:
      return window.batching->Entry(value);
    default:
      return value;
  }
}

void Memory::Refresh(Backing& backing) {
  if (!backing.window) return;
  Window& window = *backing.window;
  Refresh(*window.outer.backing);
  if (window.outer_version == window.outer.backing->contents.id()) return;
  const Expr value = ReadThrough(window, backing.contents.dtype());
  backing.contents =
      window.kind == Kind::kLeaf ? Hide(value, kEveryPass, {backing.contents.id()}) : value;
  window.outer_version = window.outer.backing->contents.id();
}

Expr Memory::Read(const View& view) {
  Refresh(*view.backing);
  const Expr value = view.access.Read(view.backing->contents);
  if (!IsFloating(value.dtype())) return value;
  // Each read is a node of its own, so an op sums its gradient before that of other uses joins it.
  const int hidden_below = std::max(view.hidden_below, mode_.hidden_below);
  return value.With(trace_.Annotate(value.id(), {.hidden_below = hidden_below}));
}

BatchLevels Memory::Levels(const View& view) {
  Refresh(*view.backing);
  return trace_.levels(view.backing->contents.id());
}

void Memory::Write(const View& view, Expr value) {
  value = value.To(view.dtype()).BroadcastTo(view.sizes());
  if (mode_.taken && view.backing->storage < mode_.older_storages) {
    value = Where(*mode_.taken, value, Read(view));
  }
  if (trace_.ok()) Store(PlantInWrite(view), value, mode_.hidden_below);
}

void Memory::Store(const View& view, Expr value, int hidden_below) {
  Backing& backing = *view.backing;
  Refresh(backing);
  hidden_below = std::max(hidden_below, view.hidden_below);
  const Expr contents =
      Hide(view.access.Write(backing.contents, value), hidden_below, {backing.contents.id()});
  if (backing.window) {
    StoreThrough(view, value, contents, hidden_below);
    // If other elements of the window changed too, the next read must fetch them.
    if (OverlapsItself(backing.layout)) return;
    backing.window->outer_version = backing.window->outer.backing->contents.id();
  }
  backing.contents = contents;
}

void Memory::StoreThrough(const View& view, Expr value, Expr contents, int hidden_below) {
  const Window& window = *view.backing->window;
  if (window.kind == Kind::kBytes) {
    Store(window.outer, Bitcast(contents, window.outer.dtype()), kEveryPass);
  } else if (window.kind == Kind::kEntry) {
    Store(InEachEntry(view, window.outer), window.batching->Whole(value), hidden_below);
  } else {
    View target = window.outer;
    target.layout = view.layout;
    target.access = target.access.Then(view.access);
    Store(target, window.kind == Kind::kOpaque ? Barrier(value) : value, hidden_below);
  }
}

}  // namespace lockstep::cuda
