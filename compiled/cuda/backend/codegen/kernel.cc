#include "compiled/cuda/backend/codegen/kernel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/substitute.h"
#include "compiled/cuda/backend/codegen/kernel_writer.h"
#include "compiled/cuda/backend/codegen/scalar_code.h"

// The frame of each kind of kernel. KernelWriter fills in the fused operands.
namespace lockstep::cuda::prim {
namespace {

using absl::StrCat;
using absl::Substitute;

constexpr int kWarpThreads = 32;
constexpr int kMostThreads = 256;

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The fewest whole warps that give each of `count` items a thread, or a full block.
int ThreadsFor(int64_t count) {
  return std::min<int64_t>(kMostThreads, DivideUp(count, kWarpThreads) * kWarpThreads);
}

// Defines `i`, one of `count` items.
void StartThreadPerItem(KernelWriter& w, int64_t count) {
  w.Line("u32 i = blockIdx.x * blockDim.x + threadIdx.x;");
  w.Line(StrCat("if (i >= ", w.Size(count), ") return;"));
}

Kernel FinishThreadPerItem(KernelWriter& w, int64_t count) {
  return std::move(w).Finish(DivideUp(count, ThreadsFor(count)), ThreadsFor(count));
}

void Store(KernelWriter& w, ValueId id, const std::string& index, const std::string& value) {
  w.Line(StrCat(w.Pointer(id), "[", index, "] = ", value, ";"));
}

Kernel EmitElementwise(KernelWriter& w, const Graph& graph, const Step& step) {
  const int64_t count = graph.type(step.results[0]).elements();
  StartThreadPerItem(w, count);
  for (ValueId result : step.results) Store(w, result, "i", w.Compute(result, "i"));
  return FinishThreadPerItem(w, count);
}

// Threads stride over the row, warps join their totals by shuffles, and thread 0 joins the warps'.
Kernel EmitBlockReduce(KernelWriter& w, const Graph& graph, const Step& step) {
  const Node& node = graph.node(step.results[0]);
  const Shape& matrix = graph.type(node.operands[0]).shape;
  const DType wide = AccumulatorType(node.type.dtype);
  const std::string length = w.Size(matrix[1]);
  const std::string total = w.StartTotal(node);
  const auto join = [&](const std::string& expression) {
    const std::string other = w.Let(CudaType(wide), expression);
    w.Line(StrCat(total, " = ", ApplyCode(CombinerFn(node.combiner), wide, total, other), ";"));
  };

  const std::string column = w.OpenLoop("threadIdx.x", length, "blockDim.x");
  w.Accumulate(node, total, w.Let("u32", StrCat("blockIdx.x * ", length, " + ", column)));
  w.Close();

  w.Line("#pragma unroll 1");
  w.Open("for (u32 distance = 16; distance > 0; distance /= 2)");
  join(StrCat("__shfl_down_sync(0xffffffff, ", total, ", distance)"));
  w.Close();

  w.Line(Substitute("__shared__ $0 of_warp[$1];", CudaType(wide), kMostThreads / kWarpThreads));
  w.Line(StrCat("if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = ", total, ";"));
  w.Line("__syncthreads();");
  w.Line("if (threadIdx.x != 0) return;");
  join(StrCat("of_warp[", w.OpenLoop("1", "blockDim.x / 32", "1"), "]"));
  w.Close();
  Store(w, step.results[0], "blockIdx.x", ConvertCode(wide, node.type.dtype, total));
  return std::move(w).Finish(matrix[0], ThreadsFor(matrix[1]));
}

// A thread a row.
Kernel EmitScan(KernelWriter& w, const Graph& graph, const Step& step) {
  const Node& node = graph.node(step.results[0]);
  const Shape& matrix = node.type.shape;
  StartThreadPerItem(w, matrix[0]);
  const std::string length = w.Size(matrix[1]);
  const std::string total = w.StartTotal(node);
  const std::string column = w.OpenLoop("0", length, "1");
  const std::string index = w.Let("u32", StrCat("i * ", length, " + ", column));
  w.Accumulate(node, total, index);
  Store(w, step.results[0], index,
        ConvertCode(AccumulatorType(node.type.dtype), node.type.dtype, total));
  w.Close();
  return FinishThreadPerItem(w, matrix[0]);
}

// Each thread finds the place of one element by counting those of its row that go before it.
Kernel EmitSort(KernelWriter& w, const Graph& graph, const Step& step) {
  const Node& node = graph.node(step.results[0]);
  const DType dtype = graph.type(node.operands[0]).dtype;
  const DType wide = AccumulatorType(dtype);
  const auto key = [&](const std::string& index) {
    return w.Let(CudaType(wide), ConvertCode(dtype, wide, w.Element(node.operands[0], index)));
  };
  const auto before = [&](const std::string& x, const std::string& y) {
    return Substitute("($0 < $1 || ($1 != $1 && $0 == $0))", node.descending ? y : x,
                      node.descending ? x : y);
  };

  StartThreadPerItem(w, node.type.elements());
  const std::string length = w.Size(node.type.shape[1]);
  const std::string row = w.Let("u32", StrCat("i - i % ", length));
  const std::string place = w.Let("u32", row);
  const std::string mine = key("i");
  const std::string j = w.OpenLoop(row, StrCat(row, " + ", length), "1");
  const std::string other = key(j);
  w.Line(
      Substitute("$0 += $1 < i ? !$2 : $3;", place, j, before(mine, other), before(other, mine)));
  w.Close();
  Store(w, step.results[0], place, StrCat("i - ", row));
  return FinishThreadPerItem(w, node.type.elements());
}

// Each block copies a range of the base, and then one thread applies the updates that fall in it.
// Atomics would be faster, but would leave the order, and so the result, to chance.
Kernel EmitScatter(KernelWriter& w, const Graph& graph, const Step& step) {
  constexpr int64_t kLeastRange = 1 << 16;
  constexpr int64_t kMostBlocks = 32;
  const ValueId result = step.results[0];
  const Node& node = graph.node(result);
  const int64_t count = node.type.elements();
  const int64_t range = std::max(kLeastRange, DivideUp(count, kMostBlocks));
  const std::string range_size = w.Size(range);
  const std::string begin = w.Let("u32", StrCat("blockIdx.x * ", range_size));
  const std::string end =
      w.Let("u32", Substitute("min($0 + $1, $2)", begin, range_size, w.Size(count)));

  const std::string copied = w.OpenLoop(StrCat(begin, " + threadIdx.x"), end, "blockDim.x");
  Store(w, result, copied, w.Element(node.operands[0], copied));
  w.Close();
  w.Line("__syncthreads();");
  w.Line("if (threadIdx.x != 0) return;");

  const std::string j = w.OpenLoop("0", w.Size(graph.type(node.operands[1]).elements()), "1");
  const std::string target = w.Element(node.operands[1], j);
  w.Line(Substitute("if ($0 < $1 || $0 >= $2) continue;", target, begin, end));
  std::string value = w.Element(node.operands[2], j);
  if (node.combiner != Combiner::kSet) {
    const std::string old =
        w.Let(CudaType(node.type.dtype), StrCat(w.Pointer(result), "[", target, "]"));
    value = ApplyCode(CombinerFn(node.combiner), node.type.dtype, old, value);
  }
  Store(w, result, target, value);
  w.Close();
  return std::move(w).Finish(DivideUp(count, range), ThreadsFor(count));
}

}  // namespace

Kernel EmitKernel(const Graph& graph, const Step& step) {
  // In the order of StepKind.
  constexpr Kernel (*kFrames[])(KernelWriter&, const Graph&, const Step&) = {
      EmitElementwise, EmitBlockReduce, EmitScan, EmitSort, EmitScatter};
  KernelWriter writer(graph, step);
  return kFrames[static_cast<int>(step.kind)](writer, graph, step);
}

std::string KernelDefinition(const std::string& name, const std::string& source) {
  return StrCat("\nextern \"C\" __global__ void ", name, source);
}

}  // namespace lockstep::cuda::prim
