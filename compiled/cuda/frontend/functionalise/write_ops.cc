#include "compiled/cuda/frontend/functionalise/strides.h"
#include "compiled/cuda/frontend/functionalise/subscript.h"
#include "compiled/cuda/frontend/functionalise/views.h"
#include "compiled/cuda/frontend/specialise/dispatch.h"

namespace lockstep::cuda {
namespace {

using A = const OpArgs&;

Values Assign(Memory& memory, const View& target, const Value& source) {
  Expr value = Converted(memory, source, target.dtype());
  while (value.rank() > target.rank() && value.size(0) == 1) value = value.Squeeze(0);
  memory.Write(target, value);
  return {};
}

Values SetItem(A a) {
  Memory& memory = a.memory();
  const auto [target, tensors] = ApplySubscript(memory, InputView(a), a["indices"]);
  if (tensors.empty()) return Assign(memory, target, a["value"]);
  const Expr values = a.As("value", target.dtype());
  memory.Write(target, IndexPut(memory.Read(target), tensors, values, /*accumulate=*/false));
  return {};
}

// A copy of the input with `src` written to the view that `op` takes of it. As in PyTorch, the
// copy keeps the strides and the offset of the input.
Values ScatterThrough(A a, const char* op) {
  Memory& memory = a.memory();
  const Layout layout = InputView(a).layout;
  const View copy =
      memory.Fresh(a.Input(), OverlapsItself(layout) ? PreservedLayout(layout) : layout);
  Values arguments = a.values();
  arguments.erase(arguments.begin());
  arguments.front() = Value(copy);
  for (const Value& part : ApplyOp(memory, op, std::move(arguments))) {
    Assign(memory, ViewOf(memory, part), a["src"]);
  }
  return One(copy);
}

}  // namespace

Handlers WriteHandlers() {
  return {
      {"copy_", [](A a) { return Assign(a.memory(), InputView(a), a["src"]); }},
      {"fill_", [](A a) { return Assign(a.memory(), InputView(a), a["value"]); }},
      {"zero_", [](A a) { return Assign(a.memory(), InputView(a), Value(Arg::Int(0))); }},
      {"setitem", SetItem},
      {"select_scatter", [](A a) { return ScatterThrough(a, "select"); }},
      {"slice_scatter", [](A a) { return ScatterThrough(a, "slice"); }},
      {"diagonal_scatter", [](A a) { return ScatterThrough(a, "diagonal"); }},
      {"as_strided_scatter", [](A a) { return ScatterThrough(a, "as_strided"); }},
  };
}

}  // namespace lockstep::cuda
