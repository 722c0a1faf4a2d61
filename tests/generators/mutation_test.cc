#include "generators/mutation.h"

#include "generators/mutators/mutators.h"
#include "generators/novelty.h"
#include "program/features.h"
#include "program/io.h"
#include "reference/evaluate.h"
#include "tests/generators/samples.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::Sample;

TEST(Mutation, EveryMutatorGivesValidDifferentPrograms) {
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("default"));
  const std::vector<GeneratedProgram> parents = Sample("default", 100);
  Random random(1);
  for (const gen::Mutator& mutator : gen::Mutators()) {
    int mutants = 0;
    for (const GeneratedProgram& parent : parents) {
      Program changed = parent.program;
      if (!mutator.apply(generator.profile(), random, changed)) continue;
      const auto mutant = gen::Commit(generator.profile(), parent.program, changed);
      if (!mutant) continue;
      ++mutants;
      EXPECT_NE(ProgramHash(mutant->program), ProgramHash(parent.program)) << mutator.name;
      ASSERT_OK_AND_ASSIGN(const Program saved,
                           DeserializeProgram(SerializeProgram(mutant->program)));
      EXPECT_OK(Evaluate(saved)) << mutator.name;
    }
    EXPECT_GE(mutants, 15) << mutator.name;
  }
}

TEST(Mutation, MutantsCanBeMutatedAndCrossedForGenerations) {
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("default"));
  std::vector<GeneratedProgram> pool = Sample("default", 20);
  Random random(2);
  int children = 0;
  for (int round = 0; round < 400; ++round) {
    GeneratedProgram& parent = pool[random.Index(pool.size())];
    auto child = round % 5 == 0 ? CrossOver(generator.profile(), parent.program,
                                            random.Pick(pool).program, random)
                                : Mutate(generator.profile(), parent.program, random);
    if (!child) continue;
    ++children;
    parent = *std::move(child);
  }
  EXPECT_GE(children, 300);
}

TEST(Mutation, AChildHasOpsOfBothParents) {
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("dense"));
  const std::vector<GeneratedProgram> parents = Sample("dense", 41);
  Random random(3);
  int of_both = 0;
  for (size_t i = 0; i + 1 < parents.size(); ++i) {
    const auto child =
        CrossOver(generator.profile(), parents[i].program, parents[i + 1].program, random);
    if (!child) continue;
    const std::set<std::string> ops = AnalyseFeatures(child->program).ops;
    of_both += ops.contains(parents[i].program.body.ops[0].name) &&
               ops.contains(parents[i + 1].program.body.ops[0].name);
  }
  EXPECT_GE(of_both, 25);
}

TEST(TestedTraits, AProgramIsNovelOnlyUntilItIsTested) {
  TestedTraits tested;
  for (const GeneratedProgram& generated : Sample("default", 20)) {
    EXPECT_GT(tested.NoveltyOf(generated.program), 0);
    EXPECT_GT(tested.Remember(generated.program), 0);
    EXPECT_EQ(tested.NoveltyOf(generated.program), 0);
    EXPECT_EQ(tested.Remember(generated.program), 0);
  }
}

}  // namespace
}  // namespace lockstep
