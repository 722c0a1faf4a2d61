#include <algorithm>
#include <utility>

#include "reference/numeric/forms.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// Where each bag starts among the flattened indices, and where the last one ends.
absl::StatusOr<Shape> BagBounds(const OpCall& call, const Array& indices) {
  Shape bounds;
  if (indices.rank() == 2 && !call.Has("offsets") && indices.sizes[1] > 0) {
    for (int64_t bag = 0; bag < indices.sizes[0]; ++bag) bounds.push_back(bag * indices.sizes[1]);
  } else if (indices.rank() == 1 && call.Has("offsets")) {
    const Array offsets = call.Read("offsets");
    if (offsets.rank() != 1 || offsets.dtype != indices.dtype) {
      return Invalid("the offsets must be a vector of the indices' dtype");
    }
    ASSIGN_OR_RETURN(bounds, ExactIntegers(offsets));
  } else {
    return Invalid("it needs a matrix of indices, or a vector with offsets");
  }
  bounds.push_back(indices.count());
  if (bounds.size() < 2 || bounds.front() != 0 || !std::is_sorted(bounds.begin(), bounds.end())) {
    return Invalid("the offsets must rise from 0 to at most the number of indices");
  }
  return bounds;
}

Element ReduceBag(Elements bag, const std::string& mode, DType dtype) {
  if (bag.empty()) return Exact(0, dtype);
  if (mode == "max") {
    // The kernels keep or skip a NaN depending on its position.
    for (Element& x : bag) x = x.is_nan() ? UnboundedUnlessFinite(x) : x;
    return Extremum(bag, Extreme::kMax, TieGradient::kToAny);
  }
  const Element sum = NarrowSum(bag, dtype);
  if (mode == "sum") return sum;
  return WithRoundedDerivative(sum / static_cast<double>(bag.size()), dtype, 1);
}

absl::Status EmbeddingBag(OpCall& call) {
  RETURN_IF_ERROR(CheckFirstOrderReverse(call));
  const Array input = call.Read("input");
  const Array weight = call.Read("weight");
  if (input.dtype != DType::kInt32 && input.dtype != DType::kInt64) {
    return Invalid("the indices must be int32 or int64");
  }
  if (weight.rank() != 2 || !IsFloating(weight.dtype) || weight.count() == 0) {
    return Invalid("the weight must be a floating-point matrix that is not empty");
  }
  ASSIGN_OR_RETURN(const Shape bounds, BagBounds(call, input));
  ASSIGN_OR_RETURN(const Shape indices, ExactIntegers(input));
  for (const int64_t index : indices) {
    if (index < 0 || index >= weight.sizes[0]) return Invalid("index ", index, " is out of range");
  }
  RETURN_IF_ERROR(ChargeProduct(call, {input.count(), weight.sizes[1]}));
  return call.Return(
      Tabulate(weight.dtype, {std::ssize(bounds) - 1, weight.sizes[1]}, [&](const Shape& at) {
        Elements bag;
        for (int64_t i = bounds[at[0]]; i < bounds[at[0] + 1]; ++i)
          bag.push_back(weight.at({indices[i], at[1]}));
        return ReduceBag(std::move(bag), call.String("mode"), weight.dtype);
      }));
}

constexpr OpEntry kOps[] = {
    {"embedding_bag", EmbeddingBag, Backward::kSavesInputs, Strides::kContiguous}};

}  // namespace

OpTable EmbeddingBagOps() { return kOps; }

}  // namespace lockstep::reference
