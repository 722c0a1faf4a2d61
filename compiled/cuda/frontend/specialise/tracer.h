#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiled/cuda/frontend/batch/batching.h"
#include "compiled/cuda/frontend/specialise/dispatch.h"
#include "program/program.h"

namespace lockstep::cuda {

struct Scope {
  const Scope* outer = nullptr;
  std::unordered_map<std::string, Value> values;
};

// Runs what a value of the trace needs, and gives its elements.
using SegmentReader = std::function<absl::StatusOr<prim::HostTensor>(const Trace&, ValueId)>;

struct TraceOptions {
  PlantedFault fault;
  Batching::Method batching = Batching::Method::kRules;
};

// Walks the ops of one call, with all shapes and Python numbers known, and leaves their primitives
// in a trace. Loops are unrolled, and of a branch only the side taken is traced.
class Tracer {
 public:
  Tracer(const Program& program, const TraceOptions& options, SegmentReader reader);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  const Program& program() const { return program_; }
  Trace& trace() { return trace_; }
  Memory& memory() { return memory_; }

  // One value an output, even after a failure. `outer` is null for a region that captures nothing.
  Values Run(const Region& region, const Values& params, const Scope* outer);

  // The number of a reverse pass that begins now; see kForwardPass.
  int BeginReversePass() { return ++reverse_passes_; }
  void DisableGradients() { memory_.mode().hidden_below = reverse_passes_ + 1; }

  // Levels of vmap end in the reverse order of their start.
  std::shared_ptr<Batching> BeginBatch(int64_t size);
  void EndBatch() { batches_.pop_back(); }
  // Whether the bool `condition` holds in any entry of any batch. Ends the segment.
  bool HoldsAnywhere(Expr condition);

  // Under vmap, the body of a custom op is traced only for its result types, so any one entry will
  // do where the host reads a value.
  Values RunCustomBody(const Region& body, const Values& params);

 private:
  Value Resolve(const Arg& arg, const Scope& scope);
  void RunOp(const Op& op, Scope& scope);
  absl::StatusOr<prim::HostTensor> ReadBack(ValueId id);

  const Program& program_;
  Batching::Method batching_method_;
  SegmentReader reader_;
  Trace trace_;
  Memory memory_;
  std::vector<std::shared_ptr<Batching>> batches_;
  int reverse_passes_ = 0;
  int open_regions_ = 0;
  int open_custom_bodies_ = 0;
};

// An op that runs regions.
struct RegionOp {
  Tracer& tracer;
  const Op& op;
  const OpArgs& args;
  const Scope& scope;

  Values Run(int region, const Values& params) const {
    return tracer.Run(op.regions[region], params, &scope);
  }
};

bool IsRegionOp(const std::string& op);

Values TraceCond(const RegionOp& r);
Values TraceWhileLoop(const RegionOp& r);
Values TraceScan(const RegionOp& r);
Values TraceVmap(const RegionOp& r);
Values TraceGrad(const RegionOp& r);
Values TraceJvp(const RegionOp& r);
Values TraceJacfwd(const RegionOp& r);
Values TraceNoGrad(const RegionOp& r);
Values TraceCustomCall(const RegionOp& r);

}  // namespace lockstep::cuda
