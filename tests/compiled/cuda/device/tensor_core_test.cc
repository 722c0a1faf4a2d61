// What Triton's kernels use beyond plain CUDA C++. `wgmma` is tested through Triton itself.

#include <fp16.h>

#include <random>

#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// c = a * b, where a is 16 x 16, b is 16 x 8, and all are row-major.
constexpr char kProduct[] = R"(
  __device__ unsigned Shared(const void* p) { return __cvta_generic_to_shared(p); }
  KERNEL product(const short* a, const short* b, float* c, int waits) {
    __shared__ __align__(16) short sa[256], sb[128];
    const int t = threadIdx.x;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(Shared(sa + 8 * t)), "l"(a + 8 * t));
    asm volatile("cp.async.commit_group;");
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, 8;" :: "r"(Shared(sb + 4 * t)), "l"(b + 4 * t));
    asm volatile("cp.async.commit_group;");
    if (waits) asm volatile("cp.async.wait_group 0;"); else asm volatile("cp.async.wait_group 1;");
    __syncthreads();
    unsigned x[4], y[2];
    float d[4] = {};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(Shared(sa + t % 16 * 16 + t / 16 * 8)));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
        : "=r"(y[0]), "=r"(y[1]) : "r"(Shared(sb + t % 16 * 8)));
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    for (int i = 0; i < 4; ++i) c[(t / 4 + i / 2 * 8) * 8 + t % 4 * 2 + i % 2] = d[i];
  })";

struct Product {
  Product() {
    std::mt19937 random(3);
    for (uint16_t& half : a) half = fp16_ieee_from_fp32_value(random() % 17 - 8.0F);
    for (uint16_t& half : b) half = fp16_ieee_from_fp32_value(random() % 17 - 8.0F);
    for (int i = 0; i < 128; ++i) {
      for (int k = 0; k < 16; ++k) {
        c[i] +=
            fp16_ieee_to_fp32_value(a[i / 8 * 16 + k]) * fp16_ieee_to_fp32_value(b[k * 8 + i % 8]);
      }
    }
  }

  std::vector<float> On(Device& device, bool waits) const {
    const auto module = Build(device, kProduct);
    const Buffer x = Put(device, a), y = Put(device, b), z = Put(device, std::vector<float>(128));
    EXPECT_OK(Launch(device, *module, "product", 1, 32, {Arg(x), Arg(y), Arg(z), Arg(waits)}));
    return Get<float>(device, z);
  }

  std::vector<uint16_t> a = std::vector<uint16_t>(256), b = std::vector<uint16_t>(128);
  std::vector<float> c = std::vector<float>(128);
};

TEST_P(EachDevice, TensorCoresMultiplyWhatWasCopiedAsynchronously) {
  const Product product;
  EXPECT_EQ(product.On(device(), true), product.c);
}

TEST(SimTest, ACopyThatIsNotWaitedForHasNotLanded) {
  EXPECT_THAT(Product().On(*OrDie(OpenDevice("sim")), false), Each(::testing::IsNan()));
}

TEST(SimTest, VectorAtomicsAndWarpReductionsTakeEveryLane) {
  const auto sim = OrDie(OpenDevice("sim"));
  const auto module = Build(*sim, R"(
    KERNEL k(float* sums, unsigned* halves, int* least) {
      asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" :: "l"(sums), "f"(1.0f), "f"(threadIdx.x * 1.0f));
      asm volatile("red.global.add.noftz.f16x2 [%0], %1;" :: "l"(halves), "r"(0x40003C00));
      *least = __reduce_min_sync(~0u, 5 - (int)threadIdx.x);
    })");
  const Buffer sums = Put(*sim, std::vector<float>(2));
  const Buffer halves = Put(*sim, std::vector<uint32_t>(1)), least = Put(*sim, std::vector<int>(1));
  ASSERT_OK(Launch(*sim, *module, "k", 1, 32, {Arg(sums), Arg(halves), Arg(least)}));
  EXPECT_THAT(Get<float>(*sim, sums), ElementsAre(32, 496));
  EXPECT_THAT(Get<uint32_t>(*sim, halves), ElementsAre(0x54005000));
  EXPECT_THAT(Get<int>(*sim, least), ElementsAre(-26));
}

}  // namespace
}  // namespace lockstep::cuda
