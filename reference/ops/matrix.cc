#include "reference/interpreter.h"
#include "reference/numeric/arithmetic.h"
#include "reference/ops/matmul.h"
#include "reference/ops/pointwise.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

absl::Status CheckRanks(const Value& a, const Value& b, int a_rank, int b_rank) {
  if (a.tensor.rank() != a_rank || b.tensor.rank() != b_rank) {
    return Invalid("the factors must have ranks ", a_rank, " and ", b_rank);
  }
  if (a_rank == 3 && a.tensor.sizes()[0] != b.tensor.sizes()[0])
    return Invalid("the batches differ");
  return absl::OkStatus();
}

absl::Status Product(OpCall& call) {
  return call.Return(MatMul(call.machine(), call.Read(call.args()[0]), call.Read(call.args()[1])));
}

template <int kLeftRank, int kRightRank>
absl::Status RankedProduct(OpCall& call) {
  RETURN_IF_ERROR(CheckRanks(call.args()[0], call.args()[1], kLeftRank, kRightRank));
  return Product(call);
}

absl::Status Outer(OpCall& call) {
  RETURN_IF_ERROR(CheckRanks(call.args()[0], call.args()[1], 1, 1));
  Interpreter& interpreter = call.interpreter();
  ASSIGN_OR_RETURN(const Tensor column,
                   ViewOf(call.self(), [](const Layout& layout) { return Unsqueezed(layout, 1); }));
  return call.ReturnValue(interpreter.InvokeOne("mul", {Value::Of(column), call.args()[1]}));
}

absl::Status Linear(OpCall& call) {
  Array weight = call.Read("weight");
  if (weight.rank() != 2 && (weight.rank() != 1 || call.Has("bias")))
    return Invalid("`weight` must be a matrix");
  weight = Viewed(weight, *DimMoved(weight.layout(), 0, -1));
  if (!call.Has("bias"))
    return call.Return(MatMul(call.machine(), call.Read("input"), std::move(weight)));
  const Addend bias{call.Read("bias"), Exact(1, weight.dtype)};
  if (bias.values.rank() > 1) return Invalid("`bias` must be a vector");
  return call.Return(MatMul(call.machine(), call.Read("input"), std::move(weight), &bias));
}

template <int kRank>
absl::Status AddProduct(OpCall& call) {
  const Values& args = call.args();
  RETURN_IF_ERROR(CheckRanks(args[1], args[2], kRank, kRank));
  const DType dtype = call.self().dtype;
  ASSIGN_OR_RETURN(const Element alpha, Coefficient(call.Number("alpha"), dtype));
  ASSIGN_OR_RETURN(const Element beta, Coefficient(call.Number("beta"), dtype));
  // Backward scales each gradient by beta before it sums over the broadcast.
  Shape sizes = args[1].tensor.sizes();
  sizes.back() = args[2].tensor.sizes().back();
  RETURN_IF_ERROR(CheckSizes(sizes));
  ASSIGN_OR_RETURN(Array input, Broadcast(call.Read("input"), sizes));
  // With a beta of zero the input is ignored, NaN included.
  const Addend addend{
      Map(std::move(input), dtype, [&](const Element& x) { return beta.is(0) ? beta : x * beta; }),
      alpha};
  ASSIGN_OR_RETURN(Array result,
                   MatMul(call.machine(), call.Read(args[1]), call.Read(args[2]), &addend));
  if (alpha.is(0) && IsFloating(dtype)) {
    // A kernel may skip the product.
    for (Element& x : result.elements)
      x = x.finite() ? x : WithUnitDerivative(Unbounded(dtype), {&x, 1});
  }
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {
    {"matmul", Product, kSavesFactors, kContiguous},
    {"mm", RankedProduct<2, 2>, kSavesFactors, kContiguous},
    {"bmm", RankedProduct<3, 3>, kSavesFactors, kContiguous},
    {"mv", RankedProduct<2, 1>, kSavesFactors, kContiguous},
    {"dot", RankedProduct<1, 1>, kSavesFactors, kContiguous},
    {"outer", Outer},
    {"linear", Linear, kSavesFactors, kContiguous},
    {"addmm", AddProduct<2>, kSavesFactors, kContiguous},
    {"baddbmm", AddProduct<3>, kSavesFactors, kContiguous},
};

}  // namespace

OpTable MatrixOps() { return kOps; }

}  // namespace lockstep::reference
