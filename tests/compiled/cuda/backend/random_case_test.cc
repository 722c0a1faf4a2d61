#include <gtest/gtest.h>

#include <set>

#include "tests/compiled/cuda/backend/support.h"

namespace lockstep::cuda::prim {
namespace {

TEST(RandomCases, UseEveryOp) {
  std::set<Op> ops;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    for (const Node& node : RandomCase(seed).graph.nodes) ops.insert(node.op);
  }
  EXPECT_EQ(ops.size(), kOpCount);
}

TEST(RandomCases, MeanTheSameAfterEveryPass) {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const Case test = RandomCase(seed);
    const std::vector<HostTensor> expected = EvaluateCase(test);
    for (Stage stage : kStages) {
      ASSERT_EQ(Difference(expected, RunCase(*MakeHostBackend(stage), test)), "")
          << "seed " << seed << " after " << StageName(stage) << "\n"
          << ToString(test.graph);
    }
  }
}

// Compiling the graphs before running any lets their kernels share one call of NVRTC.
std::string FirstDifference(Backend& backend, uint64_t first_seed, uint64_t count) {
  std::vector<Case> tests;
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    tests.push_back(RandomCase(seed));
    backend.Compile(tests.back().graph).IgnoreError();  // RunCase reports it.
  }
  for (uint64_t i = 0; i < count; ++i) {
    const std::string difference = Difference(EvaluateCase(tests[i]), RunCase(backend, tests[i]));
    if (!difference.empty()) return absl::StrCat("seed ", first_seed + i, ": ", difference);
  }
  return "";
}

TEST(RandomCases, MeanTheSameOnTheSimulator) {
  SimBackend sim;
  for (uint64_t seed = 0; seed < 600; seed += 20) {
    ASSERT_EQ(FirstDifference(*sim.backend, seed, 20), "");
  }
}

TEST(PlantedFaults, InAPassShowFirstAfterThatPass) {
  int checked = 0;
  for (const Fault& fault : BackendFaults()) {
    for (size_t s = 1; s < kStages.size(); ++s) {
      if (std::string(fault.pass) != StageName(kStages[s])) continue;
      ++checked;
      const auto before = MakeHostBackend(kStages[s - 1], PlantedFault(fault.name));
      const auto after = MakeHostBackend(kStages[s], PlantedFault(fault.name));
      uint64_t seed = 0;
      while (seed < 5000 && FirstDifference(*after, seed, 1).empty()) ++seed;
      EXPECT_LT(seed, 5000) << fault.name << " changes nothing";
      EXPECT_EQ(FirstDifference(*before, seed, 1), "") << fault.name;
    }
  }
  EXPECT_GE(checked, 15);
}

// Each kind of kernel and cuBLAS argument, at sizes past a warp and a block.
Case EveryKindOfStep() {
  CaseBuilder b;
  const ValueId row = b.Counting(DType::kFloat32, {301});
  const ValueId bytes = b.Input(DType::kInt8, {2}, {-1, 1});
  const ValueId left = b.Counting(DType::kFloat32, {2, 2, 3});
  const ValueId right = b.SliceAlong(b.Counting(DType::kFloat32, {2, 4, 5}), 2, 1, 3);
  const ValueId two = b.Convert(bytes, DType::kFloat32);
  return b.Done({b.Reduce(Combiner::kAdd, row, {0}, false), b.UpdateAlong(row, two, 0, 5, 3),
                 b.Scatter(Combiner::kAdd, row, b.Input(DType::kInt64, {2}, {40, 200}), two),
                 b.Matmul(left, b.Transpose(right, {0, 2, 1}))});
}

TEST(PlantedFaults, InGeneratedCodeShowOnTheSimulatorAlone) {
  const Case test = EveryKindOfStep();
  const std::vector<HostTensor> expected = EvaluateCase(test);
  ASSERT_EQ(Difference(expected, RunCase(*SimBackend().backend, test)), "");
  for (const Fault& fault : BackendFaults()) {
    if (std::string(fault.pass) != "emit" && std::string(fault.pass) != "cublas") continue;
    const PlantedFault planted(fault.name);
    SimBackend sim(planted);
    ASSERT_TRUE(sim.backend->Explain(test.graph).ok()) << fault.name << " does not compile";
    EXPECT_NE(Difference(expected, RunCase(*sim.backend, test)), "") << fault.name;
    EXPECT_EQ(Difference(expected, RunCase(*MakeHostBackend(kStages.back(), planted), test)), "");
  }
}

}  // namespace
}  // namespace lockstep::cuda::prim
