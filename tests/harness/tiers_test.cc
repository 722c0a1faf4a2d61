#include "harness/campaign/tiers.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "reference/evaluate.h"
#include "tests/support/programs.h"

namespace lockstep {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

// Gets exp wrong from eager on, cos from the graph on, erf only in the graph, and tanh in kernels.
class TieredTarget : public Target {
 public:
  explicit TieredTarget(std::vector<std::string>& runs) : runs_(runs) {}

  absl::StatusOr<TargetInfo> Describe() override {
    return TargetInfo{.device = "cpu",
                      .stages = {"eager", "compiler"},
                      .has_eager_stage = true,
                      .has_graph_tier = true,
                      .parts = {{"sin", ""}}};
  }

  absl::StatusOr<Observation> Run(const Program& program, const RunOptions& options) override {
    const std::string run = options.stage == "eager" ? "eager"
                            : options.graph_only     ? "graph"
                                                     : "full";
    runs_.push_back(run);
    const std::string& op = program.body.ops.front().name;
    Observation observation = Evaluate(program).value();
    if (options.list_reached) observation.reached = {op};
    if (op == "exp" || (op == "cos" && run != "eager") || (op == "erf" && run == "graph") ||
        (op == "tanh" && run == "full")) {
      observation.calls[0].outputs[0].tensor.reals[0] += 100;
    }
    return observation;
  }

 private:
  std::vector<std::string>& runs_;
};

class TiersTest : public ::testing::Test {
 protected:
  TiersTest() {
    std::vector<std::unique_ptr<Target>> workers;
    workers.push_back(std::make_unique<TieredTarget>(runs_));
    subject_ = Subject::Open({.name = "exec:tiered"}, std::move(workers)).value();
  }

  // The tier and the verdict.
  std::string Run(Tiers& tiers, const std::string& op, uint64_t seed = 0) {
    runs_.clear();
    const Program program = testing::Sketch("x: float32[3]\ny = " + op + "(x)\nreturn y");
    const Tiers::Outcome outcome =
        tiers.Run({program, Evaluate(program).value()}, Random::Stream(1, seed), 0).value();
    return absl::StrCat(outcome.tier, " ", VerdictName(outcome.checked.comparison.verdict));
  }

  std::vector<std::string> runs_;
  Subject subject_;
};

TEST_F(TiersTest, WhatIsNewAndAShareOfTheRestGoThroughTheWholeCompiler) {
  Tiers tiers(subject_, Tier::kBoth, /*count_minor=*/false);
  EXPECT_EQ(Run(tiers, "tanh"), "full diverged");
  int promoted = 0;
  for (int seed = 1; seed <= 200; ++seed) promoted += Run(tiers, "tanh", seed) == "full diverged";
  EXPECT_GT(promoted, 25);
  EXPECT_LT(promoted, 100);
}

TEST_F(TiersTest, OnlyTheWholeCompilerCanBeBlamedForAWrongGraph) {
  Tiers tiers(subject_, Tier::kGraph, /*count_minor=*/false);
  EXPECT_EQ(Run(tiers, "cos"), "full diverged");
  EXPECT_EQ(Run(tiers, "erf"), "full agree");
  EXPECT_EQ(Run(tiers, "tanh"), "graph agree");
  EXPECT_THAT(runs_, ElementsAre("graph"));
}

TEST_F(TiersTest, NoKernelIsBuiltForWhatFailsInEager) {
  for (const Tier choice : {Tier::kBoth, Tier::kGraph, Tier::kFull}) {
    Tiers tiers(subject_, choice, /*count_minor=*/false);
    EXPECT_EQ(Run(tiers, "exp"), "graph diverged");
    EXPECT_THAT(runs_, Not(Contains("full")));
  }
}

}  // namespace
}  // namespace lockstep
