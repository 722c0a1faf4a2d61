#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiled/cuda/frontend/differentiate/rules.h"
#include "compiled/cuda/frontend/specialise/value.h"
#include "program/program.h"

// Each function changes what a pass uses or produces to what it would be if the pass had a bug of
// faults.h. With no fault planted, each gives back what it was given.
namespace lockstep::cuda {

struct BatchedNode;

// The program as the tracer understands it, if that differs.
std::optional<Program> PlantInProgram(const PlantedFault& fault, const Program& program);
// The op to trace in place of `op`.
std::string PlantInOp(const Trace& trace, const std::string& op, Values& arguments);
View PlantInWrite(const View& target);
void PlantInRows(const Trace& trace, Rows& rows);
bool PlantInLoopTest(const Trace& trace, bool goes_on, int64_t trips);

Expr PlantInFanIn(Expr sum, Expr last_term);
DerivativeRule PlantInDerivativeRule(const Primal& primal, DerivativeRule rule);
Expr PlantInBatchingRule(const BatchedNode& batched, Expr whole);

// The call as the guards see it.
Call PlantInGuarded(const PlantedFault& fault, Call call);
std::vector<uint8_t> PlantInBranchKey(const PlantedFault& fault, const prim::HostTensor& read);

}  // namespace lockstep::cuda
