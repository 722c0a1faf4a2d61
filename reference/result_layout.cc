#include "reference/result_layout.h"

#include <algorithm>
#include <optional>

namespace lockstep::reference {
namespace {

using Order = std::vector<int>;

int LongDims(const Shape& sizes) {
  return static_cast<int>(
      std::count_if(sizes.begin(), sizes.end(), [](int64_t n) { return n > 1; }));
}

// In the numbering of a result of that rank. None if it is not known or not clear.
std::optional<Order> OrderOf(const Tensor& operand, int rank) {
  if (operand.trust == LayoutTrust::kUnknown && LongDims(operand.sizes()) > 1) return std::nullopt;
  std::optional<Order> order = operand.layout.StrideOrder();
  if (order) {
    for (int& dim : *order) dim += rank - operand.rank();
  }
  return order;
}

bool IsSubsequence(const Order& part, const Order& whole) {
  auto next = whole.begin();
  return std::all_of(part.begin(), part.end(), [&](int dim) {
    next = std::find(next, whole.end(), dim);
    return next != whole.end();
  });
}

std::optional<Order> PointwiseOrder(const Shape& sizes, const std::vector<const Tensor*>& operands,
                                    bool first_decides) {
  const int rank = static_cast<int>(sizes.size());
  std::vector<Order> orders;
  for (const Tensor* operand : operands) {
    if (LongDims(operand->sizes()) < 2) continue;
    const std::optional<Order> order = OrderOf(*operand, rank);
    if (!order) return std::nullopt;
    // Size-1 dimensions, whose strides are not modelled, can upset PyTorch's sort.
    if (first_decides && orders.empty() && order->size() == sizes.size()) return order;
    orders.push_back(*order);
  }
  const auto complete = std::find_if(orders.begin(), orders.end(), [&](const Order& order) {
    return static_cast<int>(order.size()) == LongDims(sizes);
  });
  if (complete == orders.end()) {
    // With nothing to sort by, the dimensions stay in their order.
    const auto is_plain = [](const Order& order) {
      return std::is_sorted(order.begin(), order.end());
    };
    const bool all_plain = std::all_of(orders.begin(), orders.end(), is_plain);
    return all_plain && LongDims(sizes) == rank ? Layout::Contiguous(sizes).StrideOrder()
                                                : std::nullopt;
  }
  const auto agrees = [&](const Order& order) { return IsSubsequence(order, *complete); };
  return std::all_of(orders.begin(), orders.end(), agrees) ? std::optional(*complete)
                                                           : std::nullopt;
}

}  // namespace

TrustedLayout ResultLayout(Strides rule, const Shape& sizes,
                           const std::vector<const Tensor*>& operands) {
  const auto contiguous = [&](LayoutTrust trust) {
    return TrustedLayout{Layout::Contiguous(sizes), trust};
  };
  if (rule == Strides::kFactory) return contiguous(LayoutTrust::kFixed);
  if (rule == Strides::kUnknown) return contiguous(LayoutTrust::kUnknown);
  const bool has_one_layout = LongDims(sizes) < 2 || ElementCount(sizes) == 0;
  if (rule == Strides::kContiguous || has_one_layout) return contiguous(LayoutTrust::kEager);
  if (rule == Strides::kContiguousIfInputsAre) {
    const bool all_are = std::all_of(operands.begin(), operands.end(), [](const Tensor* operand) {
      return operand->trust != LayoutTrust::kUnknown && operand->layout.IsContiguous();
    });
    return contiguous(all_are ? LayoutTrust::kEager : LayoutTrust::kUnknown);
  }
  const std::optional<Order> order =
      rule == Strides::kPreserved ? OrderOf(*operands.front(), operands.front()->rank())
                                  : PointwiseOrder(sizes, operands, rule == Strides::kPointwise);
  if (!order) return contiguous(LayoutTrust::kUnknown);
  return {Layout::Dense(sizes, *order), LayoutTrust::kEager};
}

}  // namespace lockstep::reference
