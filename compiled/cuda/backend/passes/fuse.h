#pragma once

#include "compiled/cuda/backend/passes/schedule.h"

namespace lockstep::cuda::prim {

// Groups a lowered graph into launches. Pointwise ops, views, writes, gathers and short reductions
// fuse into whatever uses them, and stored values that share work share a kernel.
Schedule Fuse(Graph graph);

// The same, but no two stored values share a launch.
Schedule OneStepEach(Graph graph);

// Makes `into` do the work of `step` too.
void MergeStep(const Step& step, Step& into);

}  // namespace lockstep::cuda::prim
