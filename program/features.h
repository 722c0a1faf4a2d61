#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <utility>

#include "program/program.h"

// What a program uses, told without running it. For counts, signatures and guidance.
namespace lockstep {

enum class Family : uint8_t { kVmap, kCustomOps, kNested, kControlFlow, kMutation };

inline constexpr std::array kFamilies = {Family::kVmap, Family::kCustomOps, Family::kNested,
                                         Family::kControlFlow, Family::kMutation};

// "vmap", "custom_ops", "nested", "control_flow" or "mutation", as the profiles are named.
const char* FamilyName(Family family);

struct Features {
  // Of the body, the custom ops and the hooks.
  std::set<std::string> ops;

  std::set<Family> families;
  // The pairs, lower family first, of which one is nested in the other or both touch one tensor.
  std::set<std::pair<Family, Family>> interactions;

  // Such as "overlapping_inputs", "strided_input", "writes_input", "writes_view", "output_aliases".
  std::set<std::string> aliasing;
  // Such as "several_calls", "shape_changes", "scalar_changes", "dynamic_shapes", "hook".
  std::set<std::string> calls;
  // The rest, too incidental for a signature: "gradients", "dtype:float16", "empty_input", ...
  std::set<std::string> details;
};

// The program must have passed CheckProgram.
Features AnalyseFeatures(const Program& program);

// Whether only PyTorch can say what the program gives: it has an opaque op, runs under autocast, or
// has weights of half precision folded.
bool NeedsEager(const Program& program);

// Whether a setting lets the compiler fold a later scale into a layer's weights of half precision.
// That rounds each term of its sums, where the reference rounds only their total.
bool FoldsHalfWeights(const Program& program);

}  // namespace lockstep
