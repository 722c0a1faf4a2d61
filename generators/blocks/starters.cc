#include "generators/blocks/starters.h"

#include "generators/builder.h"
#include "generators/signature.h"

namespace lockstep::gen {
namespace {

// Some rewrites wait for 4,096 elements, or for ten parts.
constexpr int64_t kMostElements = 5000;
constexpr int kMostParts = 12;
constexpr int kTries = 4;

}  // namespace

std::optional<Program> ProgramOfStarter(const Profile& profile, const Block& starter,
                                        Random& random) {
  const Plan plan{.weights = profile.weights,
                  .no_grad = starter.needs->inference,
                  .dtype = starter.needs->dtype,
                  .blocks = true,
                  .sizes = {Extent(2)},
                  .max_input_elements = kMostElements,
                  .max_elements = kMostElements,
                  .max_results = kMostParts};
  for (int tries = 0; tries < kTries; ++tries) {
    Builder builder(profile, plan, random);
    if (!WriteBlock(builder, starter)) continue;
    Program program = FinishProgram(builder);
    program.name = starter.name;
    program.options = {.no_grad = plan.no_grad, .config = starter.needs->settings};
    for (Input& input : program.inputs) input.dynamic_dims.clear();
    return program;
  }
  return std::nullopt;
}

}  // namespace lockstep::gen
