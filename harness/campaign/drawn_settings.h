#pragma once

#include <algorithm>
#include <vector>

#include "compiled/target.h"
#include "program/random.h"

namespace lockstep {

// Adds those of a target's settings that fall to program `index` of a seed, unless it has them.
inline void DrawSettings(const std::vector<DrawnSetting>& settings, uint64_t seed, uint64_t index,
                         Program& program) {
  Random random = Random::Stream(~seed, index);  // Apart from the generator's stream.
  std::vector<Arg>& config = program.options.config;
  for (const DrawnSetting& setting : settings) {
    if (!random.Chance(setting.chance)) continue;
    const Arg& entry = random.Pick(setting.choices);
    if (std::ranges::count(config, entry.keyword, &Arg::keyword) == 0) config.push_back(entry);
  }
}

}  // namespace lockstep
