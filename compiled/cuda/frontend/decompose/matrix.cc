#include <algorithm>

#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

// torch.matmul: a vector on the left is a row, and one on the right a column.
Expr Product(Expr a, Expr b) {
  if (b.rank() == 1) {
    const Expr column = Product(a, b.Unsqueeze(1));
    return column.Squeeze(column.rank() - 1);
  }
  if (a.rank() == 1) {
    const Expr row = Product(a.Unsqueeze(0), b);
    return row.Squeeze(row.rank() - 2);
  }
  if (a.rank() < 2 || b.rank() < 2) {
    a.trace().Reject(Invalid("a matrix product needs operands of rank 1 or more"));
    return a;
  }
  Shape shape = a.shape();
  if (b.rank() == 2) {
    // One tall product, so that the gradient of `b` is one product too.
    const int64_t rows = prim::ElementCount({shape.begin(), shape.end() - 1});
    shape.back() = b.size(1);
    return Matmul(a.Reshape({rows, a.size(a.rank() - 1)}), b).Reshape(shape);
  }
  const Shape other = b.shape();
  if (std::equal(shape.begin(), shape.end() - 2, other.begin(), other.end() - 2))
    return Matmul(a, b);
  // The gradient of a broadcast operand is a sum of products, which must not be rounded first.
  return Matmul(a.Widened(), b.Widened()).To(a.dtype());
}

Results ProductWith(const OpArgs& args, const char* other) {
  return {Product(args.Input(), args.Tensor(other))};
}

Results Outer(const OpArgs& args) {
  const DType dtype = args.Promote({"input", "vec2"});
  return {(args.As("input", dtype).Widened().Unsqueeze(1) * args.As("vec2", dtype).Widened())
              .To(dtype)};
}

Results Linear(const OpArgs& args) {
  const Expr weight = args.Tensor("weight").Widened();
  Expr y = Product(args.Input().Widened(), weight.rank() == 2 ? weight.Transpose({1, 0}) : weight);
  if (!args.IsNone("bias")) y = y + args.As("bias", y.dtype());
  return {y.To(args.Input().dtype())};
}

Results AddProduct(const OpArgs& args, const char* left, const char* right) {
  const Expr product = Product(args.Tensor(left).Widened(), args.Tensor(right).Widened());
  const Expr input = args.Input().Widened();
  // With a beta of 0 the input is not read, so a NaN in it does not spread.
  const Expr addend = args.Real("beta") == 0
                          ? Where(Full(args.trace(), DType::kBool, {}, 0), input, 0)
                          : input * args.As("beta", input.dtype());
  return {(product * args.As("alpha", product.dtype()) + addend).To(args.Input().dtype())};
}

}  // namespace

Decompositions MatrixDecompositions() {
  return {
      {"matmul", [](const OpArgs& args) { return ProductWith(args, "other"); }},
      {"mm", [](const OpArgs& args) { return ProductWith(args, "mat2"); }},
      {"bmm", [](const OpArgs& args) { return ProductWith(args, "mat2"); }},
      {"mv", [](const OpArgs& args) { return ProductWith(args, "vec"); }},
      {"dot", [](const OpArgs& args) { return ProductWith(args, "tensor"); }},
      {"outer", Outer},
      {"linear", Linear},
      {"addmm", [](const OpArgs& args) { return AddProduct(args, "mat1", "mat2"); }},
      {"baddbmm", [](const OpArgs& args) { return AddProduct(args, "batch1", "batch2"); }},
  };
}

}  // namespace lockstep::cuda
