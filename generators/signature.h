#pragma once

#include "generators/builder.h"

namespace lockstep::gen {

// Ends the program: chooses its outputs, hooks, lists, cotangents and compile options, and drops
// what is unused. The builder is spent afterwards.
Program FinishProgram(Builder& builder);

// Replaces the options that do not change what the program means.
void DrawCompileOptions(const Profile& profile, Random& random, Program& program);

}  // namespace lockstep::gen
