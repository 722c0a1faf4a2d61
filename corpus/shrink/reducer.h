#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "program/observation.h"
#include "program/program.h"

namespace lockstep::shrink {

// Changes a copy of the current program, or returns false if it does not apply. The search removes
// dead code afterwards, and drops the result unless it is valid and simpler.
using Edit = std::function<bool(Program&)>;

// Ways to make one change. The first that gives a valid program is the only one to reach the
// target.
using Attempt = std::vector<Edit>;

struct Context {
  const Program& program;
  const std::function<std::optional<Observation>(const Program&)>& evaluate;
};

// A reducer proposes attempts, the boldest first.
using Reducer = std::vector<Attempt> (*)(const Context&);

std::vector<Attempt> CutLargeSizes(const Context& context);
std::vector<Attempt> DropCalls(const Context& context);
std::vector<Attempt> DropOutputs(const Context& context);
std::vector<Attempt> CutOps(const Context& context);
std::vector<Attempt> InlineRegions(const Context& context);
std::vector<Attempt> BypassOps(const Context& context);
std::vector<Attempt> TrimSignatures(const Context& context);
std::vector<Attempt> UsePlainOps(const Context& context);
std::vector<Attempt> SimplifyInputs(const Context& context);
std::vector<Attempt> ReduceSizes(const Context& context);
std::vector<Attempt> SimplifyDTypes(const Context& context);
std::vector<Attempt> SimplifyArgs(const Context& context);
std::vector<Attempt> SimplifyData(const Context& context);

}  // namespace lockstep::shrink
