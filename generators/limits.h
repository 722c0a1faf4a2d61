#pragma once

#include <map>
#include <set>
#include <string>

#include "generators/generator.h"

namespace lockstep {

// Draws no program that has one of the words of program/unsupported.h.
Generator Without(const Generator& generator, const std::set<std::string>& unsupported);

// Multiplies the weights of those ops, and of the moves that write them.
Generator WithOpFactors(const Generator& generator, const std::map<std::string, double>& factors);

Generator WithFamiliesTimes(const Generator& generator, double factor);

}  // namespace lockstep
