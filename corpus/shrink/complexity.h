#pragma once

#include <compare>
#include <cstdint>

#include "program/program.h"

namespace lockstep::shrink {

// Orders programs from simple to complex, the weightiest field first. The search accepts only a
// step down, which is why it ends.
struct Complexity {
  int64_t region_ops = 0;
  int64_t ops = 0;
  int64_t calls = 0;
  int64_t unusual_ops = 0;  // Those that are not plain.
  int64_t structure = 0;    // Inputs, outputs, params, rules, hooks and options.
  int64_t elements = 0;
  int64_t layouts = 0;  // Ranks, and whatever sets a tensor apart from a plain float32 one.
  int64_t args = 0;
  int64_t data = 0;

  auto operator<=>(const Complexity&) const = default;
};

// Whether the spec is tagged as one of the few everyday ops that the shrinker swaps others for.
bool IsPlainOp(const std::string& name);

Complexity ComplexityOf(const Program& program);

// The element count of the largest input or storage.
int64_t LargestTensor(const Program& program);

}  // namespace lockstep::shrink
