#pragma once

#include "absl/strings/string_view.h"

// What is known of a target without starting it, as where only its stored findings are at hand.
namespace lockstep {

inline constexpr char kDefaultTarget[] = "cuda";
// What a script's torch.compile is, unless it says otherwise.
inline constexpr char kUsualScriptTarget[] = "torch:inductor";

struct TargetTraits {
  bool has_coverage_fuzzer = false;  // libFuzzer can run its passes.
  bool takes_opaque_ops = true;
};

// By the name of a target, or of its family.
inline TargetTraits TraitsOf(absl::string_view name) {
  if (name != "cuda") return {};
  return {.has_coverage_fuzzer = true, .takes_opaque_ops = false};
}

}  // namespace lockstep
