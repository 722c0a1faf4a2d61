#pragma once

#include <string>

#include "program/program.h"

namespace lockstep::cuda {

// Everything about a call that a trace depends on, bar what the host reads between segments. Calls
// with equal keys share an artifact.
std::string GuardKey(const Call& call);

}  // namespace lockstep::cuda
