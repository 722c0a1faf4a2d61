#include <algorithm>
#include <numeric>
#include <utility>

#include "reference/numeric/forms.h"
#include "reference/numeric/interpolation.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// Where an element may lie in the sorted order. Long double holds every int64, and has room for
// NaN above infinity.
struct KeyRange {
  long double low;
  long double high;
};

KeyRange KeysOf(const Element& x, bool descending) {
  constexpr long double kInfinityKey = 0x1p1100L;
  constexpr long double kNaNKey = 2 * kInfinityKey;
  KeyRange keys = {x.low(), x.high()};
  if (x.unbounded()) {
    keys = {-kInfinityKey, kNaNKey};
  } else if (!IsFloating(x.dtype) && x.exact()) {
    keys.low = keys.high = x.integer;
  } else if (!x.finite()) {
    keys.low = keys.high = x.is_nan() ? kNaNKey : x.value > 0 ? kInfinityKey : -kInfinityKey;
  }
  return descending ? KeyRange{-keys.high, -keys.low} : keys;
}

struct SortedLane {
  Elements values;
  // The positions of the elements, in runs whose inner order is open.
  std::vector<Shape> runs;
};

Element HullOf(const Elements& elements) {
  return std::accumulate(elements.begin(), elements.end(), Detached(elements.front()), Hull);
}

// Gives `results` the derivative of an unknown permutation of `operands`.
Elements AsAnyPermutation(Elements results, const Elements& operands) {
  const JointRule::Map any = [](const Elements&, const Elements&, const Elements& directions) {
    return AsAnyPermutation(Elements(directions.size(), HullOf(directions)), directions);
  };
  return WithJointRule(std::move(results), operands, {.pull = any, .push = any});
}

// The k-th smallest lies between the k-th smallest lower bound and the k-th smallest upper bound.
Elements OrderStatistics(const Elements& run, bool descending) {
  const Element hull = HullOf(run);
  Elements statistics(run.size(), hull);
  if (!hull.finite() || hull.exact()) return statistics;
  std::vector<double> lows;
  std::vector<double> highs;
  for (const Element& x : run) {
    lows.push_back(x.low());
    highs.push_back(x.high());
  }
  std::sort(lows.begin(), lows.end());
  std::sort(highs.begin(), highs.end());
  for (size_t k = 0; k < run.size(); ++k) statistics[k] = Between(lows[k], highs[k], hull.dtype);
  if (descending) std::reverse(statistics.begin(), statistics.end());
  return statistics;
}

SortedLane SortLane(const Elements& lane, bool descending, bool stable) {
  std::vector<KeyRange> keys;
  for (const Element& x : lane) keys.push_back(KeysOf(x, descending));
  Shape order(lane.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return keys[a].low < keys[b].low; });
  SortedLane sorted;
  for (size_t first = 0, end = 0; first < order.size(); first = end) {
    long double reach = keys[order[first]].high;
    Elements run;
    for (; end < order.size() && keys[order[end]].low <= reach; ++end) {
      reach = std::max(reach, keys[order[end]].high);
      run.push_back(lane[order[end]]);
    }
    if (run.size() == 1 || (stable && reach == keys[order[first]].low)) {
      for (size_t i = first; i < end; ++i) sorted.runs.push_back({order[i]});
    } else {
      sorted.runs.emplace_back(order.begin() + first, order.begin() + end);
      run = AsAnyPermutation(OrderStatistics(run, descending), run);
    }
    sorted.values.insert(sorted.values.end(), run.begin(), run.end());
  }
  return sorted;
}

struct SortRequest {
  bool descending;
  bool stable = false;
  bool with_values = true;
  std::optional<int64_t> kept;
};

