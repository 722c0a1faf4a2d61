#include "generators/bandit.h"

#include <gtest/gtest.h>

#include <array>

namespace lockstep {
namespace {

struct Way {
  double finds;
  double cost;
};

// How often each way is chosen in 1,000 tries.
std::array<int, 2> Play(Bandit& bandit, Random& random, const std::array<Way, 2>& ways) {
  std::array<int, 2> chosen = {};
  for (int i = 0; i < 1000; ++i) {
    const int way = bandit.Choose(random);
    bandit.Record(way, ways[way].finds, ways[way].cost);
    ++chosen[way];
  }
  return chosen;
}

TEST(Bandit, PrefersWhatFindsMostForItsCostAndStillTriesTheRest) {
  Bandit bandit(2);
  Random random(1);
  const std::array<int, 2> chosen = Play(bandit, random, {Way{2, 10}, Way{1, 1}});
  EXPECT_GT(chosen[1], 850);
  EXPECT_GT(chosen[0], 30);
}

TEST(Bandit, LeavesAWayThatHasRunDry) {
  Bandit bandit(2);
  Random random(2);
  EXPECT_GT(Play(bandit, random, {Way{5, 1}, Way{1, 1}})[0], 850);
  EXPECT_GT(Play(bandit, random, {Way{0, 1}, Way{1, 1}})[1], 600);
}

}  // namespace
}  // namespace lockstep
