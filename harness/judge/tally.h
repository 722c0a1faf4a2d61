#pragma once

#include "harness/judge/subject.h"
#include "program/finding.h"

namespace lockstep {

// What one program adds to the counts of summary.json. Unless `count_minor`, a program that differs
// only in a minor way counts as agreeing, and under "minor".
Counts CountsOf(const Trial& trial, const Comparison& comparison, bool count_minor);

}  // namespace lockstep
