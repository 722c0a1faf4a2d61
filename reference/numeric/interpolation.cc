#include "reference/numeric/interpolation.h"

#include <algorithm>

#include "reference/numeric/forms.h"
#include "reference/numeric/functions.h"

namespace lockstep::reference {

Taps LinearTaps(const Element& coordinate) {
  // The form a + w * (b - a) errs by a few roundings of |a| and |b|, however small a weight is.
  const double slack = 4 * FormatOf(coordinate.dtype).roundoff;
  const auto last = static_cast<int64_t>(std::floor(coordinate.high())) + 1;
  Taps taps;
  for (auto i = static_cast<int64_t>(std::floor(coordinate.low())); i <= last; ++i) {
    const Element weight = Relu(1 - Abs(coordinate - static_cast<double>(i)));
    taps.push_back({i, WithRoundedDerivative(Widened(weight, slack), weight.dtype, 4)});
  }
  return taps;
}

Taps OneOf(int64_t first, int64_t last, DType dtype) {
  Taps taps;
  for (int64_t i = first; i <= last; ++i) taps.push_back({i, Between(first == last, 1, dtype)});
  return taps;
}

Taps Clamped(Taps taps, int64_t size) {
  for (Tap& tap : taps) tap.position = std::clamp<int64_t>(tap.position, 0, size - 1);
  return taps;
}

Taps OuterProduct(const Taps& outer, const Taps& inner, int64_t size) {
  Taps taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner)
      taps.push_back({a.position * size + b.position, a.weight * b.weight});
  }
  return taps;
}

Element Blend(ElementSpan sequence, const Taps& taps, DType dtype) {
  if (taps.size() == 1 && taps[0].weight.is(1)) return sequence[taps[0].position];
  Elements values;
  Elements weights;
  for (const Tap& tap : taps) {
    values.push_back(UnboundedUnlessFinite(sequence[tap.position]));
    weights.push_back(tap.weight);
  }
  return Dot(values, weights, dtype);
}

}  // namespace lockstep::reference
