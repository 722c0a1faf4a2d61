#include "compiled/cuda/backend/codegen/gemm.h"

namespace lockstep::cuda::prim {

// cuBLAS is column-major, so it sees each row-major matrix transposed. Asking it for right * left
// therefore leaves left * right, row-major, and only a column-major operand needs the flag.
GemmCall EmitGemm(const Graph& graph, const Step& step) {
  const Node& node = graph.node(step.results[0]);
  const Shape& result = node.type.shape;
  const MatrixAccess left = AccessMatrix(graph, node.operands[0]);
  const MatrixAccess right = AccessMatrix(graph, node.operands[1]);
  const int width = ByteWidth(node.type.dtype);
  const GemmArgs args{.dtype = node.type.dtype,
                      .transpose_a = right.column_major,
                      .transpose_b = left.column_major,
                      .m = static_cast<int>(result[2]),
                      .n = static_cast<int>(result[1]),
                      .k = static_cast<int>(graph.type(node.operands[0]).shape[2]),
                      .a = static_cast<DevicePointer>(right.offset * width),
                      .lda = static_cast<int>(right.leading_dimension),
                      .stride_a = right.batch_stride,
                      .b = static_cast<DevicePointer>(left.offset * width),
                      .ldb = static_cast<int>(left.leading_dimension),
                      .stride_b = left.batch_stride,
                      .ldc = static_cast<int>(result[2]),
                      .stride_c = result[1] * result[2],
                      .batch_count = static_cast<int>(result[0])};
  return {args, MemoryOwner(graph, right.source), MemoryOwner(graph, left.source), step.results[0]};
}

std::string ToString(const GemmCall& call) {
  const GemmArgs& args = call.args;
  return absl::StrCat("gemm(", DTypeName(args.dtype), ", ", args.transpose_a ? "T" : "N",
                      args.transpose_b ? "T" : "N", ", m=", args.m, ", n=", args.n, ", k=", args.k,
                      ", a=%", call.a, "+", args.a, ", lda=", args.lda,
                      ", stride_a=", args.stride_a, ", b=%", call.b, "+", args.b,
                      ", ldb=", args.ldb, ", stride_b=", args.stride_b, ", c=%", call.c,
                      ", batches=", args.batch_count, ")");
}

}  // namespace lockstep::cuda::prim
