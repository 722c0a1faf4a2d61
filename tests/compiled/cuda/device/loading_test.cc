// Finding libraries, compiling, and reading PTX.

#include <algorithm>
#include <random>

#include "compiled/cuda/device/probe.h"
#include "compiled/cuda/device/shared_library.h"
#include "compiled/cuda/device/sim/sim_device.h"
#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(SharedLibraryTest, SearchesTheUsersFoldersFirstAndWheelsLast) {
  const char* before = std::getenv("LOCKSTEP_CUDA_LIBS");
  const std::string saved = before == nullptr ? "" : before;
  setenv("LOCKSTEP_CUDA_LIBS", "/one::/two", 1);
  const std::vector<std::string> folders = SearchFolders({.wheel_folder = "cublas"});
  setenv("LOCKSTEP_CUDA_LIBS", saved.c_str(), 1);
  EXPECT_EQ(std::vector(folders.begin(), folders.begin() + 3),
            (std::vector<std::string>{"/one", "/two", ""}));
  EXPECT_THAT(folders, Contains(EndsWith("/.deps/cuda/nvidia/cu13/lib")));
  EXPECT_THAT(folders.back(), EndsWith("/nvidia/cublas/lib"));
}

TEST(SharedLibraryTest, FailuresSayWhatIsMissing) {
  const auto absent =
      SharedLibrary::Find({.title = "Thing", .files = {"libno-thing.so"}, .remedy = "Get it."});
  EXPECT_EQ(absent.status().code(), absl::StatusCode::kUnavailable);
  EXPECT_THAT(absent, AllOf(FailsWith("libno-thing.so"), FailsWith("Get it.")));

  SharedLibrary math = OrDie(SharedLibrary::Open("libm.so.6"));
  void (*function)();
  math.Bind("no_such_function", function);
  EXPECT_THAT(math.bound(), FailsWith("libm.so.6 has no no_such_function"));
}

TEST(NvrtcTest, HonoursOptions) {
  const Nvrtc nvrtc = OrDie(Nvrtc::Open());
  const std::string source = "__global__ void k(float* x) { x[0] = x[1] * x[2] + x[3]; }";
  EXPECT_THAT(OrDie(nvrtc.Compile(source)).ptx, AllOf(HasSubstr("sm_90"), HasSubstr("fma.rn")));
  const CompiledCode code =
      OrDie(nvrtc.Compile(source, {.architecture = 80, .cubin = true, .fuse_multiply_add = false}));
  EXPECT_THAT(code.ptx, AllOf(HasSubstr("sm_80"), HasSubstr("mul.rn")));
  EXPECT_THAT(code.cubin, StartsWith("\177ELF"));
  EXPECT_EQ(nvrtc.NewestArchitecture(81), 80);
}

TEST(NvrtcTest, TellsBadSourceFromABadEnvironment) {
  const Nvrtc nvrtc = OrDie(Nvrtc::Open());
  const absl::Status bad_source = nvrtc.Compile("__global__ void k() { oops; }").status();
  EXPECT_EQ(bad_source.code(), absl::StatusCode::kInternal);
  EXPECT_THAT(bad_source, FailsWith("\"oops\" is undefined"));
  EXPECT_EQ(nvrtc.Compile("", {.architecture = 11}).status().code(),
            absl::StatusCode::kUnavailable);
}

TEST(OpenDeviceTest, AutoAndTheProbeAgreeOnWhetherThereIsAGpu) {
  const std::vector<ComponentReport> reports = ProbeCuda();
  EXPECT_TRUE(reports[0].found) << reports[0].detail;
  EXPECT_EQ(OrDie(OpenDevice("auto"))->Name(), reports[1].found ? "gpu" : "sim");
  EXPECT_THAT(OpenDevice("tpu"), FailsWith("unknown device 'tpu'"));
}

TEST(PtxTest, WhatIsNotModelledIsAnErrorWithItsLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"tex.1d.v4.f32.s32 r, r;", "'tex.1d.v4.f32.s32' on PTX line 3: the instruction is unknown"},
      {"add.sat.s32 r, r, r;", "the modifier .sat is unknown"},
      {"mul.lo.s16x2 r, r, r;", "it takes no pair"},
      {"add.e4m3 r, r, r;", "does not take this type"},
      {"cp.async.bulk.commit_group;", "bulk and tensor copies"},
      {"mma.sync.aligned.m16n8k64.row.col.s32.s8.s8.s32 {r}, {r}, {r}, {r};", "this shape"},
      {"add.s32 r, r;", "needs 3 operands"},
      {"add.f32 r, r, 1;", "not a number of its type"},
      {"mov.b32 r, %clock;", "'%clock' is unknown"},
      {"mov.b32 %tid.x, r;", "is not a register"},
      {"{ .reg .b32 q; } mov.b32 q, r;", "'q' is not a register"},
      {"bra nowhere;", "not a label"},
      {"bar.sync 1;", "only barrier 0"},
      {"call vprintf;", "has no body"},
      {"call loop;", "recursion"},
      {".local .b8 big[600000]; mov.b32 r, big;", "bytes of stack"},
      {".shared .b8 big[50000]; mov.b32 r, big;", "bytes of shared memory"},
      {"ld.u32 r, [r;", "line 3: expected ']' at ';'"}};
  const auto device = OpenSim();
  for (const auto& [code, error] : cases) {
    const std::string ptx =
        absl::StrCat(".func loop { call loop; }\n.entry k() { .reg .b32 r;\n", code, "}");
    EXPECT_THAT(device->Load({.ptx = ptx}), FailsWith(error));
  }
}

TEST(PtxTest, WhatIsNotModelledMakesAProgramUnsupported) {
  for (const char* ptx : {".entry k() { tex.1d r; }", ".entry k() .explicitcluster {}"}) {
    EXPECT_EQ(OpenSim()->Load({.ptx = ptx}).status().code(), absl::StatusCode::kUnimplemented);
  }
}

TEST(PtxTest, DamagedModulesAreRejectedOrRunWithinTheirLimits) {
  const std::string ptx = OrDie(OrDie(Nvrtc::Open()).Compile(R"(
    __device__ __noinline__ float Root(float x) { return sqrtf(x); }
    extern "C" __global__ void k(float* x) {
      __shared__ float s[64];
      s[threadIdx.x] = Root(x[threadIdx.x]);
      __syncthreads();
      atomicAdd(x, __shfl_xor_sync(~0u, sinf(s[threadIdx.x / 3]), 1));
    })"))
                              .ptx;
  const auto device = OpenSim({.steps = 2000, .memory_bytes = 1 << 22});
  const Buffer data = Put(*device, std::vector<float>(64, 1e12F));
  std::mt19937 random(7);
  int rejected = 0, faulted = 0, finished = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string damaged = ptx;
    const size_t at = random() % ptx.size();
    if (i % 3 == 0) damaged[at] = static_cast<char>(random());
    if (i % 3 == 1) damaged.replace(at, random() % 9, ptx, random() % ptx.size(), random() % 9);
    if (i % 3 == 2) damaged[std::min(ptx.find_first_of("0123456789", at), ptx.size() - 1)] = '2';
    const auto module = device->Load({.ptx = damaged});
    if (!module.ok()) {
      ++rejected;
    } else {
      ++(Launch(*device, **module, "k", 1, 64, {Arg(data)}).ok() ? finished : faulted);
    }
  }
  EXPECT_GT(std::min({rejected, faulted, finished}), 0);
}

}  // namespace
}  // namespace lockstep::cuda
