#include "harness/campaign/adaptive_source.h"

#include "program/features.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

int ProgramsWith(AdaptiveSource& source, const std::string& op) {
  int count = 0;
  for (int index = 0; index < 80; ++index) {
    count += AnalyseFeatures((*source.Next(index, {}))->program).ops.contains(op);
  }
  return count;
}

TEST(AdaptiveSourceTest, DrawsFewerOfAnOpThatKeepsBeingRefused) {
  AdaptiveSource source(*Generator::Load("default"), 1, nullptr);
  const int before = ProgramsWith(source, "vmap");
  EXPECT_GT(before, 12);
  source.Learn({{"ops", {{"vmap", 20}}}, {kRefusedOps, {{"vmap", 6}}}});
  EXPECT_EQ(ProgramsWith(source, "vmap"), before);
  source.Learn({{"ops", {{"vmap", 6}}}, {kRefusedOps, {{"vmap", 6}}}});
  EXPECT_LT(ProgramsWith(source, "vmap"), before / 3);
}

TEST(AdaptiveSourceTest, TakesARefusalByNameAtItsWord) {
  AdaptiveSource source(*Generator::Load("default"), 1, nullptr);
  const int before = ProgramsWith(source, "vmap");
  Counts counts = {{"ops", {{"vmap", 1}}}, {kRefusedOps, {{"vmap", 1}}}};
  source.Learn(counts);
  EXPECT_EQ(ProgramsWith(source, "vmap"), before);
  counts["unsupported"] = {{"there is no rule for higher_order.vmap", 1}};
  source.Learn(counts);
  EXPECT_LT(ProgramsWith(source, "vmap"), before / 3);
}

TEST(AdaptiveSourceTest, ARefusalThatNamesAnOpBlamesNoOther) {
  const Tally ops = {{"fmin", 1}, {"to", 1}};
  EXPECT_THAT(SuspectOps(ops, {Verdict::kUnsupported, "no rule to lower aten.fmin.default"}),
              ElementsAre(Key("fmin")));
  EXPECT_EQ(SuspectOps(ops, {Verdict::kUnsupported, "it fell back to eager"}), ops);
}

}  // namespace
}  // namespace lockstep
