#include "reference/ops/selection.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

absl::Status GetItem(OpCall& call) {
  ASSIGN_OR_RETURN(const Subscript subscript, ApplySubscript(call, call.Arg("indices").items));
  if (!subscript.selection) return call.ReturnView(subscript.view);
  Array taken = Take(call.machine().Read(subscript.view), *subscript.selection);
  return subscript.may_be_view ? call.ReturnMayAlias(std::move(taken), call.self())
                               : call.Return(std::move(taken));
}

absl::Status ReturnSelected(OpCall& call, const absl::StatusOr<Selection>& selection) {
  RETURN_IF_ERROR(selection.status());
  return call.Return(Take(call.Read("input"), *selection));
}

absl::Status Embedding(OpCall& call) {
  const Array weight = call.Read("weight");
  if (weight.rank() != 2) return Invalid("`weight` must be a matrix");
  const int64_t rows = weight.sizes[0];
  const int64_t width = weight.sizes[1];
  std::optional<int64_t> padding = call.OptionalInt("padding_idx");
  if (padding && (*padding < -rows || *padding >= rows))
    return Invalid("`padding_idx` is out of range");
  if (padding && *padding < 0) *padding += rows;
  ASSIGN_OR_RETURN(const std::vector<int64_t> indices,
                   ReadIndices(call.Read("input"), rows, /*wrap=*/false));
  Array result{weight.dtype, call.self().sizes()};
  result.sizes.push_back(width);
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  for (const int64_t row : indices) {
    for (int64_t column = 0; column < width; ++column) {
      Element element = weight.elements[row * width + column];
      // The padding row gets no gradient, though it keeps its tangent.
      if (row == padding && element.node != nullptr) {
        element = call.machine().tape.RecordCopy(element, Node::Kind::kBarrier,
                                                 call.machine().mode.depth());
      }
      result.elements.push_back(element);
    }
  }
  return call.Return(std::move(result));
}

absl::StatusOr<std::vector<int64_t>> ReadMask(const OpCall& call, const Tensor& mask,
                                              const Shape& sizes) {
  if (mask.batched != 0) return Invalid("the shape of the result would vary over a batch");
  ASSIGN_OR_RETURN(Array flags, Convert(call.machine().Read(mask), DType::kBool));
  ASSIGN_OR_RETURN(flags, Broadcast(std::move(flags), sizes));
  return ExactIntegers(flags);
}

absl::Status Nonzero(OpCall& call) {
  const Shape& sizes = call.self().sizes();
  ASSIGN_OR_RETURN(const std::vector<int64_t> flags, ReadMask(call, call.self(), sizes));
  Array result{DType::kInt64, {0, call.self().rank()}};
  size_t position = 0;
  ForEachIndex(sizes, [&](const Shape& index) {
    if (flags[position++] == 0) return;
    ++result.sizes[0];
    for (const int64_t coordinate : index) result.elements.push_back(Integer(coordinate));
  });
  return call.Return(std::move(result));
}

absl::Status MaskedSelect(OpCall& call) {
  const Tensor& mask = call.TensorArg("mask");
  if (mask.dtype != DType::kBool) return Invalid("the mask must be bool");
  ASSIGN_OR_RETURN(const Shape sizes, BroadcastShapes(call.self().sizes(), mask.sizes()));
  ASSIGN_OR_RETURN(const std::vector<int64_t> flags, ReadMask(call, mask, sizes));
  ASSIGN_OR_RETURN(const Array input, Broadcast(call.Read("input"), sizes));
  Array result{input.dtype};
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i] != 0) result.elements.push_back(input.elements[i]);
  }
  result.sizes = {result.count()};
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {
    {"getitem", GetItem, kSavesIndices},
    {"index_select", [](OpCall& call) { return ReturnSelected(call, SelectSlices(call)); },
     kSavesIndices, kContiguous},
    {"gather", [](OpCall& call) { return ReturnSelected(call, SelectAlongDim(call)); },
     kSavesInputs, kContiguous},
    {"embedding", Embedding, kSavesIndices, kContiguous},
    {"nonzero", Nonzero, kSavesNothing, kUnknown},
    {"masked_select", MaskedSelect, kSavesInputs},
};

}  // namespace

OpTable IndexingOps() { return kOps; }

}  // namespace lockstep::reference
