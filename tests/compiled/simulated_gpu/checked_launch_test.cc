#include "compiled/simulated_gpu/checked_launch.h"

#include <sstream>

#include "compiled/simulated_gpu/launch_server.h"
#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Words(int count, uint32_t (*word)(int)) {
  std::string bytes;
  for (int i = 0; i < count; ++i) {
    const uint32_t value = word(i);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return bytes;
}

// Two blocks of 64 threads. `in` counts from 0 to 127, and the 128 ints of `out` are fresh.
LaunchRequest RequestFor(const std::string& body) {
  const std::string source =
      "extern \"C\" __global__ void k(int* in, int* out) {"
      "const int t = threadIdx.x, i = blockIdx.x * 64 + t;" +
      body + "}";
  const KernelArg start = KernelArg::Of(uint64_t{0});
  return {.ptx = OrDie(OrDie(Nvrtc::Open()).Compile(source)).ptx,
          .kernel = "k",
          .config = {.grid = {2}, .block = {64}},
          .arguments = {{start, 0}, {start, 1}},
          .buffers = {Words(128, [](int i) -> uint32_t { return i; }),
                      Words(128, [](int) { return sim::kPoison; })}};
}

absl::StatusOr<LaunchResult> Check(const std::string& body) {
  return CheckedLauncher().Launch(RequestFor(body));
}

TEST(CheckedLaunchTest, ARaceIsAFaultIfTheScheduleChangesTheResult) {
  for (const char* body : {
           "in[i] = in[127 - i] + 1;",
           "out[t] = i;",
           // Right in the usual order, since warp 0 goes first.
           "__shared__ int s[64]; s[t] = i; __syncwarp(); out[i] = s[t % 32];",
           // A scatter may collide with itself, but not with a read.
           "in[127 - i + (in[i] > 999)] = in[i] + 1;",
       }) {
    const absl::StatusOr<LaunchResult> result = Check(body);
    EXPECT_THAT(result, AllOf(FailsWith("a race changes the result"), FailsWith("kernel k,")))
        << body;
    EXPECT_EQ(result.status().code(), absl::StatusCode::kInternal);
  }
}

TEST(CheckedLaunchTest, AHarmlessRaceIsNone) {
  for (const char* body : {
           "out[t] = t;",
           "__shared__ int s[2]; s[t / 32] = t; __syncthreads(); out[i] = s[in[0]];",
           "const int other = in[127 - i]; in[i] = i + 1; out[i] = other < 999;",
           "out[in[i] % 3] = i;",
           // The race makes the kernel run in both orders, and the atomic may differ between them.
           "const int v = in[1 + i % 127]; if (i) in[i] = 5; atomicExch(in, i + (v > 999));",
       }) {
    const absl::StatusOr<LaunchResult> result = Check(body);
    ASSERT_OK(result) << body;
    EXPECT_EQ(result->note, "") << body;
  }
}

TEST(CheckedLaunchTest, AnUninitialisedReadIsNotedOnlyIfItShows) {
  EXPECT_THAT(
      OrDie(Check("in[i] += out[i];")).note,
      AllOf(HasSubstr("kernel k "), HasSubstr("uninitialised read of 4 bytes at offset 0")));
  EXPECT_THAT(
      OrDie(Check("__shared__ int s[64]; if (t) s[t] = 1; __syncthreads(); out[i] = s[t ^ 1];"))
          .note,
      HasSubstr("shared variable"));
  EXPECT_EQ(OrDie(Check("in[i] = out[i] == 5;")).note, "");
  EXPECT_THAT(Check("in[i] = in[out[i]];"),
              AllOf(FailsWith("out-of-bounds read"), FailsWith("after: uninitialised read")));
}

TEST(CheckedLaunchTest, WhatIsNotWrittenStaysPoison) {
  EXPECT_EQ(OrDie(Check("if (i < 100) out[i] = 2 * in[i];")).buffers[1],
            Words(128, [](int i) -> uint32_t { return i < 100 ? 2 * i : sim::kPoison; }));
}

std::string Served(const std::string& ptx, const std::string& buffer) {
  std::istringstream in(absl::StrCat(
      R"({"kernel": "k", "grid": [1, 1, 1], "threads": 1, "shared": 100000, "sizes": [)",
      ptx.size(), ", ", buffer.size(), R"(], "arguments": [{"bytes": 8, "bits": 1, "buffer": 0}]})",
      "\n", ptx, buffer));
  std::ostringstream out;
  EXPECT_OK(ServeLaunches(in, out));
  return out.str();
}

TEST(LaunchServerTest, RepliesWithWhatChangedOrWhoIsAtFault) {
  const std::string start = ".entry k(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; ";
  EXPECT_EQ(Served(start + "st.global.u8 [a], 88; }", "a\nc"),
            "{\"changed\":[0],\"note\":\"\",\"sizes\":[3]}\naXc");
  EXPECT_THAT(Served(start + "st.global.u8 [a+2], 88; }", "abc"),
              StartsWith("{\"fault\":\"out-of-bounds write"));
  EXPECT_THAT(Served(start + "tcgen05.ld a; }", "abc"),
              HasSubstr("\"unsupported\":\"sim does not model 'tcgen05.ld'"));
}

TEST(LaunchServerTest, RefusesWhatIsNoRequest) {
  for (const char* text : {"hello\n", "{}\n",
                           R"({"kernel": "k", "grid": [1, 1, 1], "threads": 1, "shared": 0,)"
                           R"( "sizes": [9], "arguments": []})"
                           "\nshort"}) {
    std::istringstream in(text);
    std::ostringstream out;
    EXPECT_THAT(ServeLaunches(in, out), FailsWith("request for a launch")) << text;
  }
}

}  // namespace
}  // namespace lockstep::cuda
