#pragma once

#include <string>
#include <vector>

#include "program/observation.h"
#include "program/program.h"

namespace lockstep::cuda {

// One call for each text of `inputs`, all of the same `body`.
Program WithCalls(const std::string& body, const std::vector<std::string>& inputs);

// An empty `stage` is the whole pipeline, on `sim`.
Observation RunAt(const Program& program, const std::string& stage, const std::string& fault = "");

// The first way in which the target differs from the reference, or "".
std::string Disagreement(const Program& program, const std::string& stage,
                         const std::string& fault = "");

}  // namespace lockstep::cuda
