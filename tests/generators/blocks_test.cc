#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "generators/blocks/block.h"
#include "generators/blocks/starters.h"
#include "generators/builder.h"
#include "generators/mutators/mutators.h"
#include "generators/near_miss.h"
#include "program/features.h"
#include "program/io.h"
#include "reference/evaluate.h"
#include "tests/generators/samples.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep::gen {
namespace {

using ::testing::HasSubstr;

TEST(Blocks, EachCanBeWrittenIntoAGoodShareOfPrograms) {
  constexpr int kPlans = 40;
  const Generator generator = Generator::Load("dense").value();
  for (const Block& block : Blocks()) {
    int written = 0;
    for (int index = 0; index < kPlans; ++index) {
      Random random = Random::Stream(1, index);
      Builder builder(generator.profile(), DrawPlan(generator.profile(), random), random);
      written += WriteBlock(builder, block);
    }
    EXPECT_GE(written, kPlans / 4) << block.name;
  }
}

TEST(Blocks, AreReadWithTheirChoicesAndWhetherTheyWrite) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Block> blocks, ParseBlocks(R"(
    block reads 2
      x = input(m) | weight(m)
      sin(x)
    block writes 0.5
      maybe(add_(state(m), 1.0)))"));
  ASSERT_EQ(blocks.size(), 2);
  EXPECT_EQ(blocks[0].weight, 2);
  EXPECT_EQ(blocks[0].statements[0].choices.size(), 2);
  EXPECT_FALSE(blocks[0].writes);
  EXPECT_TRUE(blocks[1].writes);
  EXPECT_THAT(ParseBlocks("sin(x)").status().message(), HasSubstr("is in no block"));
  EXPECT_THAT(ParseBlocks("block a").status().message(), HasSubstr("has no weight"));
}

TEST(Starters, EachIsAValidProgramUnderItsOwnSettings) {
  const Generator generator = Generator::Load("default").value();
  for (const Block& starter : Starters()) {
    for (int seed = 0; seed < 5; ++seed) {
      Random random(seed);
      const std::optional<Program> program = ProgramOfStarter(generator.profile(), starter, random);
      ASSERT_TRUE(program.has_value()) << starter.name;
      EXPECT_EQ(Evaluate(*program).ok(), !NeedsEager(*program)) << starter.name;
      EXPECT_EQ(program->options.config, starter.needs->settings) << starter.name;
    }
  }
}

TEST(Starters, OnlyOneThatFoldsHalfWeightsIsLeftToEager) {
  const Generator generator = Generator::Load("default").value();
  std::vector<std::string> names;
  for (const Block& starter : Starters()) {
    Random random(1);
    if (NeedsEager(*ProgramOfStarter(generator.profile(), starter, random)))
      names.push_back(starter.name);
  }
  EXPECT_THAT(names, ::testing::ElementsAre("half_convolution_with_norm"));
}

TEST(Starters, NameWhatTheyNeed) {
  ASSERT_OK_AND_ASSIGN(const std::vector<Block> blocks,
                       ParseBlocks("starter a inference freezing bfloat16\n sin(input(2))"));
  EXPECT_TRUE(blocks[0].needs->inference);
  EXPECT_EQ(blocks[0].needs->dtype, DType::kBFloat16);
  ASSERT_EQ(blocks[0].needs->settings.size(), 1);
  EXPECT_EQ(blocks[0].needs->settings[0].keyword, "inductor.freezing");
  EXPECT_THAT(ParseBlocks("starter a frozen").status().message(), HasSubstr("'frozen' is no"));
}

TEST(NearMiss, IsAnotherProgramAndMostlyAValidOne) {
  const Generator generator = Generator::Load("dense").value();
  Random random(1);
  int changed = 0;
  int valid = 0;
  for (const GeneratedProgram& original : testing::Sample("dense", 200)) {
    const std::optional<Program> miss = NearMissOf(generator.profile(), original.program, random);
    if (!miss) continue;
    ++changed;
    EXPECT_NE(ProgramHash(*miss), ProgramHash(original.program));
    EXPECT_OK(ParseProgram(ProgramText(*miss)).status());
    valid += Evaluate(*miss).ok();
  }
  EXPECT_GT(changed, 180);
  EXPECT_GT(valid, 100);
}

TEST(NearMiss, GivesAnOpNoModeThatDoesNotExist) {
  const Generator generator = Generator::Load("default").value();
  for (const char* name : {"huber_loss", "grid_sampler"}) {
    const Program program = testing::Sketch(
        absl::StrCat("x: float32[2]\ny = opaque(\"", name, "\", [x, x, 2])\nreturn y"));
    std::set<int64_t> modes;
    Random random(1);
    for (int i = 0; i < 100; ++i) {
      Program changed = program;
      ASSERT_TRUE(ChangeArgument(generator.profile(), random, changed));
      modes.insert(changed.body.ops[0].args[1].items[2].integer);
    }
    EXPECT_THAT(modes, ::testing::ElementsAre(0, 1, 2)) << name;
  }
}

TEST(NearMiss, LeavesAMemoryFormatAlone) {
  Program program = testing::Sketch("x: float32[2]\ny = opaque(\"chalf\", [x, 2])\nreturn y");
  program.body.ops[0].args[1].items[1].keyword = "memory_format";
  Random random(1);
  EXPECT_FALSE(ChangeArgument(Generator::Load("default").value().profile(), random, program));
}

TEST(Sizes, TheDefaultProfileHasWholeTilesAndLongDimensions) {
  int with_tiles = 0;
  int with_long_dimension = 0;
  for (const GeneratedProgram& generated : testing::Sample("default", 500)) {
    bool has_tile = false;
    bool is_long = false;
    for (const Binding& binding : generated.program.calls[0].bindings) {
      const auto& sizes = binding.sizes;
      has_tile |= std::ranges::count_if(sizes, [](int64_t size) { return size >= 16; }) >= 2;
      is_long |= std::ranges::any_of(sizes, [](int64_t size) { return size >= 4096; });
    }
    with_tiles += has_tile;
    with_long_dimension += is_long;
  }
  EXPECT_GE(with_tiles, 10);
  EXPECT_GE(with_long_dimension, 3);
}

}  // namespace
}  // namespace lockstep::gen
