#include <algorithm>
#include <utility>

#include "reference/numeric/forms.h"
#include "reference/numeric/functions.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/tables.h"

// Attention as the fused kernels compute it: in OpMath, dividing by the sum of the exponentials
// last, and with the exponentials and the scores' gradient rounded to the tensors' dtype.
namespace lockstep::reference {
namespace {

// The last two dimensions of `array` as rows, for each of the `batch` indices.
absl::StatusOr<std::vector<Elements>> BatchedRows(Array array, Shape batch, int64_t rows,
                                                  int64_t columns, bool transposed = false) {
  batch.insert(batch.end(), {rows, columns});
  RETURN_IF_ERROR(CheckSizes(batch));
  ASSIGN_OR_RETURN(array, Broadcast(std::move(array), batch));
  return Lanes(array, array.rank() - (transposed ? 2 : 1));
}

// What is added to the scores: minus infinity where a key is masked.
absl::StatusOr<Array> ReadMask(const OpCall& call, int64_t queries, int64_t keys) {
  const DType dtype = call.self().dtype;
  const auto allow = [&](bool allowed) { return Exact(allowed ? 0 : -kInfinity, dtype); };
  const bool is_causal = call.Bool("is_causal");
  if (!call.Has("attn_mask")) {
    return Tabulate(dtype, {queries, keys},
                    [&](const Shape& index) { return allow(!is_causal || index[1] <= index[0]); });
  }
  Array mask = call.Read("attn_mask");
  if (is_causal) return Invalid("it takes a mask or `is_causal`, not both");
  if (mask.rank() < 2) return Invalid("the mask needs two dimensions");
  if (mask.dtype == dtype) return mask;
  if (mask.dtype != DType::kBool) return Invalid("the mask must be bool or have the query's dtype");
  for (Element& x : mask.elements) x = x.exact() ? allow(x.integer != 0) : Unbounded(dtype);
  mask.dtype = dtype;
  return mask;
}

bool IsMasked(const Element& score) { return score.is(-kInfinity); }

// Appends the averages of the `columns` of the values under the softmax of the scores.
void Attend(const Elements& scores, std::span<const Elements> columns, DType dtype, Elements& out) {
  // Kernels use a fast exponential, and backward subtracts the rounded logarithm of the sum.
  constexpr double kExponentialRoundings = 40;
  const DType wide = OpMath(dtype);
  double peak = -kInfinity;
  for (const Element& score : scores) peak = std::max(peak, score.value);
  const Element zero = Exact(0, wide);
  Elements exponentials;
  Elements rounded;
  for (const Element& score : scores) {
    const double error = FormatOf(wide).roundoff * (kExponentialRoundings + 2 * std::abs(peak));
    const Element shifted = WithRoundedDerivative(score, dtype, 2) - (IsMasked(score) ? 0 : peak);
    exponentials.push_back(IsMasked(score) ? WithWeights(zero, {&score, 1}, {&zero, 1})
                                           : Exp(Widened(UnboundedUnlessFinite(shifted), error)));
    rounded.push_back(Cast(Loosened(Cast(exponentials.back(), dtype), 1), wide));
  }
  // A row with every key masked gives zeros.
  const bool is_empty = std::all_of(scores.begin(), scores.end(), IsMasked);
  const Element total = is_empty ? Exact(1, wide) : Sum(exponentials, wide);
  for (const Elements& column : columns)
    out.push_back(Cast(Dot(rounded, column, wide) / total, dtype));
}

absl::Status CheckOperands(const OpCall& call, const std::vector<Array>& operands) {
  for (const Array& operand : operands) {
    if (operand.rank() < 2 || operand.count() == 0 || operand.dtype != call.self().dtype) {
      return Invalid("query, key and value need one dtype, two dimensions and some elements");
    }
  }
  const auto size = [&](int operand, int from_end) {
    return operands[operand].sizes.end()[-from_end];
  };
  if (size(0, 1) != size(1, 1) || size(1, 2) != size(2, 2)) {
    return Invalid("the key's shape does not fit the query's and the value's");
  }
  // These get the fused kernels.
  return call.self().rank() == 4 ? CheckFirstOrderReverse(call) : absl::OkStatus();
}

Shape BatchSizes(const Array& array) { return {array.sizes.begin(), array.sizes.end() - 2}; }

absl::Status Attention(OpCall& call) {
  std::vector<Array> operands = {call.Read("query"), call.Read("key"), call.Read("value")};
  RETURN_IF_ERROR(CheckOperands(call, operands));
  const DType dtype = call.self().dtype;
  const DType wide = OpMath(dtype);
  const int64_t length = operands[0].sizes.end()[-2];
  const int64_t depth = operands[0].sizes.back();
  const int64_t count = operands[1].sizes.end()[-2];
  const int64_t width = operands[2].sizes.back();
  ASSIGN_OR_RETURN(Array mask, ReadMask(call, length, count));
  ASSIGN_OR_RETURN(Shape batch, BroadcastShapes(BatchSizes(operands[0]), BatchSizes(operands[1])));
  if (!Expanded(Layout::Contiguous(BatchSizes(mask)), batch).ok()) {
    return Invalid("a mask of shape ", ShapeText(mask.sizes), " does not fit the scores");
  }
  ASSIGN_OR_RETURN(batch, BroadcastShapes(batch, BatchSizes(operands[2])));
  RETURN_IF_ERROR(ChargeProduct(call, {ElementCount(batch), length, count, depth + width + 16}));

  for (Array& operand : operands) {
    // Kernels differ in whether they touch masked keys, and in whether they scale the query and
    // the key or their product.
    for (Element& x : operand.elements) x = Loosened(ToOpMath(UnboundedUnlessFinite(x)), 4);
    operand.dtype = wide;
  }
  ASSIGN_OR_RETURN(const auto queries, BatchedRows(operands[0], batch, length, depth));
  ASSIGN_OR_RETURN(const auto keys, BatchedRows(operands[1], batch, count, depth));
  ASSIGN_OR_RETURN(const auto values, BatchedRows(operands[2], batch, count, width, true));
  ASSIGN_OR_RETURN(const auto masks, BatchedRows(mask, batch, length, count));
  const Element scale = call.Has("scale")
                            ? Cast(call.Number("scale"), wide)
                            : Constant(1 / std::sqrt(static_cast<double>(depth)), wide);
  Array result{dtype, batch};
  result.sizes.insert(result.sizes.end(), {length, width});
  for (int64_t row = 0; row < queries.size(); ++row) {
    const int64_t entry = row / length;
    Elements scores;
    for (int64_t j = 0; j < count; ++j) {
      const Element product = Dot(queries[row], keys[entry * count + j], wide);
      scores.push_back(product * scale + ToOpMath(masks[row][j]));
    }
    Attend(scores, std::span(values).subspan(entry * width, width), dtype, result.elements);
    RETURN_IF_ERROR(call.machine().Charge(0));
  }
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {
    {"scaled_dot_product_attention", Attention, Backward::kSavesBoth, Strides::kUnknown},
};

}  // namespace

OpTable AttentionOps() { return kOps; }

}  // namespace lockstep::reference
