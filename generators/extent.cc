#include "generators/extent.h"

namespace lockstep::gen {

Extent Product(const Extents& shape) {
  Extent product(1);
  for (const Extent& extent : shape) {
    if (!extent.is_ragged()) product = product * extent;
  }
  return product;
}

bool IsConstant(const Extents& shape) {
  return std::all_of(shape.begin(), shape.end(),
                     [](const Extent& extent) { return extent.is_constant(); });
}

bool HasRagged(const Extents& shape) { return shape.size() > 1 && shape[1].is_ragged(); }

std::vector<int64_t> SizesInCall(const Extents& shape, int call) {
  std::vector<int64_t> sizes;
  sizes.reserve(shape.size());
  for (const Extent& extent : shape) sizes.push_back(extent[call]);
  return sizes;
}

bool BroadcastsTo(const Extents& shape, const Extents& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](const Extent& from, const Extent& to) { return from.is(1) || from == to; });
}

bool BroadcastWith(Extents& shape, const Extents& other) {
  const size_t common = std::min(shape.size(), other.size());
  const auto compatible = [](const Extent& a, const Extent& b) {
    return a == b || a.is(1) || b.is(1);
  };
  if (!std::equal(shape.rbegin(), shape.rbegin() + common, other.rbegin(), compatible))
    return false;
  shape.insert(shape.begin(), other.size() - common, Extent(1));
  for (size_t back = 1; back <= other.size(); ++back) {
    Extent& extent = shape[shape.size() - back];
    if (extent.is(1)) extent = other[other.size() - back];
  }
  return true;
}

}  // namespace lockstep::gen
