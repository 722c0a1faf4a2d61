#include "reference/budget.h"

#include "tests/reference/sketches.h"
#include "tests/support/status_matchers.h"

namespace lockstep::testing {
namespace {

using reference::Budget;

MATCHER_P(IsTooLarge, cause, "") {
  const absl::Status& status = StatusOf(arg);
  *result_listener << status.ToString();
  return absl::IsResourceExhausted(status) && status.message().find(cause) != std::string::npos;
}

TEST(Budget, EveryLimitHasTheSameStatus) {
  EXPECT_THAT(Evaluate(Sketch("y = zeros([4096, 4096]); return y")), IsTooLarge("elements"));
  EXPECT_THAT(Evaluate(Sketch("y = arange(0, 5000000); return y")), IsTooLarge("elements"));
  EXPECT_THAT(Evaluate(Sketch("a = zeros([700, 700]); y = mm(a, a); return y")),
              IsTooLarge("work"));
}

TEST(Budget, CallsShareTheWorkAndASeriesIsRefusedAtItsStart) {
  Program program = Sketch("a = ones([170, 170]); p = mm(a, a); y = sum(p); return y");
  EXPECT_OK(Evaluate(program));
  program.calls.resize(64);
  EXPECT_THAT(Evaluate(program), IsTooLarge("call 0: `p = mm`"));
}

TEST(Budget, EachOutputCountsThoughTheyAreOneTensor) {
  Program program = Sketch("y = ones([100000]); return y");
  EXPECT_OK(Evaluate(program));
  program.body.outputs.resize(500, "y");
  EXPECT_THAT(Evaluate(program), IsTooLarge("memory"));
}

TEST(Budget, ResultsOutliveTheirCallAndTheRestDoesNot) {
  Budget budget;
  budget.Hold(Budget::kMaxBytes / 2);
  budget.Keep(Budget::kMaxBytes / 2);
  EXPECT_OK(budget.Spend(0));
  budget.StartCall(1);
  budget.Hold(Budget::kMaxBytes / 2);
  EXPECT_OK(budget.Spend(0));
  const auto record = [&] {
    budget.GrowTape(1);
    return absl::OkStatus();
  };
  EXPECT_THAT(Budget::Guard(record), IsTooLarge("memory"));
}

TEST(Budget, ACancelledEvaluationEnds) {
  const std::atomic<bool> cancel = true;
  EXPECT_TRUE(absl::IsCancelled(Evaluate(Sketch("y = ones([2]); return y"), &cancel).status()));
}

}  // namespace
}  // namespace lockstep::testing
