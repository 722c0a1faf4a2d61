#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

namespace lockstep {

// SplitMix64. The standard library's distributions differ between platforms; these do not. Stored
// programs hold seeds, so the sequences of Next, Between and Uniform must never change.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // An independent generator for each (seed, stream) pair.
  static Random Stream(uint64_t seed, uint64_t stream) {
    return Random(Random(Random(seed).Next() + stream).Next());
  }

  uint64_t Next() {
    uint64_t z = state_ += 0x9e3779b97f4a7c15ULL;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
    return z ^ (z >> 31);
  }

  // Includes both ends.
  int64_t Between(int64_t low, int64_t high) {
    const uint64_t span = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(low) + (span == 0 ? Next() : Next() % span));
  }

  size_t Index(size_t size) { return Next() % size; }

  // In [0, 1).
  double Uniform() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

  bool Chance(double probability) { return Uniform() < probability; }

  template <typename Container>
  const auto& Pick(const Container& items) {
    return items[Index(std::size(items))];
  }

  template <typename T>
  void Shuffle(std::vector<T>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[Index(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace lockstep
