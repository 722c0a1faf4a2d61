#include "generators/mutation.h"

#include "generators/extent.h"
#include "generators/mutators/mutators.h"
#include "generators/profile.h"
#include "generators/vetting.h"
#include "generators/weights.h"
#include "program/check.h"
#include "program/edit.h"
#include "program/linear_rules.h"
#include "program/traverse.h"

namespace lockstep {
namespace {

constexpr int kTries = 8;

constexpr gen::Mutator kMutators[] = {
    {"insert_ops", 6, gen::InsertOps},           {"redraw_arguments", 3, gen::RedrawArguments},
    {"replace_op", 3, gen::ReplaceOp},           {"remove_op", 2, gen::RemoveOp},
    {"rewire_operand", 2, gen::RewireOperand},   {"wrap_in_region", 1.5, gen::WrapInRegion},
    {"change_dtype", 2, gen::ChangeDType},       {"change_call", 3, gen::ChangeCall},
    {"change_options", 0.5, gen::ChangeOptions}, {"differentiate_op", 3, gen::DifferentiateOp},
};

bool CanBeMutated(const Program& program) {
  return !program.body.ops.empty() && !program.calls.empty() &&
         program.calls.size() <= gen::kMaxGeneratedCalls;
}

}  // namespace

std::span<const gen::Mutator> gen::Mutators() { return kMutators; }

bool gen::Tidy(const Program& original, Program& changed) {
  // The edits below assume a well-formed program.
  if (!CheckProgram(changed).ok()) return false;
  RemoveDeadCode(changed);
  NormaliseNames(changed);
  changed.name = original.name;
  return changed != original &&
         CountNonlinearRuleOutputs(changed) <= CountNonlinearRuleOutputs(original);
}

std::optional<GeneratedProgram> gen::Commit(const Profile& profile, const Program& original,
                                            Program changed) {
  if (!Tidy(original, changed) ||
      CountOps(changed) > std::max(3 * profile.max_ops, CountOps(original))) {
    return std::nullopt;
  }
  changed.name.clear();
  absl::StatusOr<GeneratedProgram> vetted = Vet(profile, std::move(changed));
  if (!vetted.ok()) return std::nullopt;
  return *std::move(vetted);
}

std::optional<GeneratedProgram> Mutate(const Profile& profile, const Program& program,
                                       Random& random) {
  std::vector<double> weights;
  for (const gen::Mutator& mutator : kMutators) weights.push_back(mutator.weight);
  for (int tries = 0; tries < kTries && CanBeMutated(program); ++tries) {
    Program changed = program;
    if (!kMutators[gen::PickWeighted(random, weights)].apply(profile, random, changed)) continue;
    if (auto mutant = gen::Commit(profile, program, std::move(changed))) return mutant;
  }
  return std::nullopt;
}

std::optional<GeneratedProgram> CrossOver(const Profile& profile, const Program& first,
                                          const Program& second, Random& random) {
  for (int tries = 0; tries < kTries && CanBeMutated(first) && CanBeMutated(second); ++tries) {
    Program changed = first;
    if (!gen::Graft(profile, random, second, changed)) continue;
    if (auto child = gen::Commit(profile, first, std::move(changed))) return child;
  }
  return std::nullopt;
}

}  // namespace lockstep
