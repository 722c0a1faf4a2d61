#include <cstring>
#include <random>

#include "compiled/cuda/device/sim/numbers.h"
#include "tests/compiled/cuda/device/device_fixture.h"

namespace lockstep::cuda {
namespace {

// Small integers, so that every dtype and every order of summation gives the same result.
struct Problem {
  explicit Problem(std::mt19937& random) {
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    args = {.dtype = std::array{DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                                DType::kFloat64}[below(4)],
            .transpose_a = below(2) == 0,
            .transpose_b = below(2) == 0,
            .m = below(6),
            .n = below(6),
            .k = below(6),
            .alpha = below(4) - 1.0,
            .beta = below(3) - 1.0,
            .batch_count = 1 + below(3)};
    args.lda = std::max(1, args.transpose_a ? args.k : args.m) + below(2);
    args.ldb = std::max(1, args.transpose_b ? args.n : args.k) + below(2);
    args.ldc = std::max(1, args.m) + below(2);
    args.stride_a = 37 * below(2);
    args.stride_b = 41 * below(2);
    args.stride_c = 43;
    for (std::vector<double>* matrix : {&a, &b, &c}) {
      for (int i = 0; i < 130; ++i) matrix->push_back(below(7) - 3);
    }
  }

  std::vector<double> Expected() const {
    std::vector<double> result = c;
    for (int batch = 0; batch < args.batch_count; ++batch) {
      for (int i = 0; i < args.m * args.n; ++i) {
        const int row = i % args.m, column = i / args.m;
        double& out = result[batch * args.stride_c + column * args.ldc + row];
        out *= args.beta;
        for (int p = 0; p < args.k; ++p) {
          const int in_a = args.transpose_a ? row * args.lda + p : p * args.lda + row;
          const int in_b = args.transpose_b ? p * args.ldb + column : column * args.ldb + p;
          out += args.alpha * a[batch * args.stride_a + in_a] * b[batch * args.stride_b + in_b];
        }
      }
    }
    return result;
  }

  std::vector<double> RunOn(Device& device) const {
    const int width = ByteWidth(args.dtype);
    const sim::Type type = {
        args.dtype == DType::kBFloat16 ? sim::Type::kBrainFloat : sim::Type::kFloat,
        static_cast<uint8_t>(8 * width)};
    std::vector<Buffer> buffers;
    for (const std::vector<double>* matrix : {&a, &b, &c}) {
      std::vector<char> bytes(matrix->size() * width);
      for (size_t i = 0; i < matrix->size(); ++i) {
        const uint64_t bits = sim::FloatBits((*matrix)[i], type);
        std::memcpy(&bytes[i * width], &bits, width);
      }
      buffers.push_back(Put(device, bytes));
    }
    GemmArgs bound = args;
    bound.a = buffers[0].pointer();
    bound.b = buffers[1].pointer();
    bound.c = buffers[2].pointer();
    EXPECT_OK(device.Gemm(bound));
    const std::vector<char> bytes = Get<char>(device, buffers[2]);
    std::vector<double> result;
    for (size_t i = 0; i < c.size(); ++i) {
      uint64_t bits = 0;
      std::memcpy(&bits, &bytes[i * width], width);
      result.push_back(sim::FloatValue(bits, type));
    }
    return result;
  }

  GemmArgs args;
  std::vector<double> a, b, c;
};

TEST_P(EachDevice, GemmMatchesThePlainFormula) {
  std::mt19937 random(4);
  for (int i = 0; i < 200; ++i) {
    const Problem problem(random);
    ASSERT_EQ(problem.RunOn(device()), problem.Expected()) << "problem " << i;
  }
}

TEST_P(EachDevice, GemmKeepsFullPrecision) {
  // TF32 would drop the last bit of the fp32 case, and a half accumulator the ones of the other.
  std::mt19937 random(5);
  Problem problem(random);
  problem.args = {.m = 1, .n = 1, .k = 3, .ldb = 3};
  problem.b = {1, 1, 1};
  problem.c = {0};
  problem.a = {1 + 0x1p-20, 0, 0};
  EXPECT_EQ(problem.RunOn(device()), std::vector{1 + 0x1p-20});
  problem.args.dtype = DType::kFloat16;
  problem.a = {2048, 1, 1};
  EXPECT_EQ(problem.RunOn(device()), std::vector{2050.0});
}

TEST_F(SimAgainstGpu, GemmAgrees) {
  std::mt19937 random(6);
  for (int i = 0; i < 1000; ++i) {
    const Problem problem(random);
    ASSERT_EQ(problem.RunOn(sim()), problem.RunOn(device())) << "problem " << i;
  }
}

TEST(SimChecksTest, InvalidGemmsAreRejected) {
  const auto device = OrDie(OpenDevice("sim"));
  const Buffer in = Put(*device, std::vector<float>(12, 1));
  const Buffer out = OrDie(device->Allocate(12 * sizeof(float)));
  const GemmArgs valid = {.m = 2,
                          .n = 2,
                          .k = 3,
                          .a = in.pointer(),
                          .lda = 2,
                          .stride_a = 6,
                          .b = in.pointer(),
                          .ldb = 3,
                          .c = out.pointer(),
                          .ldc = 2,
                          .stride_c = 4,
                          .batch_count = 2};
  const std::pair<void (*)(GemmArgs&), const char*> mistakes[] = {
      {[](GemmArgs& g) { g.dtype = DType::kInt32; }, "no GEMM of int32"},
      {[](GemmArgs& g) { g.k = -1; }, "must not be negative"},
      {[](GemmArgs& g) { g.transpose_a = true; }, "dimension of A is 2, but must be at least 3"},
      {[](GemmArgs& g) { g.k = g.ldb = 0; }, "dimension of B is 0, but must be at least 1"},
      {[](GemmArgs& g) { g.ldc = 1; }, "dimension of C"},
      {[](GemmArgs& g) { g.b += 2; }, "B is misaligned"},
      {[](GemmArgs& g) { g.stride_a = 7; }, "out-of-bounds matrix A"},
      {[](GemmArgs& g) { g.stride_c = -4; }, "out-of-bounds matrix C"},
      {[](GemmArgs& g) { g.stride_c = 3; }, "overlap each other"},
      {[](GemmArgs& g) { g.c = g.a; }, "C overlaps A"},
      {[](GemmArgs& g) { g.beta = 1; }, "uninitialised read of C"}};
  for (const auto& [spoil, error] : mistakes) {
    GemmArgs args = valid;
    spoil(args);
    EXPECT_THAT(device->Gemm(args), FailsWith(error));
  }
  EXPECT_OK(device->Gemm(valid));
}

}  // namespace
}  // namespace lockstep::cuda
