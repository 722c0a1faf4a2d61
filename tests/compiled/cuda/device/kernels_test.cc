// Whole kernels: threads that cooperate, calls, and the kinds of memory.

#include <numeric>

#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

constexpr int kBlocks = 3;
constexpr int kThreads = 96;

// Each body gives thread t of block b a result. `in` holds 0, 1, 2 and so on; i is b * 96 + t.
struct Case {
  const char* body;
  int (*expected)(int b, int t);
};

constexpr char kHelpers[] = R"(
  struct Pair { float x; int y; };
  __device__ __noinline__ int Twice(int x) { return 2 * x; }
  __device__ __noinline__ Pair Step(Pair p, const int* q) { return {p.x + *q, Twice(p.y)}; }
  __constant__ int kTable[4] = {5, 6, 7};
)";

int CollatzSteps(int n) { return n == 1 ? 0 : 1 + CollatzSteps(n % 2 ? 3 * n + 1 : n / 2); }

constexpr Case kCases[] = {
    {R"(__shared__ int part[3];
        int v = in[i];
        for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);
        if (t % 32 == 0) part[t / 32] = v;
        __syncthreads();
        return part[0] + part[1] + part[2];)",
     [](int b, int) { return b * 96 * 96 + 95 * 48; }},
    {R"(extern __shared__ int scan[];
        scan[t] = in[t];
        for (int d = 1; d < 96; d *= 2) {
          __syncthreads();
          const int left = t >= d ? scan[t - d] : 0;
          __syncthreads();
          scan[t] += left;
        }
        return scan[t];)",
     [](int, int t) { return t * (t + 1) / 2; }},
    {"return __shfl_up_sync(~0u, t, 3, 8);", [](int, int t) { return t % 8 < 3 ? t : t - 3; }},
    {"return __shfl_down_sync(~0u, t, 3, 8);", [](int, int t) { return t % 8 > 4 ? t : t + 3; }},
    {"return __shfl_xor_sync(~0u, 1.0 * t, 5);", [](int, int t) { return t ^ 5; }},
    {"return __shfl_sync(~0u, t, 18, 16);", [](int, int t) { return t / 16 * 16 + 2; }},
    {"return t % 2 ? __shfl_sync(0xAAAAAAAA, t, 1) : __shfl_sync(0x55555555, -t, 2);",
     [](int, int t) { return t % 2 ? t / 32 * 32 + 1 : -(t / 32 * 32 + 2); }},
    {"return __ballot_sync(~0u, t % 32 < 3) + 8 * __any_sync(~0u, t == 40) + "
     "16 * __all_sync(~0u, t < 40);",
     [](int, int t) { return 7 + 8 * (t / 32 == 1) + 16 * (t < 32); }},
    {"int n = __syncthreads_count(t < 50); n += 100 * __syncthreads_or(i == 0); "
     "return n + 1000 * __syncthreads_and(i > 0);",
     [](int b, int) { return b == 0 ? 150 : 1050; }},
    {"__shared__ int s[96]; s[t] = t; __syncwarp(); return s[t ^ 1];",
     [](int, int t) { return t ^ 1; }},
    {"if (t >= 40) return -1; __shared__ int s[40]; s[t] = t; __syncthreads(); return s[39 - t];",
     [](int, int t) { return t >= 40 ? -1 : 39 - t; }},
    {R"(__shared__ int most, flag; __shared__ float sum; __shared__ unsigned tries;
        if (t == 0) most = sum = tries = 0;
        flag = 1;
        __syncthreads();
        atomicMax(&most, t); atomicAdd(&sum, 0.5f);
        for (unsigned seen = 0, old; (old = atomicCAS(&tries, seen, seen + 2)) != seen;) seen = old;
        __syncthreads();
        return most + sum + tries + flag;)",
     [](int, int) { return 95 + 48 + 192 + 1; }},
    {"int n = in[i] + 1, steps = 0; for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2; "
     "return steps;",
     [](int b, int t) { return CollatzSteps(b * 96 + t + 1); }},
    {"Pair p = {1, t}; if (t % 3) p = Step(p, in + 2); p = Step(p, &t); return p.x + p.y;",
     [](int, int t) { return t % 3 ? 3 + 5 * t : 1 + 3 * t; }},
    {"int local[8]; for (int j = 0; j < 8; ++j) local[j] = in[j] * t; return local[in[t] % 8];",
     [](int, int t) { return t % 8 * t; }},
    {"return kTable[t % 4];", [](int, int t) { return t % 4 == 3 ? 0 : 5 + t % 4; }},
    {"int4 v = ((const int4*)in)[t / 2]; return v.x + v.y + v.z + v.w;",
     [](int, int t) { return t / 2 * 16 + 6; }},
    {"return ((const signed char*)in)[4 * i];",
     [](int b, int t) -> int { return static_cast<int8_t>(b * 96 + t); }},
    {"return -(in[i] + (1LL << 40)) / (in[7] + (1LL << 33)) + (in[i] + (1LL << 40)) % 1000003;",
     [](int b, int t) -> int { return -127 + (b * 96 + t + (1LL << 40)) % 1000003; }},
};

TEST_P(EachDevice, KernelsGiveTheHostsValues) {
  std::string source = kHelpers;
  for (size_t n = 0; n < std::size(kCases); ++n) {
    absl::StrAppend(&source, "__device__ int Body", n, "(const int* in, int i, int t) {",
                    kCases[n].body, "}\nKERNEL k", n, "(const int* in, int* out) {",
                    "const int i = blockIdx.x * blockDim.x + threadIdx.x;", "out[i] = Body", n,
                    "(in, i, threadIdx.x); }\n");
  }
  std::vector<int> counting(kBlocks * kThreads);
  std::iota(counting.begin(), counting.end(), 0);
  const Buffer in = Put(device(), counting);
  for (bool fast_compile : {false, true}) {
    const auto module = Build(device(), source, fast_compile);
    for (size_t n = 0; n < std::size(kCases); ++n) {
      SCOPED_TRACE(kCases[n].body);
      const Buffer out = OrDie(device().Allocate(in.bytes()));
      ASSERT_OK(device().Launch(*module, absl::StrCat("k", n),
                                {{kBlocks}, {kThreads}, kThreads * sizeof(int)},
                                std::vector{Arg(in), Arg(out)}));
      std::vector<int> expected = counting;
      for (int& i : expected) i = kCases[n].expected(i / kThreads, i % kThreads);
      EXPECT_EQ(Get<int>(device(), out), expected);
    }
  }
}

TEST_P(EachDevice, EveryThreadOfAThreeDimensionalLaunchRunsOnce) {
  const auto module = Build(device(), R"(
    KERNEL k(double* hits, signed char sign, double weight, float more) {
      const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      atomicAdd(hits + block * 105 + thread, sign * weight + more);
    })");
  const Buffer hits = Put(device(), std::vector<double>(24 * 105));
  ASSERT_OK(device().Launch(
      *module, "k", {{2, 3, 4}, {7, 5, 3}},
      std::vector{Arg(hits), KernelArg::Of(int8_t{-2}), KernelArg::Of(1.5), KernelArg::Of(0.5F)}));
  EXPECT_EQ(Get<double>(device(), hits), std::vector<double>(24 * 105, -2.5));
}

}  // namespace
}  // namespace lockstep::cuda
