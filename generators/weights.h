#pragma once

#include <vector>

#include "program/random.h"

namespace lockstep::gen {

// An index drawn in proportion to its weight, or -1 if all are zero.
inline int PickWeighted(Random& random, const std::vector<double>& weights) {
  double total = 0;
  for (const double weight : weights) total += weight;
  double remaining = random.Uniform() * total;
  int last = -1;
  for (size_t i = 0; i < weights.size() && remaining >= 0; ++i) {
    if (weights[i] <= 0) continue;
    last = static_cast<int>(i);
    remaining -= weights[i];
  }
  return last;
}

}  // namespace lockstep::gen
