#include "generators/generator.h"

#include <map>
#include <set>
#include <thread>

#include "generators/vetting.h"
#include "oracles/compare.h"
#include "program/edit.h"
#include "program/features.h"
#include "program/io.h"
#include "program/traverse.h"
#include "reference/evaluate.h"
#include "reference/session.h"
#include "tests/generators/samples.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::IsSupersetOf;
using testing::Sample;

TEST(Generator, EveryProfileGivesValidProgramsThatSurviveSaving) {
  for (const std::string& profile : ProfileNames()) {
    for (const auto& [program, expected, against_eager, keeps_its_settings] : Sample(profile, 60)) {
      SCOPED_TRACE(profile + " " + program.name);
      ASSERT_OK_AND_ASSIGN(const Program saved, ParseProgram(ProgramText(program)));
      EXPECT_EQ(ProgramHash(saved), ProgramHash(program));
      ASSERT_OK_AND_ASSIGN(const Observation again, Evaluate(saved));
      EXPECT_EQ(Compare(program, expected, again).verdict, Verdict::kAgree);
      Program pruned = program;
      RemoveDeadCode(pruned);
      EXPECT_EQ(CountOps(pruned), CountOps(program));
    }
  }
}

// Otherwise a result would show whether a compiler sums cotangents before the rule or after it.
TEST(Generator, BackwardRulesAreLinearInTheirCotangents) {
  const std::set<std::string> linear = {"add", "grad", "mean", "mul", "sum", "to"};
  int checked = 0;
  for (const auto& [program, expected, against_eager, keeps_its_settings] :
       Sample("custom_ops", 600)) {
    for (const CustomOp& custom : program.custom_ops) {
      if (!custom.backward) continue;
      const std::vector<std::string>& params = custom.backward->params;
      std::set<std::string> seeded(params.end() - std::ssize(custom.body.outputs), params.end());
      for (const Op& op : custom.backward->ops) {
        int operands = 0;
        for (const Arg& arg : op.args) {
          ForEachRef(arg, [&](const std::string& name) { operands += seeded.contains(name); });
        }
        if (operands == 0) continue;
        ++checked;
        EXPECT_TRUE(linear.contains(op.name) && (op.name != "mul" || operands == 1))
            << program.name << ": " << op.name;
        seeded.insert(op.results.begin(), op.results.end());
      }
    }
  }
  EXPECT_GT(checked, 300);
}

TEST(Generator, AProgramDependsOnlyOnItsSeedAndIndex) {
  constexpr int kCount = 40;
  const std::vector<GeneratedProgram> in_order = Sample("default", kCount);
  ASSERT_OK_AND_ASSIGN(const Generator generator, Generator::Load("default"));
  std::vector<uint64_t> hashes(kCount);
  const auto backwards_from = [&](int last) {
    for (int index = last; index >= 0; index -= 2)
      hashes[index] = ProgramHash(generator.Generate(1, index)->program);
  };
  std::thread other(backwards_from, kCount - 1);
  backwards_from(kCount - 2);
  other.join();
  for (int index = 0; index < kCount; ++index) {
    EXPECT_EQ(hashes[index], ProgramHash(in_order[index].program));
    EXPECT_NE(hashes[index], ProgramHash(generator.Generate(2, index)->program));
  }
}

