#pragma once

#include <set>
#include <string>

#include "absl/status/status.h"
#include "program/observation.h"
#include "program/program.h"

// The words in which a target states what it does not take: names of ops, dtypes and families, and
// those of kProperties in unsupported.cc.
namespace lockstep {

// The target runs no backward pass. It is still given programs that have gradients.
inline constexpr char kGradients[] = "gradients";

// Names the first word that means nothing.
absl::Status CheckUnsupportedWords(const std::set<std::string>& words);

// The first of the words that holds for the program, or nothing. Never kGradients.
std::string FirstUnsupported(const std::set<std::string>& words, const Program& program,
                             const Observation& expected);

}  // namespace lockstep
