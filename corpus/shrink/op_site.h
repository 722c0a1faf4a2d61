#pragma once

#include <functional>
#include <vector>

#include "program/program.h"

namespace lockstep::shrink {

// Where an op stands, in a form that holds for copies of the program too.
struct OpSite {
  size_t region;  // In the order of AllRegions.
  size_t index;

  Region& RegionIn(Program& program) const;
  Op& OpIn(Program& program) const { return RegionIn(program).ops[index]; }
  void Erase(Program& program) const;
};

// Outer regions first, and in each the last op first.
void ForEachSite(const Program& program, const std::function<void(OpSite, const Op&)>& visit);

// Every argument of every op, and the items inside them.
void ForEachArg(Program& program, const std::function<void(Op&, Arg&)>& visit);

template <typename T>
void EraseAt(std::vector<T>& items, size_t index) {
  items.erase(items.begin() + static_cast<ptrdiff_t>(index));
}

}  // namespace lockstep::shrink
