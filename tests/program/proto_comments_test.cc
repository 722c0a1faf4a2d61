#include "program/proto_comments.h"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(WithCommentsOf, KeepsAnUnchangedFieldAsItWasSpelt) {
  const std::string old = "# Top.\na:  1  # Why.\n\nb {\n  # Inside.\n  c: \"#}\"\n}\n# End.\n";
  EXPECT_EQ(WithCommentsOf(old, "a: 1\nb { c: \"#}\" }\n"), old);
}

TEST(WithCommentsOf, LeavesTheCommentsOfAChangedFieldInItsPlace) {
  EXPECT_EQ(WithCommentsOf("a: 1\n# Of b.\nb: \"x y\"\nc: 3\n", "a: 1\nb: \"xy\"\nc: 3\nd: 4\n"),
            "a: 1\n# Of b.\nb: \"xy\"\nc: 3\nd: 4\n");
  EXPECT_EQ(WithCommentsOf("a: 1 # Gone.\nb: 2", "b: 2\n"), "# Gone.\nb: 2\n");
}

TEST(WithCommentsOf, ReplacesJson) {
  EXPECT_EQ(WithCommentsOf("{\n  \"a\": \"\\\" # 1\"\n}\n", "a: 2\n"), "a: 2\n");
}

}  // namespace
}  // namespace lockstep
