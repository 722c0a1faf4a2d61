#include "compiled/cuda/frontend/differentiate/differentiate.h"
#include "compiled/cuda/frontend/specialise/tracer.h"

namespace lockstep::cuda {
namespace {

// A region that was run on new leaves, which share the storage of its inputs.
struct Differentiable {
  std::vector<Expr> leaves;
  Values outputs;
  std::vector<Expr> output_values;
};

Differentiable RunOnLeaves(const RegionOp& r, const Values& inputs) {
  Memory& memory = r.tracer.memory();
  Differentiable run;
  Values params;
  for (const Value& input : inputs) {
    params.emplace_back(memory.Open(Window::Kind::kLeaf, ViewOf(memory, input)));
    run.leaves.push_back(params.back().tensor->backing->contents);
  }
  run.outputs = r.Run(0, params);
  for (const Value& output : run.outputs) {
    run.output_values.push_back(memory.Read(ViewOf(memory, output)));
  }
  // An output that is a view of a param lives on as a view of the input.
  for (const Value& param : params) param.tensor->backing->window->kind = Window::Kind::kPlain;
  return run;
}

std::vector<Expr> OrZeros(const std::vector<std::optional<Expr>>& derivatives,
                          const std::vector<Expr>& like) {
  std::vector<Expr> result;
  for (size_t i = 0; i < like.size(); ++i) {
    result.push_back(derivatives[i] ? *derivatives[i] : like[i].Filled(0));
  }
  return result;
}

}  // namespace

Values TraceGrad(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  const int pass = r.tracer.BeginReversePass();
  const Differentiable run = RunOnLeaves(r, r.args["inputs"].items);
  if (run.outputs.empty()) return {};
  const Expr loss = run.output_values[0];
  const auto gradients = Gradients(memory.trace(), pass, run.leaves, {{loss, loss.Filled(1)}});
  Values results;
  for (Expr gradient : OrZeros(gradients, run.leaves)) results.emplace_back(memory.Fresh(gradient));
  results.insert(results.end(), run.outputs.begin() + 1, run.outputs.end());
  return results;
}

Values TraceJvp(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  const std::vector<Expr> tangents = r.args.Tensors("tangents");
  const Differentiable run = RunOnLeaves(r, r.args["primals"].items);
  std::vector<Seed> seeds;
  for (size_t i = 0; i < std::min(tangents.size(), run.leaves.size()); ++i) {
    seeds.push_back({run.leaves[i], tangents[i].To(run.leaves[i].dtype())});
  }
  Values results = run.outputs;
  for (Expr tangent :
       OrZeros(Tangents(memory.trace(), seeds, run.output_values), run.output_values)) {
    results.emplace_back(memory.Fresh(tangent));
  }
  return results;
}

// vmap of jvp, over the unit vectors.
Values TraceJacfwd(const RegionOp& r) {
  Memory& memory = r.tracer.memory();
  const Differentiable run = RunOnLeaves(r, {r.args["input"]});
  const Expr leaf = run.leaves[0];
  const Shape input_shape = leaf.shape();
  const int64_t count = leaf.elements();
  const Expr positions = Iota(memory.trace(), count);
  Shape basis_shape = input_shape;
  basis_shape.insert(basis_shape.begin(), count);
  const Expr basis = (positions.Unsqueeze(1) == positions).To(leaf.dtype()).Reshape(basis_shape);

  const std::shared_ptr<Batching> batching = r.tracer.BeginBatch(count);
  const auto columns =
      Tangents(memory.trace(), {{leaf, batching->Entry(basis)}}, run.output_values);
  Values results;
  for (Expr column : OrZeros(columns, run.output_values)) {
    Shape shape = column.shape();
    shape.insert(shape.end(), input_shape.begin(), input_shape.end());
    const Expr jacobian = batching->Whole(column).MoveDim(0, column.rank()).Reshape(shape);
    results.emplace_back(memory.Fresh(jacobian));
  }
  r.tracer.EndBatch();
  return results;
}

Values TraceNoGrad(const RegionOp& r) {
  const ModeScope scope(r.tracer.memory());
  r.tracer.DisableGradients();
  return r.Run(0, {});
}

}  // namespace lockstep::cuda
