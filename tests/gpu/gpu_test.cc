// The whole compiler on a GPU, in one process. Those tests that need one skip without it.

#include <gtest/gtest.h>

#include "compiled/cuda/frontend/cuda_target.h"
#include "generators/generator.h"
#include "oracles/compare.h"
#include "tests/compiled/cuda/backend/support.h"
#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

std::vector<prim::Graph> RandomGraphs(uint64_t first_seed, uint64_t count) {
  std::vector<prim::Graph> graphs;
  for (uint64_t i = 0; i < count; ++i) graphs.push_back(prim::RandomCase(first_seed + i).graph);
  return graphs;
}

// `sim` takes PTX, so nothing else without a GPU runs the assembler.
TEST(Kernels, AssembleToMachineCode) {
  const prim::SimBackend sim;
  const Nvrtc nvrtc = OrDie(Nvrtc::Open());
  for (const prim::Graph& graph : RandomGraphs(0, 10)) {
    const std::string source = OrDie(sim.backend->Explain(graph)).rbegin()[1].text;
    const CompileOptions options{.cubin = true, .fuse_multiply_add = false, .fast_compile = true};
    EXPECT_TRUE(OrDie(nvrtc.Compile(source, options)).cubin.starts_with("\177ELF"));
  }
}

TEST_F(SimAgainstGpu, GeneratedKernelsAndCublasCallsGiveTheSameBits) {
  constexpr uint64_t kBatch = 20;
  const auto on_sim = OrDie(prim::MakeDeviceBackend(sim()));
  const auto on_gpu = OrDie(prim::MakeDeviceBackend(device()));
  for (uint64_t seed = 0; seed < 300; ++seed) {
    if (seed % kBatch == 0) {
      on_sim->Anticipate(RandomGraphs(seed, kBatch));
      on_gpu->Anticipate(RandomGraphs(seed, kBatch));
    }
    const prim::Case test = prim::RandomCase(seed);
    EXPECT_EQ(prim::Difference(OrDie(RunCase(*on_sim, test)), RunCase(*on_gpu, test)), "")
        << "seed " << seed;
  }
}

class OnGpu : public DeviceFixture {
  void SetUp() override { Open("gpu"); }
};

// compute-sanitizer watches this one.
TEST_F(OnGpu, GeneratedProgramsAgreeWithTheReference) {
  const Generator generator = OrDie(Generator::Load("default"));
  const auto target = OrDie(MakeCudaTarget({.device = "gpu"}));
  for (uint64_t index = 0; index < 30; ++index) {
    const auto [program, expected, against_eager, keeps_its_settings] =
        OrDie(generator.Generate(2, index));
    const Comparison comparison = Compare(program, expected, OrDie(target->Run(program, {})));
    EXPECT_EQ(comparison.verdict, Verdict::kAgree) << "program " << index << " of seed 2";
  }
}

// Ends the process, with 0 if the fault loses the context, and every later call says so.
[[noreturn]] void WriteToAnUnmappedAddress(Device& gpu) {
  const auto module = Build(gpu, "KERNEL store(int* at) { *at = 1; }");
  const absl::Status fault = Launch(gpu, *module, "store", 1, 1, {KernelArg::Of<uint64_t>(256)});
  std::_Exit(absl::IsDataLoss(fault) && absl::IsDataLoss(gpu.Allocate(1).status()) ? 0 : 1);
}

TEST_F(OnGpu, AStickyErrorIsRecognisedAndEndsWithItsProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // CUDA does not survive a bare fork.
  EXPECT_EXIT(WriteToAnUnmappedAddress(device()), ::testing::ExitedWithCode(0), "");
  EXPECT_EQ(Get<int>(device(), Put<int>(device(), {7})), std::vector{7});
}

}  // namespace
}  // namespace lockstep::cuda
