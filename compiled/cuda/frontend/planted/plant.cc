#include "compiled/cuda/frontend/planted/plant.h"

#include <algorithm>

#include "compiled/cuda/frontend/batch/batching.h"
#include "compiled/cuda/frontend/functionalise/memory.h"
#include "compiled/cuda/frontend/jagged/rows.h"
#include "compiled/cuda/frontend/planted/faults.h"
#include "program/op_spec.h"

namespace lockstep::cuda {
namespace {

using prim::Op;

struct WrongOp {
  const Fault& fault;
  const char* op;
  const char* instead;
};

constexpr WrongOp kWrongOps[] = {
    {faults::kRemainderAsFmod, "remainder", "fmod"},
    {faults::kAccumulateIgnored, "scatter_add", "scatter"},
    {faults::kCloneElided, "clone", "alias"},
};

struct WrongArgument {
  const Fault& fault;
  const char* op;
  size_t position;
  int64_t instead;
};

constexpr WrongArgument kWrongArguments[] = {
    {faults::kAlphaIgnored, "add", 2, 1},
    {faults::kAlphaIgnored, "sub", 2, 1},
    {faults::kAccumulateIgnored, "index_put", 3, 0},
    {faults::kScanReverseIgnored, "scan", 3, 0},
    {faults::kOutDimIgnored, "vmap", 2, 0},
};

void WorkOnCopies(CustomOp& op) {
  for (std::string& param : op.body.params) {
    if (std::find(op.mutates.begin(), op.mutates.end(), param) == op.mutates.end()) continue;
    const std::string copy = std::exchange(param, param + " itself");
    op.body.ops.insert(op.body.ops.begin(), MakeOp("clone", {copy}, {Arg::Ref(param)}));
  }
}

Expr FirstCopy(const Primal& p, int, Expr g) {
  for (int d = 0; d < g.rank(); ++d) {
    if (g.size(d) == p.x[0].size(d)) continue;
    g = g.size(d) == 0 ? g.Sum({d}, /*keep_dims=*/true) : g.Slice(d, 0, 1);
  }
  return g;
}

}  // namespace

std::optional<Program> PlantInProgram(const PlantedFault& fault, const Program& program) {
  if (fault.none()) return std::nullopt;
  Program changed = program;
  for (Input& input : changed.inputs) {
    if (fault.Is(faults::kHookSkipped)) input.hooks.clear();
  }
  for (CustomOp& op : changed.custom_ops) {
    if (fault.Is(faults::kCustomMutationLost)) WorkOnCopies(op);
    if (fault.Is(faults::kCustomVmapRuleIgnored)) op.vmap.reset();
    if (fault.Is(faults::kCustomBackwardIgnored) && op.backward) {
      op.backward->outputs.assign(op.backward->outputs.size(), kNoGradient);
    }
  }
  return changed;
}

std::string PlantInOp(const Trace& trace, const std::string& op, Values& arguments) {
  for (const WrongArgument& wrong : kWrongArguments) {
    if (trace.Planted(wrong.fault) && op == wrong.op && wrong.position < arguments.size()) {
      arguments[wrong.position] = Value(Arg::Int(wrong.instead));
    }
  }
  for (const WrongOp& wrong : kWrongOps) {
    if (trace.Planted(wrong.fault) && op == wrong.op) return wrong.instead;
  }
  return op;
}

View PlantInWrite(const View& target) {
  const Trace& trace = target.backing->contents.trace();
  View changed = target;
  if (trace.Planted(faults::kWriteDropsOffset) && target.layout.elements() > 0) {
    changed.access.layout.offset -= prim::LowestIndex(target.access.layout);
  }
  if (trace.Planted(faults::kViewWriteLost) &&
      target.layout.elements() < target.backing->layout.elements()) {
    changed.backing =
        std::make_shared<Backing>(Backing{target.backing->contents, target.backing->layout});
  }
  return changed;
}

void PlantInRows(const Trace& trace, Rows& rows) {
  if (trace.Planted(faults::kJaggedRowShort) && rows.count() > 0 && rows.lengths.back() > 1) {
    --rows.lengths.back();
  }
  if (trace.Planted(faults::kJaggedStartsPacked)) {
    for (int64_t row = 1; row < rows.count(); ++row) {
      rows.starts[row] = std::min(rows.starts[row], rows.starts[row - 1] + rows.lengths[row - 1]);
    }
  }
}

bool PlantInLoopTest(const Trace& trace, bool goes_on, int64_t trips) {
  return goes_on && !(trace.Planted(faults::kLoopRunsOnce) && trips > 0);
}

Expr PlantInFanIn(Expr sum, Expr last_term) {
  return sum.trace().Planted(faults::kFanInOverwrites) ? last_term : sum;
}

DerivativeRule PlantInDerivativeRule(const Primal& primal, DerivativeRule rule) {
  const Trace& trace = primal.y.trace();
  const prim::Node& node = primal.node;
  if (trace.Planted(faults::kOverwrittenKeepsGradient) && node.op == Op::kStridedWrite) {
    rule.reverse = [](const Primal& p, int wrt, Expr g) {
      return wrt == 0 ? g : g.Read(p.node.layout);
    };
  }
  if (trace.Planted(faults::kBroadcastGradientNotSummed) && node.op == Op::kBroadcast) {
    rule.reverse = FirstCopy;
  }
  if (trace.Planted(faults::kSecondTangentDropped) && node.op == Op::kPointwise) {
    rule.forward = [](const Primal& p, int wrt, Expr t) {
      return wrt == 0 ? RuleFor(p.node).forward(p, wrt, t) : t.Filled(0);
    };
  }
  return rule;
}

Expr PlantInBatchingRule(const BatchedNode& batched, Expr whole) {
  const Trace& trace = whole.trace();
  const Op op = batched.node.op;
  const int64_t size = batched.batching.size();
  if (trace.Planted(faults::kBatchReadsFirstEntry) && size > 0 &&
      (op == Op::kStridedRead || op == Op::kGather)) {
    return whole.Slice(0, 0, 1).BroadcastTo(whole.shape());
  }
  if (trace.Planted(faults::kBatchDimMisplaced) && op == Op::kReduce) {
    return whole.MoveDim(0, whole.rank() - 1).Reshape(whole.shape());
  }
  return whole;
}

Call PlantInGuarded(const PlantedFault& fault, Call call) {
  for (Binding& binding : call.bindings) {
    if (fault.Is(faults::kGuardIgnoresScalars)) binding.scalar = Arg::None();
    if (!fault.Is(faults::kGuardIgnoresLayout)) continue;
    binding.strides.clear();
    binding.offset = 0;
  }
  for (Storage& storage : call.storages) {
    if (fault.Is(faults::kGuardIgnoresLayout)) storage.size = 0;
  }
  return call;
}

std::vector<uint8_t> PlantInBranchKey(const PlantedFault& fault, const prim::HostTensor& read) {
  if (fault.Is(faults::kStaleBranch) && read.type.dtype == DType::kBool) return {};
  return read.bytes;
}

}  // namespace lockstep::cuda
