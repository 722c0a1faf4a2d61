#pragma once

#include <cstdint>
#include <vector>

#include "compiled/cuda/frontend/trace/trace.h"

namespace lockstep::cuda {

// A value of a trace, with the notation of an array library. Binary operations broadcast but never
// promote, and a number takes the dtype of the other operand. Dimensions are never negative.
class Expr {
 public:
  Expr(Trace& trace, ValueId id) : trace_(&trace), id_(id) {}

  Trace& trace() const { return *trace_; }
  ValueId id() const { return id_; }
  // Another value of the same trace, such as one from a Builder method.
  Expr With(ValueId id) const { return {*trace_, id}; }

  prim::TensorType type() const { return trace_->type(id_); }
  Shape shape() const { return trace_->shape(id_); }
  DType dtype() const { return trace_->dtype(id_); }
  int rank() const { return trace_->rank(id_); }
  int64_t elements() const { return trace_->elements(id_); }
  // Rejects the trace if there is no such dimension.
  int64_t size(int64_t dim) const;

  Expr Filled(double value) const;    // A constant of this dtype and shape.
  Expr Constant(double value) const;  // A constant of this dtype and rank 0.

  Expr To(DType dtype) const;
  Expr Widened() const;  // Half types as fp32, in which composite ops compute.

  Expr Reshape(Shape shape) const;
  Expr BroadcastTo(const Shape& shape) const;
  Expr Transpose(Dims permutation) const;
  Expr MoveDim(int64_t from, int64_t to) const;
  Expr Unsqueeze(int64_t dim) const;
  Expr Squeeze(int64_t dim) const;
  Expr Slice(int64_t dim, int64_t start, int64_t size, int64_t step = 1) const;
  Expr Select(int64_t dim, int64_t index) const;
  Expr Reverse(const Dims& dims) const;
  Expr Read(Layout layout) const;
  Expr Gather(Expr flat_indices) const;
  Expr GatherAlong(int64_t dim, Expr indices) const;  // torch.gather
  Expr Scatter(Combiner combiner, Expr flat_indices, Expr updates) const;
  Expr Positions(int64_t dim) const;  // Each element's position along `dim`, as int64.

  Expr Reduce(Combiner combiner, const Dims& dims, bool keep_dims) const;
  Expr Sum(const Dims& dims, bool keep_dims) const;
  Expr Scan(Combiner combiner, int64_t dim) const;

 private:
  Trace* trace_;
  ValueId id_;
};

// Rejects the trace if they do not broadcast.
Shape BroadcastShapes(Trace& trace, const Shape& a, const Shape& b);
Dims AllDims(int rank);

Expr Full(Trace& trace, DType dtype, Shape shape, double value);
Expr Iota(Trace& trace, int64_t size);
Expr IntLiteral(Trace& trace, Shape shape, const std::vector<int64_t>& values);  // int64

Expr Apply(Fn fn, Expr x);
Expr Apply(Fn fn, Expr x, Expr y);
Expr Where(Expr condition, Expr if_true, Expr if_false);
Expr Where(Expr condition, Expr if_true, double if_false);
Expr Where(Expr condition, double if_true, Expr if_false);
// `parts` is not empty.
Expr Concat(const std::vector<Expr>& parts, int64_t dim);
Expr Stack(const std::vector<Expr>& parts, int64_t dim);
// Both have rank 2 or more, and the batch dimensions broadcast.
Expr Matmul(Expr a, Expr b);

#define LOCKSTEP_EXPR_OPERATOR(symbol, fn)                                              \
  inline Expr operator symbol(Expr x, Expr y) { return Apply(fn, x, y); }               \
  inline Expr operator symbol(Expr x, double y) { return Apply(fn, x, x.Constant(y)); } \
  inline Expr operator symbol(double x, Expr y) { return Apply(fn, y.Constant(x), y); }
LOCKSTEP_EXPR_OPERATOR(+, Fn::kAdd)
LOCKSTEP_EXPR_OPERATOR(-, Fn::kSub)
LOCKSTEP_EXPR_OPERATOR(*, Fn::kMul)
LOCKSTEP_EXPR_OPERATOR(/, Fn::kDiv)
LOCKSTEP_EXPR_OPERATOR(%, Fn::kRem)
LOCKSTEP_EXPR_OPERATOR(&, Fn::kAnd)
LOCKSTEP_EXPR_OPERATOR(|, Fn::kOr)
LOCKSTEP_EXPR_OPERATOR(==, Fn::kEq)
LOCKSTEP_EXPR_OPERATOR(!=, Fn::kNe)
LOCKSTEP_EXPR_OPERATOR(<, Fn::kLt)
LOCKSTEP_EXPR_OPERATOR(<=, Fn::kLe)
LOCKSTEP_EXPR_OPERATOR(>, Fn::kGt)
LOCKSTEP_EXPR_OPERATOR(>=, Fn::kGe)
#undef LOCKSTEP_EXPR_OPERATOR

inline Expr operator-(Expr x) { return Apply(Fn::kNeg, x); }
inline Expr operator!(Expr x) { return Apply(Fn::kNot, x); }
inline Expr Abs(Expr x) { return Apply(Fn::kAbs, x); }
inline Expr Exp(Expr x) { return Apply(Fn::kExp, x); }
inline Expr Log(Expr x) { return Apply(Fn::kLog, x); }
inline Expr Sqrt(Expr x) { return Apply(Fn::kSqrt, x); }
inline Expr Floor(Expr x) { return Apply(Fn::kFloor, x); }
inline Expr Pow(Expr x, Expr y) { return Apply(Fn::kPow, x, y); }
inline Expr Max(Expr x, Expr y) { return Apply(Fn::kMax, x, y); }
inline Expr Min(Expr x, Expr y) { return Apply(Fn::kMin, x, y); }
Expr IsNan(Expr x);
Expr IsInf(Expr x);
Expr Sign(Expr x);  // 0 for NaN.

// Every primitive has PyTorch's derivative (ties in max and min share it evenly), so most
// decompositions need nothing more. These three are for the rest, and hold to any order.

Expr StopGradient(Expr x);
// The elements of `value`, with the derivative of `surrogate`, which has the same type.
Expr WithDerivativeOf(Expr value, Expr surrogate);
// `value` as a pointwise function of `inputs`, which broadcast to its shape.
Expr WithPartials(Expr value, const std::vector<Expr>& inputs, Partial partial);

struct PartialArgs {
  Expr g;               // The tangent or cotangent.
  std::vector<Expr> x;  // The inputs.
  Expr y;               // The result.
  int wrt;              // Which input.
};

}  // namespace lockstep::cuda
