#include "program/join.h"

#include "program/check.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::Sketch;

TEST(Join, KeepsCustomOpsOfOneNameApart) {
  Program whole{.calls = {Call{}}};
  for (const std::string op : {"neg", "sin"}) {
    Join(Sketch("library f (a) { b = " + op + R"((a); return b }
           x: float32[2]
           y = call("f", [x])
           return y)"),
         op + "_", whole);
  }
  ASSERT_OK(CheckProgram(whole));
  EXPECT_EQ(whole.FindCustomOp(whole.body.ops[0].args[0].text)->body.ops[0].name, "neg");
  EXPECT_EQ(whole.FindCustomOp(whole.body.ops[1].args[0].text)->body.ops[0].name, "sin");
}

}  // namespace
}  // namespace lockstep
