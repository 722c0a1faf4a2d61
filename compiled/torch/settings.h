#pragma once

#include <vector>

#include "compiled/target.h"

namespace lockstep {

// What a campaign varies in Inductor on "cpu" or "sim", beside the settings that any program has.
std::vector<DrawnSetting> InductorSettings(const std::string& device);

// The call of script_helpers.py that makes the autotuner's choices those of the program.
std::string AutotunerPin(const Program& program);
bool PinsAutotuner(const Program& program);
// `program`, with this candidate unless it has its own choices.
Program Pinned(Program program, int candidate);

}  // namespace lockstep
