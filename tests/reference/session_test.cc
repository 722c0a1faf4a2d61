#include "reference/session.h"

#include "program/op_spec.h"
#include "tests/reference/sketches.h"
#include "tests/support/status_matchers.h"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;

// A session that has run the whole sketch.
Session Start(const std::string& sketch) {
  const Program program = Sketch(sketch);
  Session session;
  for (const Storage& storage : program.calls[0].storages) EXPECT_OK(session.AddStorage(storage));
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    EXPECT_OK(session.Bind(program.inputs[i], program.calls[0].bindings[i]));
  }
  for (const Op& op : program.body.ops) EXPECT_OK(session.Apply(op));
  return session;
}

Op Double(const char* name) { return MakeOp("mul_", {}, {Arg::Ref(name), Arg::Int(2)}); }

TEST(Session, FinishesAsEvaluateDoes) {
  const char* sketch = "x: float16[5] grad\na = tanh(x)\ny = mul(a, x)\nreturn y";
  ASSERT_OK_AND_ASSIGN(const CallObservation call,
                       Start(sketch).Finish({"y"}, Sketch(sketch).calls[0].cotangent));
  const CallObservation expected = RunSketch(sketch);
  EXPECT_EQ(call.outputs[0].tensor.radii, expected.outputs[0].tensor.radii);
  EXPECT_EQ(call.gradients[0]->reals, expected.gradients[0]->reals);
}

TEST(Session, RollsBackWritesMoreThanOnce) {
  Session session = Start("x: float32[2] = 1, 2\nreturn x");
  const int mark = session.Mark();
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(session.Apply(Double("x")));
    EXPECT_EQ(session.Inspect("x").high, 4);
    session.RollBack(mark);
    EXPECT_THAT(session.Elements("x").reals, ElementsAre(1, 2));
  }
}

TEST(Session, AFailedOpChangesNothing) {
  Session session = Start("x: float32[2] = 1, 2\nreturn x");
  const Region region{.ops = {Double("x"), MakeOp("mm", {"y"}, {Arg::Ref("x"), Arg::Ref("x")})}};
  EXPECT_THAT(session.Apply(MakeOp("no_grad", {}, {}, {region})), FailsWith("ranks 2 and 2"));
  EXPECT_THAT(session.Elements("x").reals, ElementsAre(1, 2));
}

TEST(Session, ProtectsWhatBackwardSaved) {
  Session session = Start("x: float32[2] grad\na = exp(x)\nb = sin(x)\nreturn a");
  EXPECT_FALSE(session.Inspect("a").writable);
  EXPECT_TRUE(session.Inspect("b").writable);
  EXPECT_THAT(session.Apply(Double("a")), FailsWith("saved for backward"));
  ASSERT_OK(session.Apply(Double("a"), /*keep_backward_valid=*/false));
  EXPECT_OK(session.Finish({"b"}));
  EXPECT_THAT(session.Finish({"a"}), FailsWith("has been written"));
}

TEST(Session, OpensARegionAsOnItsFirstRun) {
  Session session = Start("x: float32[2, 3] = 1, 2, 3, 4, 5, 6\nreturn x");
  const Op op =
      MakeOp("vmap", {}, {Arg::Refs({"x"}), Arg::Ints({1}), Arg::Ints({0})}, {Region{{"a"}}});
  ASSERT_OK(session.EnterRegion(op, 0));
  EXPECT_THAT(session.Elements("a").reals, ElementsAre(1, 4));
  EXPECT_TRUE(session.Inspect("a").batched);
  EXPECT_FALSE(session.Inspect("x").writable);
  ASSERT_OK(session.Apply(Double("a")));
  session.LeaveScope();
  EXPECT_TRUE(session.Inspect("x").writable);
  EXPECT_EQ(session.Inspect("x").low, 1);
}

}  // namespace
}  // namespace lockstep::testing