TEST(Generator, TheDefaultProfileHasEveryFamilyPairAndFeature) {
  constexpr int kCount = 3000;
  std::map<Family, int> families;
  std::map<std::pair<Family, Family>, int> pairs;
  std::map<std::pair<Family, Family>, int> interactions;
  std::set<std::string> seen;
  int with_gradients = 0;
  ElementCounts values;
  std::map<DType, ElementCounts> gradients;
  for (const auto& [program, expected, against_eager, keeps_its_settings] :
       Sample("default", kCount)) {
    const Features features = AnalyseFeatures(program);
    for (const Family a : features.families) {
      ++families[a];
      for (const Family b : features.families) ++pairs[{a, b}];
    }
    for (const auto& pair : features.interactions) ++interactions[pair];
    for (const auto* names : {&features.aliasing, &features.calls, &features.details}) {
      seen.insert(names->begin(), names->end());
    }
    with_gradients += gen::ComparesGradients(expected);
    const Comparison comparison = Compare(program, expected, expected);
    values.Add(comparison.values);
    for (const auto& [dtype, counts] : comparison.gradients_by_dtype) gradients[dtype].Add(counts);
  }
  for (const Family a : kFamilies) {
    EXPECT_GE(families[a], 0.2 * kCount) << FamilyName(a);
    for (const Family b : kFamilies) {
      if (a >= b) continue;
      EXPECT_GE((pairs[{a, b}]), 0.03 * kCount) << FamilyName(a) << "+" << FamilyName(b);
      EXPECT_GE((interactions[{a, b}]), 0.01 * kCount) << FamilyName(a) << "+" << FamilyName(b);
    }
  }
  EXPECT_GE(with_gradients, 0.8 * kCount);
  EXPECT_LE(values.undecided, 0.02 * values.compared);
  for (const auto& [dtype, most] : {std::pair{DType::kFloat64, 0.05},
                                    {DType::kFloat32, 0.05},
                                    {DType::kFloat16, 0.1},
                                    {DType::kBFloat16, 0.15}}) {
    EXPECT_LE(gradients[dtype].undecided, most * gradients[dtype].compared) << DTypeName(dtype);
  }
  for (const DType dtype : kStorageDTypes)
    EXPECT_TRUE(seen.contains(std::string("dtype:") + DTypeName(dtype)));
  EXPECT_THAT(
      seen,
      IsSupersetOf({"rank:0",         "rank:6",         "empty_input",     "large_input",
                    "hard_data",      "holes",          "strided_input",   "overlapping_inputs",
                    "writes_input",   "writes_view",    "output_aliases",  "shape_changes",
                    "stride_changes", "offset_changes", "overlap_changes", "scalar_changes",
                    "dynamic_shapes", "parameter",      "buffer",          "hook",
                    "list_input",     "none_input",     "backward_rule",   "jvp_rule",
                    "vmap_rule"}));
}

TEST(Generator, AFamilysProfileHasItInNearlyEveryProgram) {
  for (const Family family : kFamilies) {
    int count = 0;
    for (const GeneratedProgram& generated : Sample(FamilyName(family), 100)) {
      count += AnalyseFeatures(generated.program).families.contains(family);
    }
    EXPECT_GE(count, 95) << FamilyName(family);
  }
}

// What the body's first `cond` decides in a call; nothing if it has none.
std::optional<bool> FirstPredicate(const Program& program, const Call& call) {
  Session session(program.options.no_grad);
  for (const CustomOp& custom : program.custom_ops) session.DefineCustomOp(custom);
  for (const Storage& storage : call.storages) EXPECT_OK(session.AddStorage(storage));
  for (size_t i = 0; i < call.bindings.size(); ++i)
    EXPECT_OK(session.Bind(program.inputs[i], call.bindings[i]));
  for (const Op& op : program.body.ops) {
    if (op.name == "cond") {
      const ValueInfo predicate = session.Inspect(op.args[0].text);
      return predicate.high > 0 || predicate.scalar.integer != 0;
    }
    EXPECT_OK(session.Apply(op));
  }
  return std::nullopt;
}

TEST(Generator, MostProgramsWithSeveralCallsTakeBothBranches) {
  int candidates = 0;
  int both = 0;
  for (const auto& [program, expected, against_eager, keeps_its_settings] :
       Sample("control_flow", 200)) {
    std::set<std::optional<bool>> taken;
    for (const Call& call : program.calls) taken.insert(FirstPredicate(program, call));
    candidates += program.calls.size() > 1 && taken.begin()->has_value();
    both += taken.size() == 2;
  }
  EXPECT_GE(candidates, 20);
  EXPECT_GE(both, 0.6 * candidates);
}

TEST(Generator, TheExactProfileRoundsNothing) {
  for (const GeneratedProgram& generated : Sample("exact", 100)) {
    for (const CallObservation& call : generated.expected.calls) {
      for (const ObservedOutput& output : call.outputs)
        EXPECT_THAT(output.tensor.radii, ::testing::Each(0.0));
      for (const auto& gradient : call.gradients) {
        EXPECT_THAT(gradient.value_or(ObservedTensor()).radii, ::testing::Each(0.0));
      }
    }
  }
}

TEST(Generator, TheDenseProfileHasAboutTenOpsAndGradients) {
  int ops = 0;
  int with_gradients = 0;
  for (const GeneratedProgram& generated : Sample("dense", 100)) {
    ops += CountOps(generated.program);
    with_gradients += gen::ComparesGradients(generated.expected);
    EXPECT_THAT(AnalyseFeatures(generated.program).families, ::testing::IsEmpty());
  }
  EXPECT_NEAR(ops, 1000, 60);
  EXPECT_GE(with_gradients, 98);
}

}  // namespace
}  // namespace lockstep
