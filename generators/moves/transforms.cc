// vmap, grad, jvp, jacfwd and no_grad.

#include "generators/inputs.h"
#include "generators/moves/moves.h"
#include "generators/moves/regions.h"
#include "generators/operands.h"
#include "program/op_spec.h"

namespace lockstep::gen {
namespace {

constexpr int64_t kLargestBatch = 40;
constexpr int64_t kLargestJacobianInput = 8;

// Another input of a vmap: batched along any dimension, or not at all.
void AddVmapInput(Builder& builder, const Extent& batch, Extents entry, Values& inputs,
                  std::vector<Arg>& in_dims) {
  Random& random = builder.random();
  Extents shape = SameOrSmaller(random, std::move(entry));
  Arg in_dim;
  if (random.Chance(0.6)) {
    const auto dim = static_cast<int64_t>(random.Index(shape.size() + 1));
    shape.insert(shape.begin() + dim, batch);
    in_dim = Arg::Int(EitherSign(random, dim, static_cast<int64_t>(shape.size())));
  }
  Value* input = TensorOfShape(builder, {}, shape);
  if (input == nullptr) return;
  const auto place = static_cast<int>(random.Index(inputs.size() + 1));
  inputs.insert(inputs.begin() + place, input);
  in_dims.insert(in_dims.begin() + place, in_dim);
}

// PyTorch raises for the tangent of a broadcast tensor, so few programs ask for one.
Value* AsPrimal(Builder& builder, Value* value) {
  const bool copies = value != nullptr && value->has_zero_stride && builder.random().Chance(0.95);
  return copies ? Contiguous(builder, value) : value;
}

bool EmitWithBody(Builder& builder, Op op, size_t params, size_t results_per_output,
                  size_t other_results, Builder::RegionWriter body) {
  if (!builder.WriteRegion(op, 0, params, body)) return false;
  const size_t results = op.regions[0].outputs.size() * results_per_output + other_results;
  return builder.Emit(std::move(op), static_cast<int>(results)).has_value();
}

}  // namespace

bool WriteVmap(Builder& builder) {
  Random& random = builder.random();
  Values inputs = {AnyTensor(builder, {.min_rank = 1, .nonempty = true})};
  if (inputs[0] == nullptr) return false;
  Extents entry = inputs[0]->shape;
  const int64_t dim = random.Chance(0.5) ? 0 : random.Between(0, inputs[0]->rank() - 1);
  const Extent batch = entry[dim];
  if (batch.max() > kLargestBatch) return false;
  entry.erase(entry.begin() + dim);
  std::vector<Arg> in_dims = {Arg::Int(EitherSign(random, dim, inputs[0]->rank()))};
  while (inputs.size() < 3 && random.Chance(0.4))
    AddVmapInput(builder, batch, entry, inputs, in_dims);

  Op op = MakeOp("vmap", {}, {RefsTo(inputs), Arg::List(in_dims), Arg::Ints({})}, {{}});
  std::vector<int64_t> out_dims;
  const auto body = [&](const Values&) {
    const Values outputs = GrowBody(builder, 3, 2);
    for (const Value* output : outputs) {
      const int64_t out_dim = random.Chance(0.5) ? 0 : random.Between(0, output->rank());
      out_dims.push_back(EitherSign(random, out_dim, output->rank() + 1));
    }
    return IfComplete(outputs);
  };
  // Before the body is written, so that it spends on the families that are still missing.
  builder.NoteFamily(Family::kVmap);
  if (!builder.WriteRegion(op, 0, inputs.size(), body)) return false;
  op.args[2] = Arg::Ints(out_dims);
  return builder.Emit(std::move(op), static_cast<int>(out_dims.size())).has_value();
}

bool WriteGrad(Builder& builder) {
  const Values inputs = PickOperands(builder, kAnyFloat, 2);
  if (inputs.empty()) return false;
  Op op = MakeOp("grad", {}, {RefsTo(inputs)}, {{}});
  return EmitWithBody(builder, std::move(op), inputs.size(), 1, inputs.size() - 1,
                      [&](const Values&) {
                        Values outputs = GrowBody(builder, 3, 2, kAnyFloat);
                        if (!outputs.empty()) outputs[0] = Total(builder, outputs[0]);
                        return IfComplete(outputs);
                      });
}

bool WriteJvp(Builder& builder) {
  Values primals = PickOperands(builder, kAnyFloat, 2);
  Values tangents;
  for (Value*& primal : primals) {
    primal = AsPrimal(builder, primal);
    if (primal == nullptr) return false;
    tangents.push_back(TensorOfShape(builder, Wish::Of(primal->dtype), primal->shape));
  }
  if (!IfComplete(tangents)) return false;
  Op op = MakeOp("jvp", {}, {RefsTo(primals), RefsTo(tangents)}, {{}});
  return EmitWithBody(builder, std::move(op), primals.size(), 2, 0, [&](const Values&) {
    return IfComplete(GrowBody(builder, 3, 2, kAnyFloat));
  });
}

bool WriteJacfwd(Builder& builder) {
  Value* input = builder.Pick([](const Value& value) {
    const Extent elements = Product(value.shape);
    return value.is_plain_float() && elements.min() > 0 && elements.max() <= kLargestJacobianInput;
  });
  if (input == nullptr) {
    input = NewTensor(builder, kAnyFloat, {FreshSize(builder, kLargestJacobianInput, true)});
  }
  input = AsPrimal(builder, input);
  if (input == nullptr) return false;
  return EmitWithBody(
      builder, MakeOp("jacfwd", {}, {input->ref()}, {{}}), 1, 1, 0,
      [&](const Values&) { return IfComplete(GrowBody(builder, 2, 2, kAnyFloat)); });
}

bool WriteNoGrad(Builder& builder) {
  if (builder.plan().no_grad || builder.op_count() == 0) return false;
  return EmitWithBody(builder, MakeOp("no_grad", {}, {}, {{}}), 0, 1, 0, [&](const Values&) {
    Values outputs = GrowBody(builder, 2, 2);
    // A body that only writes has no outputs.
    return builder.ops_in_scope().empty() ? std::nullopt : std::optional(outputs);
  });
}

}  // namespace lockstep::gen
