#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace lockstep::gen {

inline constexpr int kMaxGeneratedCalls = 4;

// An integer that may differ from call to call, most often the size of a dimension.
class Extent {
 public:
  Extent() = default;
  explicit Extent(int64_t value) { values_.fill(value); }

  // Slots past the last call repeat the first, so that no operation needs the number of calls.
  template <typename ValueOfCall>
  static Extent PerCall(int calls, ValueOfCall value_of_call) {
    Extent extent(value_of_call(0));
    for (int call = 1; call < calls; ++call) extent.values_[call] = value_of_call(call);
    return extent;
  }

  // In a shape, a negative extent stands for the ragged dimension with this id.
  static Extent Ragged(int id) { return Extent(-1 - id); }
  bool is_ragged() const { return values_[0] < 0; }

  int64_t operator[](int call) const { return values_[call]; }
  int64_t min() const { return *std::min_element(values_.begin(), values_.end()); }
  int64_t max() const { return *std::max_element(values_.begin(), values_.end()); }
  bool is_constant() const { return is(values_[0]); }
  bool is(int64_t value) const { return *this == Extent(value); }

  template <typename Combine>
  Extent Zip(const Extent& other, Combine combine) const {
    return PerCall(kMaxGeneratedCalls,
                   [&](int call) { return combine(values_[call], other[call]); });
  }
  Extent operator+(const Extent& other) const {
    return Zip(other, [](int64_t a, int64_t b) { return a + b; });
  }
  Extent operator-(const Extent& other) const {
    return Zip(other, [](int64_t a, int64_t b) { return a - b; });
  }
  Extent operator*(const Extent& other) const {
    return Zip(other, [](int64_t a, int64_t b) { return a * b; });
  }
  Extent operator/(const Extent& other) const {
    return Zip(other, [](int64_t a, int64_t b) { return b == 0 ? 0 : a / b; });
  }
  bool operator==(const Extent&) const = default;

 private:
  std::array<int64_t, kMaxGeneratedCalls> values_ = {};
};

using Extents = std::vector<Extent>;

// Leaves out a ragged dimension.
Extent Product(const Extents& shape);
bool IsConstant(const Extents& shape);
bool HasRagged(const Extents& shape);
std::vector<int64_t> SizesInCall(const Extents& shape, int call);

// Whether `shape` broadcasts to `target` in the same way in every call.
bool BroadcastsTo(const Extents& shape, const Extents& target);
// Widens `shape` by `other`; false, with `shape` as it was, if they do not broadcast.
bool BroadcastWith(Extents& shape, const Extents& other);

}  // namespace lockstep::gen
