#pragma once

#include "compiled/cuda/frontend/trace/expr.h"

// Pieces that several decompositions share. They compute in the dtype they are given, so widen
// half types first.
namespace lockstep::cuda {

// A tensor of rank 0 as one of rank 1, so that dimension 0 exists.
Expr AtLeast1d(Expr x);
int64_t ReducedCount(Expr x, const Dims& dims);

Expr Sigmoid(Expr x);
Expr LogSigmoid(Expr x);
// Its derivative at 0 is 0.
Expr SqrtWithFiniteSlope(Expr x);
Expr Mean(Expr x, const Dims& dims, bool keep_dims);
// The terms of a variance. Their derivative is right only once they are summed over the dimensions
// that `mean` was taken over.
Expr SquaredDeviations(Expr x, Expr mean);
Expr Softmax(Expr x, int64_t dim);
Expr LogSoftmax(Expr x, int64_t dim);
// Its derivative is 0 where the norm is.
Expr VectorNorm(Expr x, double order, const Dims& dims, bool keep_dims);

// The position of the first NaN, or else of the first extreme; `dim` stays, with size 1.
Expr ArgExtreme(Combiner combiner, Expr x, int64_t dim);
// The shape of a reduction of `shape` over `dims`.
Shape ReducedShape(const Shape& shape, const Dims& dims, bool keep_dims);

// x.index_select(dim, index), for an int64 index of any shape, which takes the place of `dim`.
Expr TakeAlong(Expr x, int64_t dim, Expr index);

}  // namespace lockstep::cuda
