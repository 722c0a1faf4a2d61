#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "program/arg.h"

// What a program may ask of PyTorch beyond the op catalogue.
namespace lockstep {

// `name` is "NAME" or "NAME.OVERLOAD" under torch.ops.aten.
absl::Status CheckOpaqueOp(const std::string& name);

// Every key that a program may set, with a value that is not PyTorch's default.
std::vector<Arg> AllowedConfig();

// `entry.keyword` must be a listed key, and its value of the listed type.
absl::Status CheckConfigEntry(const Arg& entry);

// These keys are no settings of PyTorch's, but choices that it would make by timing a GPU.
inline constexpr char kAutotunerCandidate[] = "autotuner.candidate";
inline constexpr char kAutotunerSplits[] = "autotuner.splits";
inline bool IsAutotunerChoice(const Arg& entry) { return entry.keyword.starts_with("autotuner."); }

// The allowed keys that any program may draw, each with a value to try that is not PyTorch's
// default. A key may repeat.
const std::vector<Arg>& ConfigChoices();

// The passes that Inductor runs only if one of its dicts of fusion options names them, as entries
// "inductor.DICT.PASS".
const std::vector<Arg>& OptionalPasses();

}  // namespace lockstep
