#pragma once

#include <string>

#include "corpus/store.h"
#include "harness/baseline.h"
#include "harness/reduce.h"
#include "harness/subject.h"

namespace lockstep {

// A new finding without hits: its signature, results and reproducer. Runs nothing.
StoredFinding Describe(const Subject& subject, const Failing& failing, const std::string& origin,
                       int64_t index);

// Adds to the finding's results what the target makes of the program with every float in float64,
// which tells a rounding problem from a wrong computation.
void AddFloat64Baseline(Subject& subject, Baseline& baseline, int job, StoredFinding& stored);

}  // namespace lockstep
