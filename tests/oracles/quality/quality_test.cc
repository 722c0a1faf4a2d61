#include "tests/bench/oracle/quality.h"

#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

double Undecided(const ElementCounts& counts) { return 1.0 * counts.undecided / counts.compared; }
double Caught(const Catches& catches) { return 1.0 * catches.caught / catches.planted; }

// The sample is small, so these bounds are wider than the figures of the full benchmark.
TEST(OracleQuality, DecidesMostElementsAndCatchesPlantedErrors) {
  const absl::StatusOr<OracleQuality> quality =
      MeasureOracleQuality(Generator::Load("default").value(), 1, 400);
  ASSERT_TRUE(quality.ok()) << quality.status();
  EXPECT_EQ(quality->right_results_refused, 0);
  EXPECT_LT(Undecided(quality->values.at(DType::kFloat32)), 0.02);
  EXPECT_LT(Undecided(quality->gradients.at(DType::kFloat32)), 0.05);
  EXPECT_GT(Caught(quality->dropped_ops), 0.9);
  EXPECT_GT(Caught(quality->scaled_gradients.at(DType::kFloat32)), 0.9);
  EXPECT_GT(Caught(quality->wrong_values.at(DType::kFloat32)), 0.9);
}

}  // namespace
}  // namespace lockstep
