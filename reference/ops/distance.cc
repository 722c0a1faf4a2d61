#include <algorithm>
#include <utility>

#include "reference/numeric/forms.h"
#include "reference/numeric/functions.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

constexpr int64_t kStepsPerTerm = 8;

// Past this many rows, cdist expands the square of the Euclidean distance into a matrix product.
constexpr int64_t kMostRowsWithoutExpansion = 25;

// Backward sums over `rows` multiples of each point before it subtracts them.
Element ExpandedEuclidean(const Elements& a, const Elements& b, int64_t rows, DType dtype) {
  const double roundoff = FormatOf(dtype).roundoff;
  Elements differences;
  double scale = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double size = a[i].magnitude() + b[i].magnitude();
    differences.push_back(
        Widened(UnboundedUnlessFinite(a[i] - b[i]), (4 + rows / 2.0) * roundoff * size));
    scale += size * size;
  }
  const Element square = Dot(differences, differences, dtype);
  return Sqrt(NonNegative(Widened(square, (4.0 + a.size()) * roundoff * scale)));
}

Element Distance(const Elements& a, const Elements& b, double p, DType dtype) {
  Elements gaps;
  for (size_t i = 0; i < a.size(); ++i) {
    // Where the points coincide, the gradient is zero for every p.
    const Element gap = Abs(UnboundedUnlessFinite(a[i] - b[i]));
    if (!gap.is(0)) gaps.push_back(gap);
  }
  if (gaps.empty()) return Exact(0, dtype);
  if (!AllFinite(gaps)) {
    Elements both = a;
    both.insert(both.end(), b.begin(), b.end());
    return Undecided(dtype, both);
  }
  if (p == kInfinity) return Extremum(gaps, Extreme::kMax, TieGradient::kToAny);
  for (Element& gap : gaps) {
    gap = p == 0 ? Cast(Boolean(IsNonzero(gap)), dtype) : PowScalar(gap, Constant(p, dtype));
  }
  const Element sum = NonNegative(Sum(gaps, dtype));
  if (p == 0 || p == 1) return sum;
  // Backward divides by a power of the rounded distance.
  const Element root = p == 2 ? Sqrt(sum) : PowScalar(sum, Constant(1 / p, dtype));
  return WithRoundedDerivative(root, dtype, std::ceil(8 + 4 * p));
}

absl::StatusOr<double> ReadOrder(const OpCall& call) {
  RETURN_IF_ERROR(CheckFirstOrderReverse(call));
  const Element& p = call.Number("p");
  if (!p.exact() || !(p.value >= 0)) return Invalid("`p` must be exact and not negative");
  return p.value;
}

absl::Status CDist(OpCall& call) {
  ASSIGN_OR_RETURN(const double p, ReadOrder(call));
  Array points[] = {call.Read("x1"), call.Read("x2")};
  const DType dtype = points[0].dtype;
  if (points[0].rank() < 2 || points[1].rank() < 2 || points[1].dtype != dtype ||
      points[0].sizes.back() != points[1].sizes.back()) {
    return Invalid("it needs two matrices with one dtype and equally long rows");
  }
  const auto batch_of = [](const Array& array) {
    return Shape(array.sizes.begin(), array.sizes.end() - 2);
  };
  ASSIGN_OR_RETURN(const Shape batch, BroadcastShapes(batch_of(points[0]), batch_of(points[1])));
  Array result{dtype, batch};
  std::vector<Elements> rows[2];
  for (int side = 0; side < 2; ++side) {
    Shape sizes = batch;
    sizes.insert(sizes.end(), points[side].sizes.end() - 2, points[side].sizes.end());
    result.sizes.push_back(sizes.end()[-2]);
    RETURN_IF_ERROR(CheckSizes(sizes));
    ASSIGN_OR_RETURN(const Array expanded, Broadcast(points[side], sizes));
    rows[side] = Lanes(expanded, expanded.rank() - 1);
  }
  RETURN_IF_ERROR(
      ChargeProduct(call, {ElementCount(result.sizes), points[0].sizes.back() + 1, kStepsPerTerm}));
  const int64_t first_count = result.sizes.end()[-2];
  const int64_t second_count = result.sizes.back();
  const int64_t most = std::max(first_count, second_count);
  for (int64_t i = 0; i < rows[0].size(); ++i) {
    for (int64_t j = 0; j < second_count; ++j) {
      const Elements& other = rows[1][i / first_count * second_count + j];
      result.elements.push_back(p == 2 && most > kMostRowsWithoutExpansion
                                    ? ExpandedEuclidean(rows[0][i], other, most, dtype)
                                    : Distance(rows[0][i], other, p, dtype));
    }
  }
  return call.Return(std::move(result));
}

absl::Status PDist(OpCall& call) {
  ASSIGN_OR_RETURN(const double p, ReadOrder(call));
  const Array points = call.Read("input");
  if (points.rank() != 2) return Invalid("the input must be a matrix");
  RETURN_IF_ERROR(
      ChargeProduct(call, {points.sizes[0], points.sizes[0], points.sizes[1] + 1, kStepsPerTerm}));
  const std::vector<Elements> rows = Lanes(points, 1);
  Array result{points.dtype};
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = i + 1; j < rows.size(); ++j) {
      result.elements.push_back(Distance(rows[i], rows[j], p, points.dtype));
    }
  }
  result.sizes = {result.count()};
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {{"cdist", CDist}, {"pdist", PDist}};

}  // namespace

OpTable DistanceOps() { return kOps; }

}  // namespace lockstep::reference
