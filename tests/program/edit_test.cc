#include "program/edit.h"

#include "program/check.h"
#include "program/listing.h"
#include "program/op_spec.h"
#include "program/traverse.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using testing::Sketch;

Program WithRegions() {
  return Sketch(R"(
    library unused (a) { b = neg(a); return b }
    x: float32[2] grad = 1, 2
    spare: float32[2]
    p: bool[] = 1
    dead = call("unused", [spare])
    y = mul(x, 2)
    z = cond(p, [x]) (a) { b = add(a, y); waste = sin(b); return b } (c) { d = neg(c); return d }
    add_(y, 1, alpha=2)
    return z)");
}

TEST(Traverse, CapturesCountAsUses) {
  const Program program = WithRegions();
  EXPECT_THAT(Uses(program.body.ops[2]), ElementsAre("p", "x", "y"));
  EXPECT_EQ(CountOps(program), 8);
}

TEST(Edit, DeadCodeGoesAndWritesStay) {
  Program program = WithRegions();
  RemoveDeadCode(program);
  NormaliseNames(program);
  EXPECT_OK(CheckProgram(program));
  EXPECT_EQ(Listing(program), R"(program(x0, x1):
  v0 = mul(x0, 2)
  v5 = cond(x1, [x0])
    then(v1):
      v2 = add(v1, v0)
      return v2
    else(v3):
      v4 = neg(v3)
      return v4
  add_(v0, 1, alpha=2)
  return v5
call 1:
  x0 = float32[2] of s0, requires grad
  x1 = bool[] of s1
  s0 = 2 x float32: [1.0, 2.0]
  s1 = 1 x bool: all 1
)");
}

TEST(Edit, ACopiedRegionGetsFreshNames) {
  Program program = WithRegions();
  std::vector<Region>& branches = program.body.ops[2].regions;
  branches[1] = branches[0];
  EXPECT_THAT(CheckProgram(program), FailsWith("defined twice"));
  NameSource names(program);
  RenameDefinitions(branches[1], names);
  EXPECT_OK(CheckProgram(program));
  EXPECT_THAT(Captures(branches[1]), ElementsAre("y"));
}

TEST(Check, RegionsKeepTheirNamesAndSignatures) {
  Program leaking = WithRegions();
  leaking.body.outputs = {"b"};
  EXPECT_THAT(CheckProgram(leaking), FailsWith("'b' is local to a region"));

  Program lopsided = WithRegions();
  lopsided.body.ops[2].regions[1].outputs.emplace_back("d");
  EXPECT_THAT(CheckProgram(lopsided), FailsWith("expected 1 region outputs, found 2"));
}

TEST(Check, ACustomOpCannotRecurse) {
  Program program = WithRegions();
  program.custom_ops[0].body.ops[0] =
      MakeOp("call", {"b"}, {Arg::String("unused"), Arg::Refs({"a"})});
  EXPECT_THAT(CheckProgram(program), FailsWith("only those before it"));
}

}  // namespace
}  // namespace lockstep
