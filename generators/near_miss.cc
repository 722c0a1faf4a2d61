#include "generators/near_miss.h"

#include "generators/mutators/mutators.h"
#include "generators/weights.h"

namespace lockstep {
namespace {

constexpr int kTries = 6;

constexpr gen::Mutator kOfOps[] = {
    {"change_argument", 8, gen::ChangeArgument}, {"swap_operands", 1.5, gen::SwapOperands},
    {"replace_op", 1.5, gen::ReplaceOp},         {"add_user", 2, gen::AddUser},
    {"write_between", 1.5, gen::WriteBetween},   {"cast_operand", 2, gen::CastOperand},
    {"permute_layout", 2, gen::PermuteLayout}};
constexpr gen::Mutator kOfData[] = {{"rescale_data", 3, gen::RescaleData},
                                    {"harden_data", 1.5, gen::HardenData},
                                    {"resize_inputs", 3, gen::ResizeInputs}};

}  // namespace

std::optional<Program> NearMissOf(const Profile& profile, const Program& program, Random& random,
                                  bool keeps_data) {
  if (program.body.ops.empty() || program.inputs.empty()) return std::nullopt;
  std::vector<gen::Mutator> mutators(std::begin(kOfOps), std::end(kOfOps));
  if (!keeps_data) mutators.insert(mutators.end(), std::begin(kOfData), std::end(kOfData));
  std::vector<double> weights;
  weights.reserve(mutators.size());
  for (const gen::Mutator& mutator : mutators) weights.push_back(mutator.weight);
  for (int tries = 0; tries < kTries; ++tries) {
    Program changed = program;
    if (mutators[gen::PickWeighted(random, weights)].apply(profile, random, changed) &&
        gen::Tidy(program, changed)) {
      return changed;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep
