#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiled/cuda/frontend/functionalise/access.h"
#include "compiled/cuda/frontend/functionalise/strides.h"
#include "program/random.h"

namespace lockstep::cuda {
namespace {

Layout RandomLayout(Random& random) {
  Layout layout{.offset = random.Between(0, 3)};
  for (int64_t rank = random.Between(0, 4); rank > 0; --rank) {
    layout = WithDim(layout, 0, random.Between(1, 4), random.Between(0, 8));
  }
  return layout;
}

TEST(Strides, PointwiseResultsFollowTheFirstOperandThatTells) {
  const Layout columns{{2, 3}, {1, 2}};
  const Layout rows = Layout::RowMajor({2, 3});
  const Layout expanded{{2, 3}, {0, 1}};
  EXPECT_EQ(PointwiseLayout({2, 3}, {columns, rows}).strides, Dims({1, 2}));
  EXPECT_EQ(PointwiseLayout({2, 3}, {rows, columns}).strides, Dims({3, 1}));
  EXPECT_EQ(PointwiseLayout({2, 3}, {expanded, columns}).strides, Dims({1, 2}));
}

TEST(Strides, CopiesKeepTheOrderAndCloseTheGaps) {
  EXPECT_EQ(PreservedLayout({{2, 3}, {2, 8}, 5}), (Layout{{2, 3}, {1, 2}, 0}));
  EXPECT_EQ(PreservedLayout({{2, 3}, {0, 1}}).strides, Dims({3, 1}));
}

TEST(Strides, AReshapeIsAViewExactlyWhenSomeStridesGiveTheSameElements) {
  Random random(1);
  int views = 0;
  for (int i = 0; i < 500; ++i) {
    const Layout layout = RandomLayout(random);
    const int64_t count = layout.elements();
    const Shape sizes = count % 2 == 0 ? Shape{2, 1, count / 2} : Shape{count};
    const std::optional<Layout> reshaped = Reshaped(layout, sizes);
    const Access fitted = Access::FromIndices(sizes, prim::FlatIndices(layout));
    EXPECT_EQ(reshaped.has_value(), fitted.table == nullptr) << ToString(layout);
    if (!reshaped) continue;
    EXPECT_EQ(prim::FlatIndices(*reshaped), prim::FlatIndices(layout));
    ++views;
  }
  EXPECT_THAT(views, ::testing::AllOf(::testing::Gt(100), ::testing::Lt(400)));
}

TEST(Access, ComposesLikeItsIndices) {
  Random random(2);
  int tables = 0;
  for (int i = 0; i < 2000; ++i) {
    const Access outer{RandomLayout(random)};
    const Access inner{RandomLayout(random)};
    if (prim::HighestIndex(inner.layout) >= outer.layout.elements()) continue;
    const std::vector<int64_t> outer_indices = outer.Indices();
    std::vector<int64_t> expected = inner.Indices();
    for (int64_t& index : expected) index = outer_indices[index];
    const Access both = outer.Then(inner);
    EXPECT_EQ(both.Indices(), expected);
    for (size_t k = 0, count = expected.size(); k < count; ++k)
      expected.push_back(expected[k] + 99);
    EXPECT_EQ(both.Repeated(2, 99).Indices(), expected);
    tables += both.table != nullptr;
  }
  EXPECT_GT(tables, 10);
}

}  // namespace
}  // namespace lockstep::cuda
