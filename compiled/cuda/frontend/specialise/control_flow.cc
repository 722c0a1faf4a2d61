#include <utility>

#include "compiled/cuda/frontend/functionalise/views.h"
#include "compiled/cuda/frontend/planted/plant.h"
#include "compiled/cuda/frontend/specialise/tracer.h"
#include "program/limits.h"

namespace lockstep::cuda {
namespace {

Expr Predicate(Memory& memory, const Value& value) {
  return Converted(memory, value, DType::kBool).Reshape({});
}

bool IsBatched(Expr x) { return x.trace().levels(x.id()) != 0; }

// Runs a region for every entry of the batch, but keeps its writes only where `taken` holds.
Values RunWhere(const RegionOp& r, Expr taken, int region, const Values& params) {
  Memory& memory = r.tracer.memory();
  const ModeScope scope(memory);
  Memory::Mode& mode = memory.mode();
  mode.taken = mode.taken ? *mode.taken & taken : taken;
  mode.older_storages = memory.storage_count();
  return r.Run(region, params);
}

Values Choose(Memory& memory, Expr condition, const Values& if_true, const Values& if_false) {
  Values chosen;
  for (size_t i = 0; i < std::min(if_true.size(), if_false.size()); ++i) {
    const Expr first = memory.Read(ViewOf(memory, if_true[i]));
    const Expr second = memory.Read(ViewOf(memory, if_false[i]));
    chosen.emplace_back(memory.Fresh(Where(condition, first, second)));
  }
  return chosen;
}

// A loop gives copies, even of carries that it never changed.
Values Copies(Memory& memory, const Values& carries) {
  Values copies;
  for (const Value& carry : carries) {
    const View view = ViewOf(memory, carry);
    copies.emplace_back(Cloned(memory, view, view.dtype()));
  }
  return copies;
}

// With nothing to scan, a step on zeros gives the types of the ys.
Value SliceOrZeros(Memory& memory, const View& xs, int64_t index) {
  if (xs.sizes()[0] > 0) return Value(Selected(xs, 0, index));
  const Shape sizes(xs.sizes().begin() + 1, xs.sizes().end());
  return Value(memory.Fresh(Full(memory.trace(), xs.dtype(), sizes, 0)));
}

}  // namespace

Values TraceCond(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  const Value& pred = r.args["pred"];
  const Values& operands = r.args["operands"].items;
  if (pred.is_number()) return r.Run(pred.real() != 0 ? 0 : 1, operands);
  const Expr condition = Predicate(memory, pred);
  if (!IsBatched(condition)) return r.Run(r.tracer.HoldsAnywhere(condition) ? 0 : 1, operands);
  const Values if_true = RunWhere(r, condition, 0, operands);
  const Values if_false = RunWhere(r, !condition, 1, operands);
  return Choose(memory, condition, if_true, if_false);
}

Values TraceWhileLoop(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  Values carries = r.args["carries"].items;
  for (int64_t trips = 0; trips <= kMaxLoopTrips; ++trips) {
    const Values verdict = r.Run(0, carries);
    const Expr condition = Predicate(memory, verdict.empty() ? Value() : verdict[0]);
    if (!PlantInLoopTest(memory.trace(), r.tracer.HoldsAnywhere(condition), trips)) {
      return trips == 0 ? Copies(memory, carries) : carries;
    }
    carries = IsBatched(condition)
                  ? Choose(memory, condition, RunWhere(r, condition, 1, carries), carries)
                  : r.Run(1, carries);
  }
  memory.trace().Reject(Invalid("a loop runs more than ", kMaxLoopTrips, " times"));
  return carries;
}

Values TraceScan(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  std::vector<View> sequences;
  for (const Value& item : r.args["xs"].items) {
    const View xs = ViewOf(memory, item);
    sequences.push_back(MovedDim(xs, r.args.Dim("dim", xs.rank()), 0));
  }
  Values carries = r.args["init"].items;
  const size_t output_count = r.op.regions[0].outputs.size();
  if (sequences.empty() || output_count < carries.size()) {
    memory.trace().Reject(Invalid("a scan needs xs, and an output for each carry"));
  }
  if (!memory.trace().ok()) return {};

  const int64_t length = sequences[0].sizes()[0];
  const bool reverse = r.args.Bool("reverse");
  std::vector<std::vector<Expr>> ys(output_count - carries.size());
  for (int64_t step = 0; step < std::max<int64_t>(length, 1) && memory.trace().ok(); ++step) {
    Values params = carries;
    for (const View& xs : sequences) {
      params.push_back(SliceOrZeros(memory, xs, reverse ? length - 1 - step : step));
    }
    Values outputs = r.Run(0, params);
    for (size_t i = 0; i < ys.size(); ++i) {
      const Expr y = memory.Read(ViewOf(memory, outputs[carries.size() + i]));
      ys[i].insert(reverse ? ys[i].begin() : ys[i].end(), y);
    }
    outputs.resize(carries.size());
    carries = length == 0 ? Copies(memory, carries) : std::move(outputs);
  }
  for (const std::vector<Expr>& steps : ys) {
    carries.emplace_back(memory.Fresh(Stack(steps, 0).Slice(0, 0, length)));
  }
  return carries;
}

}  // namespace lockstep::cuda
