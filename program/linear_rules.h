#pragma once

#include "program/program.h"

namespace lockstep {

// The outputs of backward and jvp rules that are not evidently linear in the cotangents or
// tangents. Such a rule shows whether a compiler runs it on zeros, skips it or sums before it, and
// each of those is right. So no edit of a program may add one.
int CountNonlinearRuleOutputs(const Program& program);

}  // namespace lockstep
