#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "generators/blocks/block.h"
#include "generators/builder.h"
#include "generators/near_miss.h"
#include "program/features.h"
#include "program/io.h"
#include "reference/evaluate.h"
#include "tests/generators/samples.h"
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