absl::Status SortAlongDim(OpCall& call, const SortRequest& request) {
  const Array input = call.Read("input");
  ASSIGN_OR_RETURN(const int dim, WrapDim(call.Int("dim"), input.rank()));
  const int64_t kept = request.kept.value_or(input.size(dim));
  if (kept < (input.rank() == 0 ? 1 : 0) || kept > input.size(dim)) {
    return Invalid("it cannot take ", kept, " of ", input.size(dim), " elements");
  }
  std::vector<Elements> values;
  std::vector<Elements> indices;
  for (const Elements& lane : Lanes(input, dim)) {
    SortedLane sorted = SortLane(lane, request.descending, request.stable);
    Elements& index = indices.emplace_back();
    for (const Shape& run : sorted.runs) {
      if (index.size() < kept) index.insert(index.end(), run.size(), call.machine().TiedIndex(run));
    }
    values.push_back(std::move(sorted.values));
  }
  Shape sizes = input.sizes;
  if (!sizes.empty()) sizes[dim] = kept;
  if (request.with_values) RETURN_IF_ERROR(call.Return(FromLanes(input.dtype, sizes, dim, values)));
  return call.Return(FromLanes(DType::kInt64, sizes, dim, indices));
}

absl::Status Sort(OpCall& call, bool with_values) {
  return SortAlongDim(call, {call.Bool("descending"), call.Bool("stable"), with_values});
}

absl::Status TopK(OpCall& call) {
  return SortAlongDim(call, {.descending = call.Bool("largest"), .kept = call.Int("k")});
}

// The sorted elements that make up the quantile of `rank`.
Taps QuantileTaps(const Element& rank, const std::string& interpolation) {
  const auto rounded = [&](double (*round)(double)) {
    return OneOf(std::llrint(round(rank.low())), std::llrint(round(rank.high())), rank.dtype);
  };
  if (interpolation == "lower") return rounded(std::floor);
  if (interpolation == "higher") return rounded(std::ceil);
  if (interpolation == "nearest") return rounded(std::nearbyint);
  if (interpolation == "linear") return LinearTaps(rank);
  Taps taps = rounded(std::floor);
  for (const Tap& tap : rounded(std::ceil)) taps.push_back(tap);
  for (Tap& tap : taps) tap.weight = Loosened(tap.weight * 0.5, 4);
  return taps;
}

Element QuantileOf(const Elements& lane, const Taps& taps) {
  const DType dtype = lane.front().dtype;
  const auto is_nan = [](const Element& x) { return x.is_nan(); };
  const auto may_be_nan = [](const Element& x) { return IsNan(x) != Truth::kNo; };
  if (std::none_of(lane.begin(), lane.end(), may_be_nan)) {
    return Blend(SortLane(lane, false, false).values, taps, dtype);
  }
  Element result =
      std::any_of(lane.begin(), lane.end(), is_nan) ? Exact(kNaN, dtype) : Unbounded(dtype);
  result.node = Undecided(dtype, lane).node;
  return result;
}

absl::Status Quantile(OpCall& call) {
  const Array input = call.Read("input");
  const Element& q = call.Number("q");
  if (input.count() == 0) return Invalid("the input is empty");
  if (!(q.low() >= 0 && q.high() <= 1)) return Invalid("`q` must lie in [0, 1]");
  std::vector<bool> along(input.rank(), true);
  if (call.Has("dim")) {
    ASSIGN_OR_RETURN(along, DimMask({call.Int("dim")}, input.rank()));
  }
  const std::vector<Elements> lanes = Lanes(input, along);
  const int64_t count = std::ssize(lanes.front());
  const Element rank = Cast(q, input.dtype) * static_cast<double>(count - 1);
  const Taps taps = Clamped(QuantileTaps(rank, call.String("interpolation")), count);
  Array result{input.dtype};
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (!along[dim] || call.Bool("keepdim"))
      result.sizes.push_back(along[dim] ? 1 : input.sizes[dim]);
  }
  for (const Elements& lane : lanes) result.elements.push_back(QuantileOf(lane, taps));
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {
    {"sort", [](OpCall& call) { return Sort(call, true); }, Backward::kSavesIndices},
    {"argsort", [](OpCall& call) { return Sort(call, false); }, Backward::kConstant},
    {"topk", TopK, Backward::kSavesIndices},
    {"quantile", Quantile},
};

}  // namespace

OpTable SortingOps() { return kOps; }

}  // namespace lockstep::reference
