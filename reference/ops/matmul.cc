#include "reference/ops/matmul.h"

#include <algorithm>
#include <utility>

#include "program/status.h"
#include "reference/numeric/accumulator.h"
#include "reference/numeric/arithmetic.h"

namespace lockstep::reference {
namespace {

// Vectors of one length, one after the other. They go on the tape once, not once for each product.
struct Vectors {
  Elements elements;
  int64_t length = 0;
  uint32_t first_stored = 0;

  ElementSpan operator[](int64_t i) const {
    return {elements.data() + i * length, static_cast<size_t>(length)};
  }
};

// BLAS may scale a factor of each term by alpha, and those roundings remain where the terms cancel.
double ScalingError(ElementSpan a, ElementSpan b, const Element& alpha, DType precision) {
  double total = 0;
  bool is_exact = true;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!a[i].finite() || !b[i].finite()) continue;
    const Element term = Cast(Detached(a[i]), precision) * Cast(Detached(b[i]), precision);
    is_exact = is_exact && (term * Cast(alpha, precision)).exact();
    total += a[i].magnitude() * b[i].magnitude();
  }
  return is_exact ? 0 : FormatOf(precision).roundoff * alpha.magnitude() * total;
}

Element Entry(Tape* tape, const Vectors& rows, int64_t row, const Vectors& columns, int64_t column,
              DType dtype, const Element* addend, const Element& alpha) {
  const ElementSpan a = rows[row];
  const ElementSpan b = columns[column];
  if (!IsFloating(dtype)) {
    const Element product = Dot(a, b, dtype);
    return addend != nullptr ? alpha * product + *addend : product;
  }
  Accumulator sum(OpMath(dtype));
  for (size_t i = 0; i < a.size(); ++i) sum.AddProduct(a[i], b[i]);
  Element product = sum.Total(dtype);
  if (tape != nullptr) {
    product = tape->Record(product, Node::Kind::kDot, rows.first_stored + row * rows.length,
                           rows.length, columns.first_stored + column * rows.length);
  }
  if (addend == nullptr) return product;
  const double scaling_error = alpha.is(1) ? 0 : ScalingError(a, b, alpha, OpMath(dtype));
  if (!alpha.is(1) && (scaling_error > 0 || !(alpha * Detached(product)).exact())) {
    sum.Add(Rounded(0, 0, OpMath(dtype)));
  }
  sum.Add(*addend);
  // Backward scales by alpha after it has rounded the product.
  const Element slope = std::abs(alpha.value) == 1 ? alpha : Loosened(alpha, 1);
  const Element scaled =
      alpha.is(1) ? product : WithWeights(alpha * Detached(product), {&product, 1}, {&slope, 1});
  return Widened(scaled + *addend,
                 scaling_error + sum.OrderError() * std::max(1.0, alpha.magnitude()));
}

}  // namespace

absl::StatusOr<Array> MatMul(Machine& machine, Array a, Array b, const Addend* addend) {
  if (a.rank() == 0 || b.rank() == 0) return Invalid("an operand is 0-d");
  if (a.dtype != b.dtype || (addend != nullptr && addend->values.dtype != a.dtype)) {
    return Invalid("the operands must have one dtype");
  }
  const int64_t depth = a.sizes.back();
  if (depth != b.sizes[std::max(b.rank() - 2, 0)]) {
    return Invalid("shapes ", ShapeText(a.sizes), " and ", ShapeText(b.sizes), " do not multiply");
  }
  const auto batch_of = [](const Array& x) {
    return Shape(x.sizes.begin(), x.sizes.end() - std::min(x.rank(), 2));
  };
  ASSIGN_OR_RETURN(const Shape batch, BroadcastShapes(batch_of(a), batch_of(b)));
  Array result{a.dtype, batch};
  const int64_t height = a.rank() > 1 ? result.sizes.emplace_back(a.sizes[a.rank() - 2]) : 1;
  const int64_t width = b.rank() > 1 ? result.sizes.emplace_back(b.sizes.back()) : 1;
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  RETURN_IF_ERROR(machine.Charge(ElementCount(result.sizes) * depth));
  Array added;
  if (addend != nullptr) {
    ASSIGN_OR_RETURN(added, Broadcast(addend->values, result.sizes));
  }

  // A matrix that is broadcast over a batch may get a rounded gradient from each entry.
  for (Array* operand : {&a, &b}) {
    if (b.rank() <= 2) break;
    Shape sizes = batch;
    sizes.insert(sizes.end(), operand->sizes.begin() + batch_of(*operand).size(),
                 operand->sizes.end());
    ASSIGN_OR_RETURN(*operand, Broadcast(std::move(*operand), sizes));
  }
  const bool b_is_batched = b.rank() > 2;
  if (b.rank() > 1) b = Viewed(b, *DimMoved(b.layout(), -2, -1));
  Vectors rows{Shared(std::move(a.elements)), depth};
  Vectors columns{Shared(std::move(b.elements)), depth};
  Tape* tape = TapeOf(rows.elements) != nullptr ? TapeOf(rows.elements) : TapeOf(columns.elements);
  if (tape != nullptr) {
    rows.first_stored = tape->Store(rows.elements);
    columns.first_stored = tape->Store(columns.elements);
  }
  const Element alpha = addend != nullptr ? addend->alpha : Element();
  for (int64_t i = 0, count = ElementCount(result.sizes); i < count; ++i) {
    RETURN_IF_ERROR(machine.Charge(0));
    const int64_t row = i / width;
    const int64_t column = (b_is_batched ? row / height * width : 0) + i % width;
    result.elements.push_back(Entry(tape, rows, row, columns, column, result.dtype,
                                    addend != nullptr ? &added.elements[i] : nullptr, alpha));
  }
  return result;
}

}  // namespace lockstep::reference
