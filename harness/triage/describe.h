#pragma once

#include <string>

#include "corpus/store.h"
#include "harness/judge/baseline.h"
#include "harness/judge/subject.h"
#include "harness/triage/reduce.h"

namespace lockstep {

// A new or upstream finding without hits: its signature and results. Runs nothing.
Finding Describe(const Subject& subject, const Failing& failing, const std::string& origin,
                 int64_t index);

// The finding with its program and reproducer, which holds all the data and so may be large.
StoredFinding ForStoring(Finding finding, Subject& subject, const Failing& failing, int job);

// Adds to the finding's results what the target makes of the program with every float in float64,
// which tells a rounding problem from a wrong computation.
void AddFloat64Baseline(Subject& subject, Baseline& baseline, int job, StoredFinding& stored);

}  // namespace lockstep
