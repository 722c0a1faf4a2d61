#include "reference/numeric/forms.h"

#include <algorithm>

namespace lockstep::reference {

Element Covering(Element x, const Element& other) {
  if (x.finite() && other.finite()) {
    return Widened(x, std::max(0.0, std::abs(other.value - x.value) + other.radius - x.radius));
  }
  Element hull = Hull(x, other);
  hull.node = x.node;
  return hull;
}

Element UnboundedUnlessFinite(const Element& x) {
  if (x.finite()) return x;
  Element unbounded = Unbounded(x.dtype);
  unbounded.node = x.node;
  return unbounded;
}

bool AllFinite(ElementSpan elements) {
  return std::all_of(elements.begin(), elements.end(), [](const Element& x) { return x.finite(); });
}

Element Undecided(DType dtype, ElementSpan operands) {
  return WithWeights(Unbounded(dtype), operands, Elements(operands.size(), Unbounded(dtype)));
}

Element WithRoundedDerivative(const Element& x, DType dtype, double roundings) {
  const Partial partial = [](const Element& g, const Site& at) {
    return Cast(Loosened(Cast(g, at.b.dtype), at.b.value), g.dtype);
  };
  return WithFormula(x, partial, {x}, {Exact(roundings, dtype)});
}

}  // namespace lockstep::reference
