#include "oracles/tensors.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "program/data.h"
#include "program/listing.h"
#include "program/subnormals.h"

namespace lockstep {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kUndecidedShare = 0.1;

std::string TextAt(const ObservedTensor& tensor, size_t i) {
  if (!tensor.ints.empty()) return absl::StrCat(tensor.ints[i]);
  if (tensor.dtype == DType::kFloat64) return FloatText(tensor.reals[i]);
  return absl::StrFormat("%.9g", tensor.reals[i]);
}

std::vector<int64_t> Unravel(int64_t flat, const std::vector<int64_t>& sizes) {
  std::vector<int64_t> index(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim]) index[dim] = flat % sizes[dim];
  return index;
}

std::optional<ElementDifference> CompareElements(const ObservedTensor& expected,
                                                 const ObservedTensor& actual,
                                                 ElementCounts& counts) {
  const size_t count = expected.element_count();
  const double scale = expected.radii.empty() ? 0 : ScaleOf(expected);
  ElementDifference difference{.sizes = expected.sizes, .total = static_cast<int64_t>(count)};
  if (expected.dtype == DType::kComplex64) difference.sizes.push_back(2);
  const double negligible = expected.dtype == DType::kFloat64 ? 0 : kUnderflowRadius;
  size_t worst = 0;
  double worst_excess = 0;
  for (size_t i = 0; i < count; ++i) {
    const double radius = RadiusAt(expected, i);
    const bool unbounded = !std::isfinite(radius);
    const double size = std::max(std::abs(ValueAt(expected, i)), scale);
    const bool undecided = unbounded || radius > std::max(kUndecidedShare * size, negligible);
    // A wide bound is still a bound: an undecided element can be wrong.
    const double excess = unbounded ? 0 : ErrorAt(expected, actual, i) - radius;
    counts.undecided += undecided;
    difference.wrong += excess > 0;
    if (excess > worst_excess) {
      worst = i;
      worst_excess = excess;
    }
    if (i < ElementDifference::kMaxMapSize)
      difference.map += excess > 0 ? 'X' : undecided ? '?' : '.';
  }
  counts.compared += difference.total;
  if (difference.wrong == 0) return std::nullopt;
  difference.worst_index = Unravel(static_cast<int64_t>(worst), difference.sizes);
  difference.expected = TextAt(expected, worst);
  difference.actual = TextAt(actual, worst);
  difference.radius = RadiusAt(expected, worst);
  return difference;
}

}  // namespace

double RadiusAt(const ObservedTensor& tensor, size_t i) {
  return tensor.radii.empty() ? 0 : tensor.radii[i];
}

double ValueAt(const ObservedTensor& tensor, size_t i) {
  return tensor.ints.empty() ? tensor.reals[i] : static_cast<double>(tensor.ints[i]);
}

double ErrorAt(const ObservedTensor& expected, const ObservedTensor& actual, size_t i) {
  if (!expected.ints.empty()) {
    const int64_t wanted = expected.ints[i];
    const int64_t got = actual.ints[i];
    const auto tie = expected.alternatives.find(static_cast<int64_t>(i));
    if (tie != expected.alternatives.end() &&
        std::find(tie->second.begin(), tie->second.end(), got) != tie->second.end()) {
      return 0;
    }
    // Unsigned, so that the distance between the limits of int64 does not overflow.
    return static_cast<double>(static_cast<uint64_t>(std::max(wanted, got)) -
                               static_cast<uint64_t>(std::min(wanted, got)));
  }
  const double wanted = expected.reals[i];
  const double got = actual.reals[i];
  if (wanted == got || (std::isnan(wanted) && std::isnan(got))) return 0;
  const double error = std::abs(wanted - got);
  return std::isnan(error) ? kInfinity : error;
}

bool HaveSameForm(const ObservedTensor& a, const ObservedTensor& b) {
  return a.sizes == b.sizes && a.reals.size() == b.reals.size() && a.ints.size() == b.ints.size();
}

void AllowDeviations(const ObservedTensor& other, double times, ObservedTensor& expected) {
  if (!HaveSameForm(expected, other)) return;
  for (size_t i = 0; i < expected.element_count(); ++i) {
    const bool overflows_alike =
        !expected.reals.empty() && std::isinf(expected.reals[i]) &&
        NearestRepresentable(other.reals[i], expected.dtype) == expected.reals[i];
    const double radius = overflows_alike ? 0 : times * ErrorAt(expected, other, i);
    if (radius <= RadiusAt(expected, i)) continue;
    expected.radii.resize(expected.element_count());
    expected.radii[i] = radius;
  }
}

double ScaleOf(const ObservedTensor& tensor) {
  // Long double has the range for the square of any double.
  long double squares = 0;
  int64_t count = 0;
  for (size_t i = 0; i < tensor.element_count(); ++i) {
    const long double value = ValueAt(tensor, i);
    if (!std::isfinite(value) || !std::isfinite(RadiusAt(tensor, i))) continue;
    squares += value * value;
    ++count;
  }
  return count == 0 ? 0 : static_cast<double>(std::sqrt(squares / count));
}

std::string ListText(const std::vector<int64_t>& values) {
  return absl::StrCat("[", absl::StrJoin(values, ", "), "]");
}

std::optional<TensorMismatch> CompareTensors(const ObservedTensor& expected,
                                             const ObservedTensor& actual, ElementCounts& counts) {
  if (expected.sizes != actual.sizes) {
    return TensorMismatch{DivergenceKind::kShape,
                          absl::StrCat("has shape ", ListText(actual.sizes), ", expected ",
                                       ListText(expected.sizes))};
  }
  if (expected.dtype != actual.dtype) {
    return TensorMismatch{
        DivergenceKind::kDType,
        absl::StrCat("is ", DTypeName(actual.dtype), ", expected ", DTypeName(expected.dtype))};
  }
  if (expected.reals.size() != actual.reals.size() || expected.ints.size() != actual.ints.size()) {
    return TensorMismatch{DivergenceKind::kShape,
                          absl::StrCat("has ", actual.element_count(), " elements, expected ",
                                       expected.element_count())};
  }
  std::optional<ElementDifference> difference = CompareElements(expected, actual, counts);
  if (!difference) return std::nullopt;
  std::string message = absl::StrCat(
      "is wrong in ", difference->wrong, " of ", difference->total,
      " elements: ", difference->worst_index.empty() ? "it" : ListText(difference->worst_index),
      " is ", difference->actual, ", expected ", difference->expected,
      difference->radius > 0 ? absl::StrFormat(" +- %.2g", difference->radius) : "");
  return TensorMismatch{DivergenceKind::kValue, std::move(message), std::move(difference)};
}

}  // namespace lockstep
