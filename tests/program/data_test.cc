#include "program/data.h"

#include <gmock/gmock.h>

#include <cmath>

#include "program/random.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;

// SplitMix64's published first outputs for seed 0. Stored programs depend on this sequence.
TEST(Random, FollowsSplitMix64) {
  Random random(0);
  EXPECT_EQ(random.Next(), 0xe220a8397b1dcdafULL);
  EXPECT_EQ(random.Next(), 0x6e789e6aa1b965f4ULL);
}

TEST(Data, SeedsKeepTheirElements) {
  const auto elements = [](DType dtype, Data data) {
    return InitialElements({.dtype = dtype, .size = 4, .data = std::move(data)});
  };
  EXPECT_THAT(elements(DType::kFloat16, {.seed = 1}).reals,
              ElementsAre(1.56640625, 0.302978515625, 0.371826171875, 0.60693359375));
  EXPECT_THAT(elements(DType::kInt32, {.seed = 1}).ints, ElementsAre(-1, -3, -2, -3));
  EXPECT_THAT(elements(DType::kInt8, {.seed = 2, .distribution = Distribution::kHard}).ints,
              ElementsAre(-3, -2, 127, 2));
  EXPECT_THAT(elements(DType::kBFloat16,
                       {.seed = 3, .distribution = Distribution::kUniform, .low = 1, .high = 2})
                  .reals,
              ElementsAre(1.1171875, 1.703125, 1.609375, 1.0703125));
}

TEST(Data, RoundsToNearestEven) {
  EXPECT_EQ(NearestRepresentable(2049, DType::kFloat16), 2048);
  EXPECT_EQ(NearestRepresentable(2051, DType::kFloat16), 2052);
  EXPECT_EQ(NearestRepresentable(65519, DType::kFloat16), 65504);
  EXPECT_EQ(NearestRepresentable(-65520, DType::kFloat16), -INFINITY);
  EXPECT_EQ(NearestRepresentable(0x1.8p-24, DType::kFloat16), 0x1p-23);
  EXPECT_EQ(NearestRepresentable(257, DType::kBFloat16), 256);
  EXPECT_EQ(NearestRepresentable(0.1, DType::kFloat32), 0.1F);
}

TEST(Data, LiteralsRepeat) {
  EXPECT_THAT(InitialElements({.size = 5, .data = {.reals = {1, 2}}}).reals,
              ElementsAre(1, 2, 1, 2, 1));
}

TEST(Data, BytesHoldTheSameElements) {
  for (DType dtype : kStorageDTypes) {
    for (Distribution distribution : {Distribution::kNormal, Distribution::kHard}) {
      const Storage storage{.dtype = dtype, .size = 200, .data = {.distribution = distribution}};
      const ObservedTensor expected = InitialElements(storage);
      const ObservedTensor decoded = DecodeElements(dtype, InitialBytes(storage).data(), 200);
      EXPECT_EQ(decoded.ints, expected.ints);
      EXPECT_THAT(decoded.reals,
                  ::testing::Pointwise(::testing::NanSensitiveDoubleEq(), expected.reals));
    }
  }
}

TEST(Data, CotangentsAreExactInEveryDType) {
  const std::vector<double> pattern = CotangentPattern({.cotangent = {.seed = 9}});
  ASSERT_EQ(pattern.size(), 61);
  for (double value : pattern) {
    EXPECT_GE(std::abs(value), 0.25);
    EXPECT_EQ(NearestRepresentable(value, DType::kFloat16), value);
    EXPECT_EQ(NearestRepresentable(value, DType::kBFloat16), value);
  }
}

}  // namespace
}  // namespace lockstep
