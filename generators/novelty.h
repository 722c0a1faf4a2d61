#pragma once

#include <cstdint>
#include <unordered_set>

#include "program/program.h"

namespace lockstep {

// What a campaign has tested, told without a compiler. A trait is an op after another, in a region,
// with an argument, with a dtype or with a kind of call.
class TestedTraits {
 public:
  // Returns how many of the program's traits were new.
  int Remember(const Program& program);

  // The share of its traits that are new; a small program is not favoured.
  double NoveltyOf(const Program& program) const;

 private:
  std::unordered_set<uint64_t> seen_;
};

}  // namespace lockstep
