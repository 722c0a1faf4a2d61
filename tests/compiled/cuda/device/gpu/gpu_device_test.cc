#include "compiled/cuda/device/gpu/gpu_device.h"

#include "tests/compiled/cuda/device/device_fixture.h"
#include "tests/compiled/cuda/device/gpu/fake_driver.h"

namespace lockstep::cuda {
namespace {

using absl::StatusCode;

class FakeGpuTest : public ::testing::Test {
 protected:
  void SetUp() override { Fake() = {}; }

  void TearDown() override {
    EXPECT_EQ(Fake().context_references, 0);
    EXPECT_EQ(Fake().modules, 0);
    EXPECT_EQ(Fake().cublas_handles, 0);
  }

  static absl::StatusOr<std::unique_ptr<Device>> Open() {
    const SharedLibrary self = OrDie(SharedLibrary::Open(""));
    return OpenGpu(self, self);
  }

  // The fake runs only PTX.
  static std::unique_ptr<Module> LoadFill(Device& gpu) {
    return OrDie(gpu.Load(OrDie(OrDie(Nvrtc::Open()).Compile(R"(
      extern "C" __global__ void fill(int* out, int base) {
        out[blockIdx.y * blockDim.z + threadIdx.z] = base + 10 * blockIdx.y + threadIdx.z;
      })"))));
  }
};

TEST_F(FakeGpuTest, RunsAKernelAndReleasesEverything) {
  const auto gpu = OrDie(Open());
  EXPECT_EQ(gpu->Description(), "Fake (sm_91, CUDA 99.0 driver)");
  {
    const Buffer out = OrDie(gpu->Allocate(7 * sizeof(int)));
    const Buffer empty = OrDie(gpu->Allocate(0));
    Fake().context_is_current = false;  // As on another thread.
    ASSERT_OK(gpu->Launch(*LoadFill(*gpu), "fill", {{1, 2, 1}, {1, 1, 3}},
                          std::vector{Arg(out), Arg(100)}));
    EXPECT_EQ(Get<int>(*gpu, out), (std::vector{100, 101, 102, 110, 111, 112, -1}));
  }
  EXPECT_TRUE(Fake().buffers.empty());
}

template <typename Real>
void ExpectGemm(Device& gpu, DType dtype) {
  const Buffer a = Put<Real>(gpu, {1, 2, 3, 4, 5, 6, 7, 8});
  const Buffer b = Put<Real>(gpu, {1, 10});
  const Buffer c = Put<Real>(gpu, {1, 1, 1, 1, 1});
  GemmArgs args = {.dtype = dtype,
                   .transpose_a = true,
                   .m = 2,
                   .n = 1,
                   .k = 2,
                   .alpha = 2,
                   .a = a.pointer(),
                   .lda = 2,
                   .stride_a = 4,
                   .b = b.pointer(),
                   .ldb = 3,
                   .beta = -1,
                   .c = c.pointer(),
                   .ldc = 4,
                   .stride_c = 3,
                   .batch_count = 2};
  ASSERT_OK(gpu.Gemm(args));
  EXPECT_EQ(Get<Real>(gpu, c), (std::vector<Real>{41, 85, 1, 129, 173}));
  args.lda = 1;
  EXPECT_THAT(gpu.Gemm(args), FailsWith("CUBLAS_STATUS_INVALID_VALUE"));
}

TEST_F(FakeGpuTest, PassesGemmArgumentsInTheComputeType) {
  const auto gpu = OrDie(Open());
  EXPECT_EQ(Fake().math_mode, 16);
  ExpectGemm<float>(*gpu, DType::kFloat32);
  ExpectGemm<double>(*gpu, DType::kFloat64);
}

TEST_F(FakeGpuTest, OnlyAStickyErrorLosesTheContext) {
  const auto gpu = OrDie(Open());
  const auto module = LoadFill(*gpu);
  const Buffer tiny = OrDie(gpu->Allocate(1));
  const std::vector args = {Arg(tiny), Arg(0)};
  EXPECT_EQ(Launch(*gpu, *module, "fill", 0, 1, args).code(), StatusCode::kInternal);
  EXPECT_EQ(Launch(*gpu, *module, "absent", 1, 1, args).code(), StatusCode::kInternal);
  EXPECT_EQ(gpu->Allocate(size_t{1} << 50).status().code(), StatusCode::kUnavailable);
  EXPECT_THAT(gpu->Load({.ptx = "nonsense"}), FailsWith("bad image"));
  EXPECT_OK(gpu->Synchronize());

  EXPECT_EQ(Launch(*gpu, *module, "fill", 1, 1, args),
            absl::DataLossError("kernel fill: CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_EQ(gpu->Allocate(1).status().code(), StatusCode::kDataLoss);
}

TEST_F(FakeGpuTest, CompilesCubinsUnlessNvrtcDoesNotKnowTheGpu) {
  Fake().capability = 80;
  CompileOptions options = OrDie(Open())->compile_options();
  EXPECT_EQ(options.architecture, 80);
  EXPECT_TRUE(options.cubin);
  Fake().capability = 81;
  options = OrDie(Open())->compile_options();
  EXPECT_EQ(options.architecture, 80);
  EXPECT_FALSE(options.cubin);
}

TEST_F(FakeGpuTest, SaysWhyAGpuCannotBeUsed) {
  Fake().version = 11080;
  EXPECT_THAT(Open(), FailsWith("is too new for Fake (sm_91, CUDA 11.8 driver)"));
  Fake().init_result = 100;
  EXPECT_EQ(Open().status(), Unavailable("no usable GPU: cuInit gave CUDA error 100"));
}

}  // namespace
}  // namespace lockstep::cuda
