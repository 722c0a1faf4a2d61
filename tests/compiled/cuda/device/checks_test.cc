// Each check of `sim` fires on a kernel that deserves it.

#include "compiled/cuda/device/sim/sim_device.h"
#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

// Run by 2 blocks of 64 threads. `in` and `out` have 128 ints; `in` is all ones.
constexpr struct {
  const char* body;
  const char* error;
} kFaults[] = {
    {"out[i] = in[i + 1];",
     "out-of-bounds read of 4 bytes at offset 512 of a 512-byte buffer (kernel k0, block (1, 0, "
     "0), "
     "thread (63, 0, 0), ld.global"},
    {"out[i - 1] = 0;", "out-of-bounds write of 4 bytes at offset -4"},
    {"out[i] = *(int*)(long long)(in[0] - 1);", "out-of-bounds read outside every live buffer"},
    {"__shared__ int s[63]; s[t] = t; __syncthreads(); out[i] = s[in[0]];",
     "offset 252 of a 252-byte shared variable"},
    {"int a[4]; for (int j = 0; j < 4; ++j) a[j] = in[j]; out[i] = a[in[0] + 99];",
     "out-of-bounds read of local memory"},
    {"out[i] = *(int*)((char*)in + 2 * in[0]);", "misaligned access of 4 bytes"},
    {"((int4*)out)[t % 32] = *(int4*)(in + in[0]);", "misaligned access of 16 bytes"},
    {"out[i] += 1;", "uninitialised read of 4 bytes at offset 0"},
    {"atomicAdd(out, 1);", "uninitialised read"},
    {"((volatile char*)out)[4 * i] = 1; in[i] = out[i];", "uninitialised read"},
    {"__shared__ int s[64]; if (i < 64) s[t] = t; __syncthreads(); out[i] = s[t ^ 1];",
     "256-byte shared variable (kernel k10, block (1, 0, 0)"},
    {"__shared__ int s[64]; s[t] = t; out[i] = s[t / 2];", "which another thread wrote"},
    {"__shared__ int s[64]; s[t] = t; __syncwarp(); out[i] = s[t % 32];",
     "which another thread wrote"},
    {"__shared__ int s[64]; s[t] = t; __syncthreads(); out[i] = s[in[0]]; s[t] = 0; "
     "__syncthreads(); in[i] = s[t ^ 1];",
     "which another thread read"},
    {"out[t] = i;", "which another block wrote"},
    {"in[i] = in[127 - i] + 1;", "race: "},
    {"if (t < 32) asm volatile(\"bar.sync 0;\"); else asm volatile(\"bar.sync 0x0;\");",
     "barrier divergence"},
    {"if (t % 32 < 20) out[i] = __shfl_down_sync(~0u, t, 1);", "shuffle from inactive lane 20"},
    {"out[i] = __shfl_sync(0xFFFF, t, 0);", "not in its own member mask"},
    {"if (t % 2) out[i] = __shfl_sync(~0u, t, 1); __syncthreads();", "warp divergence"},
    {"while (*(volatile int*)in) {}", "step limit"},
    {"if (i == 70) __trap();", "trapped"},
    {"assert(i != 70);", "device-side assert triggered: i != 70"},
    {"asm volatile(\"red.global.add.v2.f32 [%0], {%1, %1};\" :: \"l\"(in + 1), \"f\"(1.0f));",
     "misaligned access of 8 bytes"},
};

TEST(SimChecksTest, FaultsAreReportedAndLeaveTheDeviceUsable) {
  std::string source;
  for (size_t n = 0; n < std::size(kFaults); ++n) {
    absl::StrAppend(&source, "KERNEL k", n, "(int* in, int* out) {",
                    "const int t = threadIdx.x, i = blockIdx.x * 64 + t;", kFaults[n].body, "}\n");
  }
  const auto device = OpenSim({.steps = 10000});
  const auto module = Build(*device, source + "KERNEL fine(int* out) { out[threadIdx.x] = 7; }");
  for (size_t n = 0; n < std::size(kFaults); ++n) {
    const Buffer in = Put(*device, std::vector<int>(128, 1));
    const Buffer out = OrDie(device->Allocate(in.bytes()));
    const absl::Status status =
        Launch(*device, *module, absl::StrCat("k", n), 2, 64, {Arg(in), Arg(out)});
    EXPECT_THAT(status, FailsWith(kFaults[n].error)) << kFaults[n].body;
    const bool blames_kernel = std::string(kFaults[n].error) != "step limit";
    EXPECT_EQ(status.code(),
              blames_kernel ? absl::StatusCode::kInternal : absl::StatusCode::kUnimplemented);
    EXPECT_OK(Launch(*device, *module, "fine", 1, 128, {Arg(out)}));
  }
}

TEST(SimChecksTest, InvalidLaunchesAreRejected) {
  const auto device = OpenSim();
  const auto module = Build(*device, "KERNEL __launch_bounds__(256) k(int n) {}");
  const LaunchConfig invalid[] = {{.grid = {0}},       {.grid = {1, 65536}},
                                  {.block = {1, 0}},   {.block = {1, 1, 65}},
                                  {.block = {16, 17}}, {.dynamic_shared_bytes = 49153}};
  for (const LaunchConfig& config : invalid) {
    EXPECT_THAT(device->Launch(*module, "k", config, std::vector{Arg(1)}),
                FailsWith("invalid launch"));
  }
  EXPECT_OK(Launch(*device, *module, "k", 1, 256, {Arg(1)}));
  EXPECT_THAT(Launch(*device, *module, "k", 1, 1, {}), FailsWith("takes 1 arguments, not 0"));
  EXPECT_THAT(Launch(*device, *module, "k", 1, 1, {KernelArg::Of(1.0)}),
              FailsWith("has 8 bytes, not 4"));
  EXPECT_THAT(Launch(*device, *module, "other", 1, 1, {}), FailsWith("no kernel named other"));
}

TEST(SimChecksTest, CopiesAreChecked) {
  const auto device = OpenSim({.memory_bytes = 100});
  std::vector<char> host(80);
  DevicePointer freed = 0;
  {
    const Buffer buffer = Put(*device, host);
    freed = buffer.pointer();
    EXPECT_THAT(device->Upload(freed + 1, host.data(), 80), FailsWith("out-of-bounds upload"));
    ASSERT_OK(device->MarkUninitialized(freed + 10, 2));
    EXPECT_OK(device->Download(host.data(), freed, 10));
    EXPECT_THAT(device->Download(host.data(), freed, 11), FailsWith("uninitialised byte 10"));
    EXPECT_EQ(device->Allocate(21).status().code(), absl::StatusCode::kUnavailable);
  }
  const Buffer next = Put(*device, host);
  EXPECT_THAT(device->Download(host.data(), freed, 1), FailsWith("outside every live buffer"));
}

}  // namespace
}  // namespace lockstep::cuda
