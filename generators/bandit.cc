#include "generators/bandit.h"

#include <algorithm>

#include "generators/weights.h"

namespace lockstep {
namespace {

constexpr double kBlindChance = 0.1;
// Finds grow rarer as a search goes on, so its memory grows with it.
constexpr double kRememberedShare = 0.15;
constexpr double kFewestRememberedTries = 50;

}  // namespace

int Bandit::Choose(Random& random) const {
  std::vector<double> weights(ways_.size(), 1);
  if (!random.Chance(kBlindChance)) {
    for (size_t i = 0; i < ways_.size(); ++i) {
      if (ways_[i].cost == 0) return static_cast<int>(i);
      // The find that is added favours a way that has had little time.
      const double yield = (ways_[i].finds + 1) / ways_[i].cost;
      weights[i] = yield * yield;
    }
  }
  return static_cast<int>(gen::PickWeighted(random, weights));
}

void Bandit::Record(int way, double finds, double cost) {
  const double remembered =
      std::max(kFewestRememberedTries, kRememberedShare * static_cast<double>(++tries_));
  for (Way& each : ways_) {
    each.finds -= each.finds / remembered;
    each.cost -= each.cost / remembered;
  }
  ways_[way].finds += finds;
  ways_[way].cost += cost;
}

}  // namespace lockstep
