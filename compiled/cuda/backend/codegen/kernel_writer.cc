#include "compiled/cuda/backend/codegen/kernel_writer.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiled/cuda/backend/codegen/scalar_code.h"

namespace lockstep::cuda::prim {

using absl::StrCat;
using absl::Substitute;

std::string KernelWriter::Element(ValueId id, const std::string& index) {
  const Node& node = graph_.node(id);
  if (node.op == Op::kReshape) return Element(node.operands[0], index);
  std::string key = StrCat(id, "@", index);
  if (const std::string* known = Recall(key)) return *known;
  const bool in_memory = MemoryOwner(graph_, id) != id ||
                         std::binary_search(step_.inputs.begin(), step_.inputs.end(), id) ||
                         std::binary_search(step_.results.begin(), step_.results.end(), id);
  if (!in_memory) return Compute(id, index);
  return Remember(std::move(key),
                  Let(CudaType(node.type.dtype), StrCat(Pointer(id), "[", index, "]")));
}

std::string KernelWriter::Compute(ValueId id, const std::string& index) {
  const Node& node = graph_.node(id);
  std::string name;
  if (node.op == Op::kSplat) {
    name = Constant(node.type.dtype, node.bits);
  } else if (node.op == Op::kStridedRead) {
    name = Element(node.operands[0], ReadIndex(Coalesce(node.layout), index));
  } else {
    name = Let(CudaType(node.type.dtype), Expression(node, index));
  }
  return Remember(StrCat(id, "@", index), std::move(name));
}

std::string KernelWriter::Expression(const Node& node, const std::string& index) {
  if (node.op == Op::kIota) return index;
  if (node.op == Op::kStridedWrite) return WriteExpression(node, index);
  if (node.op == Op::kGather) return GatherExpression(node, index);
  if (node.op == Op::kReduce) return ReduceExpression(node, index);

  std::vector<std::string> operands;
  for (ValueId operand : node.operands) operands.push_back(Element(operand, index));
  const DType from = graph_.type(node.operands[0]).dtype;
  if (node.op == Op::kSelect) return StrCat(operands[0], " ? ", operands[1], " : ", operands[2]);
  if (node.op == Op::kConvert) return ConvertCode(from, node.type.dtype, operands[0]);
  return ApplyCode(node.fn, from, operands.front(), operands.back());
}

// Negative strides work because unsigned arithmetic wraps.
std::string KernelWriter::ReadIndex(const Layout& layout, const std::string& index) {
  std::string key = StrCat(ToString(layout), "@", index);
  if (const std::string* known = Recall(key)) return *known;
  std::string sum = Size(layout.offset);
  std::string rest = index;
  for (int d = layout.rank() - 1; d >= 0; --d) {
    std::string coordinate = rest;
    if (d > 0) {
      const std::string size = Size(layout.sizes[d]);
      const std::string outer = Let("u32", StrCat(rest, " / ", size));
      coordinate = Substitute("($0 - $1 * $2)", rest, outer, size);
      rest = outer;
    }
    absl::StrAppend(&sum, " + ", coordinate, " * ", Size(layout.strides[d]));
  }
  return Remember(std::move(key), Let("u32", sum));
}

// Inverts the layout: finds which element of the update lands here, if any does.
std::string KernelWriter::WriteExpression(const Node& node, const std::string& index) {
  const Layout layout = Coalesce(node.layout);
  const Dims update_strides = RowMajorStrides(layout.sizes);
  const std::vector<int> order = *NestingOrder(layout);
  std::string rest = Let("u32", StrCat(index, " - ", Size(LowestIndex(layout))));
  std::string within;
  std::string position;
  int64_t position_of_lowest = 0;
  for (int d : order) {
    const bool reversed = layout.strides[d] < 0;
    if (reversed) position_of_lowest += (layout.sizes[d] - 1) * update_strides[d];
    const std::string stride = Size(std::abs(layout.strides[d]));
    const std::string coordinate = Let("u32", StrCat(rest, " / ", stride));
    rest = Let("u32", StrCat(rest, " - ", coordinate, " * ", stride));
    absl::StrAppend(&within, coordinate, " < ", Size(layout.sizes[d]), " && ");
    absl::StrAppend(&position, coordinate, " * ", Size((reversed ? -1 : 1) * update_strides[d]),
                    " + ");
  }
  const std::string inside = Let("bool", StrCat(within, "!", rest));
  const std::string source =
      Let("u32", StrCat(inside, " ? ", position, Size(position_of_lowest), " : 0"));
  const std::string update = Element(node.operands[1], source);
  return StrCat(inside, " ? ", update, " : ", Element(node.operands[0], index));
}

std::string KernelWriter::GatherExpression(const Node& node, const std::string& index) {
  const std::string wanted = Element(node.operands[1], index);
  const std::string count = Size(graph_.type(node.operands[0]).elements());
  const std::string exists = Let("bool", StrCat("(u64)", wanted, " < ", count));
  const std::string source = Let("u32", StrCat(exists, " ? ", wanted, " : 0"));
  return StrCat(exists, " ? ", Element(node.operands[0], source), " : 0");
}

std::string KernelWriter::ReduceExpression(const Node& node, const std::string& index) {
  const std::string length = Size(graph_.type(node.operands[0]).shape[1]);
  const std::string total = StartTotal(node);
  const std::string column = OpenLoop("0", length, "1");
  Accumulate(node, total, Let("u32", StrCat(index, " * ", length, " + ", column)));
  Close();
  return ConvertCode(AccumulatorType(node.type.dtype), node.type.dtype, total);
}

std::string KernelWriter::StartTotal(const Node& node) {
  const DType wide = AccumulatorType(node.type.dtype);
  std::string total = StrCat("total", variables_++);
  Line(StrCat(CudaType(wide), " ", total, "{",
              Constant(wide, CombinerIdentity(node.combiner, wide)), "};"));
  return total;
}

void KernelWriter::Accumulate(const Node& node, const std::string& total,
                              const std::string& index) {
  const DType wide = AccumulatorType(node.type.dtype);
  const std::string term = ConvertCode(node.type.dtype, wide, Element(node.operands[0], index));
  Line(StrCat(total, " = ", ApplyCode(CombinerFn(node.combiner), wide, total, term), ";"));
}

std::string KernelWriter::Argument(const std::string& type, const char* prefix,
                                   KernelArgument argument) {
  std::string name = StrCat(prefix, arguments_.size());
  parameters_.push_back(StrCat(type, " ", name));
  arguments_.push_back(argument);
  return name;
}

std::string KernelWriter::Pointer(ValueId id) {
  const ValueId owner = MemoryOwner(graph_, id);
  const DType dtype = graph_.type(id).dtype;
  std::string& name = pointers_[{owner, dtype}];
  if (name.empty()) name = Argument(StrCat(CudaType(dtype), "*"), "p", {.memory_of = owner});
  return name;
}

std::string KernelWriter::Size(int64_t value) {
  return Argument("u32", "n", {.bits = static_cast<uint32_t>(value), .bytes = 4});
}

std::string KernelWriter::Constant(DType dtype, Bits bits) {
  return Argument(CudaType(dtype), "c", {.bits = bits, .bytes = ByteWidth(dtype)});
}

std::string KernelWriter::Let(const std::string& type, const std::string& expression) {
  std::string name = StrCat("v", variables_++);
  Line(StrCat(type, " ", name, " = ", expression, ";"));
  return name;
}

void KernelWriter::Line(const std::string& text) {
  body_.append(2 * scopes_.size(), ' ');
  absl::StrAppend(&body_, text, "\n");
}

void KernelWriter::Open(const std::string& header) {
  Line(header + " {");
  scopes_.emplace_back();
}

std::string KernelWriter::OpenLoop(const std::string& first, const std::string& end,
                                   const std::string& step) {
  std::string counter = StrCat("j", variables_++);
  Line("#pragma unroll 1");
  Open(Substitute("for (u32 $0 = $1; $0 < $2; $0 += $3)", counter, first, end, step));
  return counter;
}

void KernelWriter::Close() {
  scopes_.pop_back();
  Line("}");
}

const std::string* KernelWriter::Recall(const std::string& key) const {
  for (const auto& scope : scopes_) {
    if (const auto found = scope.find(key); found != scope.end()) return &found->second;
  }
  return nullptr;
}

std::string KernelWriter::Remember(std::string key, std::string name) {
  return scopes_.back()[std::move(key)] = std::move(name);
}

Kernel KernelWriter::Finish(int64_t blocks, int threads) && {
  return {.source = StrCat("(", absl::StrJoin(parameters_, ", "), ") {\n", body_, "}\n"),
          .arguments = std::move(arguments_),
          .blocks = blocks,
          .threads = threads};
}

}  // namespace lockstep::cuda::prim
