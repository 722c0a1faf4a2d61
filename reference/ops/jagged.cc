#include "reference/ops/jagged.h"

#include <algorithm>
#include <utility>

#include "reference/ops/tables.h"

// The ops that build jagged values and take them apart.
namespace lockstep::reference {
namespace {

using enum Backward;
using enum Strides;

absl::StatusOr<std::vector<int64_t>> ReadCounts(Machine& machine, const Tensor& tensor) {
  if (tensor.dtype != DType::kInt64 || tensor.rank() != 1 || tensor.batched != 0) {
    return Invalid("offsets and lengths must be int64 vectors that are not batched");
  }
  machine.Freeze(tensor, "holds the offsets or lengths of a jagged value");
  return ExactIntegers(machine.Read(tensor));
}

absl::StatusOr<std::shared_ptr<const Rows>> MakeRows(Machine& machine, int64_t total,
                                                     const Tensor& offsets,
                                                     const std::optional<Tensor>& lengths) {
  Rows rows{
      .offsets = offsets, .id = lengths.value_or(offsets).object, .has_holes = lengths.has_value()};
  ASSIGN_OR_RETURN(rows.starts, ReadCounts(machine, offsets));
  if (rows.starts.size() < 2) return Invalid("a jagged value needs a row");
  if (!std::is_sorted(rows.starts.begin(), rows.starts.end()) || rows.starts.front() < 0 ||
      rows.starts.back() > total) {
    return Invalid("the offsets must rise, and stay within the ", total, " values");
  }
  if (!lengths && (rows.starts.front() != 0 || rows.starts.back() != total)) {
    return Invalid("without lengths, the offsets must run from 0 to ", total);
  }
  for (size_t i = 1; i < rows.starts.size(); ++i)
    rows.lengths.push_back(rows.starts[i] - rows.starts[i - 1]);
  rows.starts.pop_back();
  if (lengths) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> given, ReadCounts(machine, *lengths));
    const auto fits = [](int64_t length, int64_t room) { return length >= 0 && length <= room; };
    if (!std::equal(given.begin(), given.end(), rows.lengths.begin(), rows.lengths.end(), fits)) {
      return Invalid("each row needs a length that fits between its offsets");
    }
    rows.lengths = given;
  }
  return std::make_shared<const Rows>(std::move(rows));
}

absl::Status FromValues(OpCall& call) {
  const auto lengths =
      call.Has("lengths") ? std::optional(call.TensorArg("lengths")) : std::nullopt;
  return call.ReturnValue(
      MakeJagged(call.machine(), call.self(), call.TensorArg("offsets"), lengths));
}

absl::Status FromPadded(OpCall& call) {
  const Array padded = call.Read("padded");
  ASSIGN_OR_RETURN(const auto rows, MakeRows(call.machine(), call.Int("total_length"),
                                             call.TensorArg("offsets"), std::nullopt));
  if (call.Batched() != 0) return Invalid("a jagged value cannot be batched");
  if (padded.rank() < 2 || padded.sizes[0] != rows->count())
    return Invalid("`padded` needs an entry for each row");
  std::vector<Array> parts;
  for (int64_t row = 0; row < rows->count(); ++row) {
    if (rows->lengths[row] > padded.sizes[1])
      return Invalid("row ", row, " is longer than `padded`");
    parts.push_back(
        Viewed(padded, *Sliced(*Selected(padded.layout(), 0, row), 0, 0, rows->lengths[row])));
  }
  RETURN_IF_ERROR(call.Return(Concatenate(parts, 0)));
  return call.ReturnValue(Value::Jagged(call.TakeResults().front().tensor, rows));
}

absl::Status NeedsJagged(OpCall&) { return Invalid("it takes a jagged value"); }

constexpr OpEntry kOps[] = {
    {"nested_tensor_from_jagged", FromValues},
    {"nested_from_padded", FromPadded, kSavesIndices, kUnknown},
    {"values", NeedsJagged},
    {"offsets", NeedsJagged},
    {"to_padded_tensor", NeedsJagged, kSavesInputs, kUnknown},
};

}  // namespace

absl::StatusOr<Value> MakeJagged(Machine& machine, const Tensor& values, const Tensor& offsets,
                                 const std::optional<Tensor>& lengths) {
  if (values.rank() == 0 || values.batched != 0)
    return Invalid("the values must have a dimension, and not be batched");
  ASSIGN_OR_RETURN(auto rows, MakeRows(machine, values.sizes()[0], offsets, lengths));
  return Value::Jagged(values, std::move(rows));
}

OpTable JaggedOps() { return kOps; }

}  // namespace lockstep::reference
