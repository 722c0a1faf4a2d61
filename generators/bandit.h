#pragma once

#include <vector>

#include "program/random.h"

namespace lockstep {

// Shares tries between several ways of searching, by what each has lately found for its cost. No
// way is ever dropped, because the best at the start of a search is seldom the best later.
class Bandit {
 public:
  explicit Bandit(int ways) : ways_(ways) {}

  int Choose(Random& random) const;
  // `cost` is positive, and in any one unit.
  void Record(int way, double finds, double cost);

 private:
  struct Way {
    double finds = 0;
    double cost = 0;
  };

  std::vector<Way> ways_;
  int64_t tries_ = 0;
};

}  // namespace lockstep
