#pragma once

#include <string>
#include <vector>

#include "generators/generator.h"

namespace lockstep::testing {

// The first programs of seed 1.
inline std::vector<GeneratedProgram> Sample(const std::string& profile, int count) {
  const Generator generator = Generator::Load(profile).value();
  std::vector<GeneratedProgram> programs;
  for (int index = 0; index < count; ++index)
    programs.push_back(generator.Generate(1, index).value());
  return programs;
}

}  // namespace lockstep::testing
