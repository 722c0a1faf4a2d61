#pragma once

#include <algorithm>
#include <vector>

#include "compiled/target.h"
#include "program/random.h"

namespace lockstep {

// Adds those of a target's settings that fall to program `index` of a seed. A program that has
// an entry of one has made that choice itself.
inline void DrawSettings(const std::vector<DrawnSetting>& settings, uint64_t seed, uint64_t index,
                         Program& program) {
  Random random = Random::Stream(~seed, index);  // Apart from the generator's stream.
  std::vector<Arg>& config = program.options.config;
  for (const DrawnSetting& setting : settings) {
    if (!random.Chance(setting.chance) || (setting.suits != nullptr && !setting.suits(program)))
      continue;
    const auto is_set = [&](const Arg& entry) {
      return std::ranges::count(config, entry.keyword, &Arg::keyword) > 0;
    };
    if (std::ranges::any_of(setting.choices, is_set)) continue;
    const Arg* const picked = &random.Pick(setting.choices);
    for (const Arg& entry : setting.choices) {
      if (setting.each > 0 ? random.Chance(setting.each) : &entry == picked)
        config.push_back(entry);
    }
  }
}

}  // namespace lockstep
