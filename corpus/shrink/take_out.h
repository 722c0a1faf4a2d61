#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "program/observation.h"
#include "program/program.h"

namespace lockstep::shrink {

using Measure = std::function<int(const Program&)>;

// What is tried first on an op. A swap keeps its neighbours joined; a cut keeps their values.
enum class Way : uint8_t { kSwap, kCut };

// Edits the program until `unwanted` is 0, by the gentlest reducer that lowers it. Of that
// reducer's candidates it takes the one of most `worth`, and none of negative worth. It runs only
// the reference. Nullopt if it gets stuck.
std::optional<Program> TakeOut(
    Program program, const Measure& unwanted, const Measure& worth, Way way,
    const std::function<std::optional<Observation>(const Program&)>& evaluate);

}  // namespace lockstep::shrink
