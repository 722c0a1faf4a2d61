#include "compiled/cuda/frontend/specialise/tracer.h"

#include <utility>

#include "compiled/cuda/frontend/planted/plant.h"
#include "compiled/cuda/frontend/specialise/batchedness.h"
#include "program/op_spec.h"
#include "program/traverse.h"

namespace lockstep::cuda {
namespace {

// Custom ops may call one another, so a program's own nesting is not the limit. There must be a
// bit of BatchLevels for each.
constexpr int kMaxOpenRegions = 62;

struct SpecialForm {
  const char* op;
  Values (*trace)(const RegionOp&);
};

constexpr SpecialForm kSpecialForms[] = {
    {"cond", TraceCond},       {"while_loop", TraceWhileLoop},
    {"scan", TraceScan},       {"vmap", TraceVmap},
    {"grad", TraceGrad},       {"jvp", TraceJvp},
    {"jacfwd", TraceJacfwd},   {"no_grad", TraceNoGrad},
    {"call", TraceCustomCall},
};

const SpecialForm* FindSpecialForm(const std::string& op) {
  for (const SpecialForm& form : kSpecialForms) {
    if (op == form.op) return &form;
  }
  return nullptr;
}

}  // namespace

bool IsRegionOp(const std::string& op) { return FindSpecialForm(op) != nullptr; }

Tracer::Tracer(const Program& program, const TraceOptions& options, SegmentReader reader)
    : program_(program),
      batching_method_(options.batching),
      reader_(std::move(reader)),
      trace_(options.fault, [this](ValueId id) { return ReadBack(id); }),
      memory_(trace_) {}

Values Tracer::Run(const Region& region, const Values& params, const Scope* outer) {
  if (params.size() != region.params.size()) trace_.Reject(Invalid("wrong number of params"));
  if (open_regions_ >= kMaxOpenRegions) trace_.Reject(Invalid("regions nest too deeply"));
  if (!trace_.ok()) return Values(region.outputs.size());
  Scope scope{outer};
  for (size_t i = 0; i < params.size(); ++i) scope.values[region.params[i]] = params[i];
  ++open_regions_;
  for (const Op& op : region.ops) {
    if (trace_.ok()) RunOp(op, scope);
  }
  --open_regions_;
  Values outputs;
  for (const std::string& name : region.outputs) {
    outputs.push_back(name == kNoGradient ? Value() : Resolve(Arg::Ref(name), scope));
  }
  return outputs;
}

Values Tracer::RunCustomBody(const Region& body, const Values& params) {
  ++open_custom_bodies_;
  Values outputs = Run(body, params, nullptr);
  --open_custom_bodies_;
  return outputs;
}

Value Tracer::Resolve(const Arg& arg, const Scope& scope) {
  if (arg.is_ref()) {
    for (const Scope* around = &scope; around != nullptr; around = around->outer) {
      const auto found = around->values.find(arg.text);
      if (found != around->values.end()) return found->second;
    }
    trace_.Reject(Invalid(arg.text, " is not defined"));
    return {};
  }
  if (arg.items.empty()) return Value(arg);
  Value list;
  list.literal.kind = arg.kind;
  for (const Arg& item : arg.items) list.items.push_back(Resolve(item, scope));
  return list;
}

void Tracer::RunOp(const Op& op, Scope& scope) {
  Values arguments;
  for (const Arg& arg : op.args) arguments.push_back(Resolve(arg, scope));
  Values results;
  if (const SpecialForm* form = FindSpecialForm(op.name)) {
    const OpSpec& spec = SpecOf(op);
    if (arguments.size() != spec.params.size() || op.regions.size() != spec.regions) {
      return trace_.Reject(Invalid("malformed ", op.name));
    }
    PlantInOp(trace_, op.name, arguments);
    const int older_storages = memory_.storage_count();
    results = form->trace({*this, op, OpArgs(memory_, spec, arguments), scope});
    if (spec.category == "control" && !batches_.empty()) {
      Values seen;
      for (const std::string& name : Uses(op)) seen.push_back(Resolve(Arg::Ref(name), scope));
      InheritBatchedness(memory_, seen, results, older_storages);
    }
  } else {
    results = ApplyOp(memory_, op.name, std::move(arguments));
  }
  if (results.size() != op.results.size()) {
    trace_.Reject(Invalid("there are ", results.size(), " results, not ", op.results.size()));
  }
  if (!trace_.ok()) return trace_.AddContext(op.name);
  for (size_t i = 0; i < results.size(); ++i) scope.values[op.results[i]] = std::move(results[i]);
}

std::shared_ptr<Batching> Tracer::BeginBatch(int64_t size) {
  return batches_.emplace_back(
      std::make_shared<Batching>(trace_, batches_.size(), size, batching_method_));
}

bool Tracer::HoldsAnywhere(Expr condition) {
  for (size_t level = batches_.size(); level-- > 0;) {
    const std::shared_ptr<Batching> batch = batches_[level];
    if (batch->Varies(condition)) condition = batch->Whole(condition);
  }
  const Expr any = condition.Reduce(Combiner::kMax, AllDims(condition.rank()), /*keep_dims=*/false);
  return trace_.ReadBack(any.id()).Get(0) != 0;
}

absl::StatusOr<prim::HostTensor> Tracer::ReadBack(ValueId id) {
  Expr value(trace_, id);
  for (size_t level = batches_.size(); level-- > 0;) {
    const std::shared_ptr<Batching> batch = batches_[level];
    if (!batch->Varies(value)) continue;
    if (open_custom_bodies_ == 0) return Invalid("the host cannot read a batched value");
    value = batch->size() == 0 ? value.Filled(0) : batch->Whole(value).Select(0, 0);
  }
  RETURN_IF_ERROR(trace_.outcome());
  return reader_(trace_, value.id());
}

}  // namespace lockstep::cuda
