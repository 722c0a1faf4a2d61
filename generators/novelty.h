#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "generators/generator.h"
#include "program/random.h"

namespace lockstep {

// Guides a campaign on a compiler whose coverage cannot be seen. Compiling costs a thousand times
// as much as generating, so it draws many candidates and picks the one with the most unseen traits:
// an op after another, in a region, with an argument, with a dtype or with a kind of call.
class NoveltyGuide {
 public:
  NoveltyGuide(Generator generator, uint64_t seed)
      : generator_(std::move(generator)), seed_(seed) {}

  // Takes the program as tested. Returns how many of its traits were new.
  int Remember(const Program& program);

  // The candidates for `index` are new programs and mutants of remembered ones. The caller is to
  // Remember the one it gets.
  absl::StatusOr<GeneratedProgram> Choose(uint64_t index) const;

  size_t traits_seen() const { return seen_.size(); }

 private:
  double Novelty(const Program& program) const;

  Generator generator_;
  uint64_t seed_;
  std::unordered_set<uint64_t> seen_;
  std::vector<Program> parents_;
  size_t remembered_ = 0;
};

}  // namespace lockstep
