#include "generators/op_cases.h"

#include "generators/limits.h"
#include "program/features.h"
#include "program/unsupported.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> LayoutsOf(const std::vector<OpCase>& cases) {
  std::vector<std::string> layouts;
  layouts.reserve(cases.size());
  for (const OpCase& test : cases) layouts.push_back(test.layout);
  return layouts;
}

TEST(OpCasesTest, EveryOpHasAContiguousCaseInWhichItIsLast) {
  std::vector<std::string> without;
  for (const OpSpec* op : OpsThatStandAlone()) {
    std::vector<OpCase> cases;
    for (const DType dtype : {DType::kFloat32, DType::kInt64, DType::kBool}) {
      if (cases.empty()) cases = DrawOpCases(*op, dtype);
    }
    if (cases.empty() || cases.front().layout != "contiguous") without.push_back(op->name);
    for (const OpCase& test : cases) {
      EXPECT_EQ(test.generated.program.body.ops.back().name, op->name);
      EXPECT_LE(test.generated.program.body.ops.size(), 2) << op->name;
    }
  }
  EXPECT_THAT(without, IsEmpty());
}

TEST(OpCasesTest, TheLayoutsAreWhatTheyAreCalled) {
  const std::vector<OpCase> cases = DrawOpCases(*FindOpSpec("tanh"), DType::kFloat16);
  ASSERT_THAT(LayoutsOf(cases), ElementsAre("contiguous", "strided", "broadcast", "empty", "0-d"));
  const auto operand = [&](int i) { return cases[i].generated.program.calls[0].bindings[0]; };
  EXPECT_EQ(operand(0).strides.back(), 1);
  EXPECT_EQ(operand(1).strides.front(), 2);
  EXPECT_THAT(operand(2).strides, ::testing::Contains(0));
  EXPECT_THAT(operand(3).sizes, ::testing::Contains(0));
  EXPECT_THAT(operand(4).sizes, IsEmpty());
}

TEST(OpCasesTest, OnlyADifferentiableOpHasCasesWithGradients) {
  const auto backward = [](const char* op) {
    return WithGradients(DrawOpCases(*FindOpSpec(op), DType::kFloat32));
  };
  EXPECT_THAT(backward("eq"), IsEmpty());
  EXPECT_EQ(backward("mul").size(), 5);
  EXPECT_EQ(backward("mul_").front().generated.program.body.ops.front().name, "clone");
}

TEST(GeneratorLimitsTest, NoProgramHasWhatTheTargetDoesNotTake) {
  const std::set<std::string> words = {"gradients", "float16", "vmap", "add", "writes_input"};
  const Generator plain = *Generator::Load("default");
  const Generator within = Without(plain, words);
  int refused = 0;
  for (int index = 0; index < 60; ++index) {
    const GeneratedProgram any = *plain.Generate(1, index);
    refused += !FirstUnsupported(words, any.program, any.expected).empty();
    ASSERT_OK_AND_ASSIGN(const GeneratedProgram drawn, within.Generate(1, index));
    EXPECT_TRUE(drawn.program.options.no_grad);
    EXPECT_FALSE(AnalyseFeatures(drawn.program).ops.contains("add"));
    EXPECT_EQ(FirstUnsupported(words, drawn.program, drawn.expected), "");
  }
  EXPECT_GT(refused, 20);
  EXPECT_THAT(CheckUnsupportedWords({"flaot16"}), testing::FailsWith("'float16'"));
}

}  // namespace
}  // namespace lockstep
