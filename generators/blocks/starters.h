#pragma once

#include <optional>

#include "generators/blocks/block.h"
#include "generators/profile.h"
#include "program/program.h"
#include "program/random.h"

namespace lockstep::gen {

// The starter alone, under its settings. Nullopt if the profile leaves out one of its ops.
std::optional<Program> ProgramOfStarter(const Profile& profile, const Block& starter,
                                        Random& random);

}  // namespace lockstep::gen
