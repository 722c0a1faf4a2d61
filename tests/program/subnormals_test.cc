#include "program/subnormals.h"

#include <gmock/gmock.h>

namespace lockstep {
namespace {

TEST(SubnormalsTest, OnlyASubnormalThatIsKnownToBeOneMustNotBeZero) {
  Observation expected;
  expected.calls.emplace_back().outputs.emplace_back().tensor = {
      .dtype = DType::kFloat32,
      .sizes = {5},
      .reals = {-0x1p-130, 0x1p-130, 0x1p-149, 0x1p-126, 0},
      .radii = {0x1p-126, 0x1p-30, 0x1p-126, 0x1p-126, 0x1p-126}};
  EXPECT_THAT(RequiringSubnormals(expected).calls[0].outputs[0].tensor.radii,
              ::testing::ElementsAre(0x1p-131, 0x1p-30, 0x1p-126, 0x1p-126, 0x1p-126));
}

}  // namespace
}  // namespace lockstep
