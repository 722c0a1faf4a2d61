#include <cmath>
#include <limits>

#include "tests/compiled/cuda/backend/support.h"
#include "tests/support/status_matchers.h"

namespace lockstep::cuda::prim {
namespace {

using enum DType;
using ::lockstep::testing::FailsWith;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

// Collects values with their right results, and checks them on the host and on the simulator.
class Ops : public ::testing::Test {
 protected:
  void Expect(ValueId value, Shape shape, const std::vector<double>& elements) {
    outputs_.push_back(value);
    expected_.push_back(HostTensor::FromDoubles({b.dtype(value), std::move(shape)}, elements));
  }

  void TearDown() override {
    const Case test = b.Done(outputs_);
    for (Stage stage : kStages) {
      EXPECT_EQ(Difference(expected_, RunCase(*MakeHostBackend(stage), test)), "")
          << StageName(stage);
    }
    EXPECT_EQ(Difference(expected_, RunCase(*SimBackend().backend, test)), "");
  }

  ValueId Row(DType dtype, const std::vector<double>& values) {
    return b.Input(dtype, {static_cast<int64_t>(values.size())}, values);
  }

  CaseBuilder b;

 private:
  std::vector<ValueId> outputs_;
  std::vector<HostTensor> expected_;
};

TEST_F(Ops, ViewsMoveElements) {
  const ValueId x = b.Counting(kInt32, {2, 3});
  Expect(b.Transpose(x, {1, 0}), {3, 2}, {0, 3, 1, 4, 2, 5});
  Expect(b.Reverse(x, {1}), {2, 3}, {2, 1, 0, 5, 4, 3});
  Expect(b.Slice(x, {1, 0}, {1, 2}, {1, 2}), {1, 2}, {3, 5});
  Expect(b.Broadcast(b.SliceAlong(x, 1, 1, 1), {1, 2, 2}), {1, 2, 2}, {1, 1, 4, 4});
  Expect(b.StridedRead(x, {{2, 2}, {1, 1}, 2}), {2, 2}, {2, 3, 3, 4});
  Expect(b.IotaAlong({2, 2}, 0), {2, 2}, {0, 0, 1, 1});
  Expect(b.LayoutIndices({{3}, {-2}, 1}), {3}, {1, -1, -3});
}

TEST_F(Ops, WritesReplaceOnlyTheirWindow) {
  const ValueId x = b.Counting(kFloat16, {5});
  const ValueId pair = Row(kFloat16, {8, 9});
  Expect(b.UpdateAlong(x, pair, 0, 4, -3), {5}, {0, 9, 2, 3, 8});
  Expect(b.StridedWrite(x, pair, {{2}, {0}, 1}), {5}, {0, 9, 2, 3, 4});
  Expect(b.Concat({pair, Row(kFloat16, {}), pair}, 0), {4}, {8, 9, 8, 9});
  Expect(b.Pad(x, b.Splat({kFloat16, {}}, 7), {-3}, {1}), {3}, {3, 4, 7});
}

TEST_F(Ops, AnIndexOutOfRangeIsNoElement) {
  const ValueId x = Row(kFloat32, {1, 2, 3});
  const ValueId indices = Row(kInt64, {2, -1, 2, 3, 0x1p32});
  const ValueId updates = Row(kFloat32, {4, 5, 6, 7, 8});
  Expect(b.Gather(x, indices), {5}, {3, 0, 3, 0, 0});
  Expect(b.Scatter(Combiner::kSet, x, indices, updates), {3}, {1, 2, 6});
  Expect(b.Scatter(Combiner::kAdd, x, indices, updates), {3}, {1, 2, 13});
  Expect(b.FlatIndicesAlong({2, 3}, 0, b.Input(kInt64, {1, 2}, {1, 0})), {1, 2}, {3, 1});
}

TEST_F(Ops, AScatterCanSpanSeveralBlocks) {
  const ValueId indices = Row(kInt64, {65535, 65536, 69999, 65536});
  const ValueId all =
      b.Scatter(Combiner::kAdd, b.Splat({kInt32, {70000}}, 1), indices, Row(kInt32, {1, 2, 3, 4}));
  Expect(b.Gather(all, indices), {4}, {2, 7, 4, 7});
  Expect(b.Reduce(Combiner::kAdd, all, {0}, false), {}, {70010});
}

TEST_F(Ops, ReductionsOfNothingGiveTheIdentity) {
  const ValueId none = b.Counting(kFloat32, {2, 0});
  Expect(b.Reduce(Combiner::kMul, none, {1}, false), {2}, {1, 1});
  Expect(b.Reduce(Combiner::kMax, none, {0, 1}, true), {1, 1}, {-kInf});
  Expect(b.Reduce(Combiner::kMin, Row(kBool, {}), {0}, false), {}, {1});
  Expect(b.Matmul(none, b.Counting(kFloat32, {0, 1})), {2, 1}, {0, 0});
  Expect(b.Unary(Fn::kExp, none), {2, 0}, {});
}

TEST_F(Ops, HalfTypesAccumulateInFp32) {
  const ValueId ones = b.Input(kBFloat16, {1024}, std::vector<double>(1024, 1));
  Expect(b.Reduce(Combiner::kAdd, ones, {0}, false), {}, {1024});
  Expect(b.SliceAlong(b.Scan(Combiner::kAdd, ones, 0), 0, 1023, 1), {1}, {1024});
  Expect(b.Scatter(Combiner::kAdd, Row(kBFloat16, {0}), b.Splat({kInt64, {1024}}, 0), ones), {1},
         {1024});
}

TEST_F(Ops, BlockReductionsCoverEveryLength) {
  for (int64_t n : {16, 17, 31, 32, 33, 255, 256, 257, 1025}) {
    const double first = n * (n - 1) / 2.0;
    Expect(b.Reduce(Combiner::kAdd, b.Counting(kInt64, {2, n}), {1}, false), {2},
           {first, first + n * n});
  }
}

TEST_F(Ops, NanIsTheExtreme) {
  const ValueId x = Row(kFloat32, {2, kNan, 5, kNan, 2});
  Expect(b.Reduce(Combiner::kMin, x, {0}, false), {}, {kNan});
  Expect(b.ArgReduce(Combiner::kMin, x, 0, false), {}, {1});
  Expect(b.ArgReduce(Combiner::kMax, Row(kInt8, {1, 7, 7}), 0, true), {1}, {1});
  Expect(b.Scan(Combiner::kMax, x, 0), {5}, {2, kNan, kNan, kNan, kNan});
  Expect(b.ArgSort(x, 0, false), {5}, {0, 4, 2, 1, 3});
  Expect(b.ArgSort(x, 0, true), {5}, {1, 3, 2, 0, 4});
}

TEST_F(Ops, IntegersWrapAndNeverTrap) {
  const ValueId x = Row(kInt8, {-128, -7, 100, 5});
  const ValueId y = Row(kInt8, {-1, 2, 100, 0});
  Expect(b.Binary(Fn::kAdd, x, y), {4}, {127, -5, -56, 5});
  Expect(b.Binary(Fn::kDiv, x, y), {4}, {-128, -3, 1, 0});
  Expect(b.Binary(Fn::kRem, x, y), {4}, {0, -1, 0, 0});
  Expect(b.Binary(Fn::kPow, x, y), {4}, {0, 49, 0, 1});
  Expect(b.Binary(Fn::kShiftLeft, x, y), {4}, {0, -28, 0, 5});
  Expect(b.Binary(Fn::kShiftRight, x, y), {4}, {-1, -2, 0, 5});
  Expect(b.Convert(Row(kFloat32, {-1.5, 2.9}), kUInt8), {2}, {255, 2});
}

TEST_F(Ops, NearNoOpsKeepNanAndTheSignOfZero) {
  const ValueId x = Row(kFloat32, {-0.0, kNan, kInf});
  const ValueId zero = b.Splat(b.type(x), 0);
  Expect(b.Binary(Fn::kAdd, x, zero), {3}, {0, kNan, kInf});
  Expect(b.Binary(Fn::kSub, x, zero), {3}, {-0.0, kNan, kInf});
  Expect(b.Binary(Fn::kMul, x, zero), {3}, {-0.0, kNan, kNan});
  Expect(b.Convert(b.Convert(Row(kFloat32, {257}), kBFloat16), kFloat32), {1}, {256});
}

TEST_F(Ops, MovingAHalfKeepsThePayloadOfANan) {
  const ValueId halves = b.Bitcast(Row(kInt32, {0x7c017e05}), kFloat16);
  Expect(b.Bitcast(b.Reverse(halves, {0}), kInt32), {1}, {0x7e057c01});
}

TEST_F(Ops, MatrixProducts) {
  for (DType dtype : {kInt32, kFloat16, kFloat64}) {
    const ValueId x = b.Counting(dtype, {2, 3});
    Expect(b.Matmul(x, b.Transpose(x, {1, 0})), {2, 2}, {5, 14, 14, 50});
    Expect(b.Matmul(b.Transpose(b.SliceAlong(x, 1, 1, 2), {1, 0}), x), {2, 3},
           {12, 17, 22, 15, 22, 29});
  }
}

TEST_F(Ops, ALongChainIsSplitToFitTheArguments) {
  ValueId x = b.Counting(kInt32, {2, 3});
  for (int i = 0; i < 400; ++i) {
    x = b.Transpose(b.Binary(Fn::kAdd, x, b.Splat(b.type(x), i)), {1, 0});
  }
  Expect(x, {2, 3}, {79800, 79801, 79802, 79803, 79804, 79805});
}

std::vector<double> HardValues(DType dtype) {
  if (IsFloating(dtype))
    return {0, -0.0, 1, -1, 0.3, -0.75, 2.5, -3, 40, 1e-7, 6e4, kInf, -kInf, kNan};
  return {0, 1, -1, 2, -3, 7, 31, 32, 64, 127, -128, 0x1p31 - 1, -0x1p31, -0x1p63};
}

bool WithinFourUlp(DType dtype, Bits x, Bits y) {
  if (!IsFloating(dtype)) return x == y;
  if (std::isnan(BitsToDouble(dtype, x))) return std::isnan(BitsToDouble(dtype, y));
  return (x > y ? x - y : y - x) <= (IsHalf(dtype) ? 1 : 4);
}

TEST(Pointwise, KernelsMatchTheHostOnEveryPairOfHardValues) {
  SimBackend sim;
  for (DType dtype : kStorageDTypes) {
    CaseBuilder b;
    const std::vector<double> values = HardValues(dtype);
    const int64_t n = values.size();
    const ValueId x = b.Broadcast(b.Input(dtype, {n, 1}, values), {n, n});
    const ValueId y = b.Broadcast(b.Input(dtype, {n}, values), {n, n});
    std::vector<ValueId> outputs;
    for (int i = 0; i < kFnCount; ++i) {
      const Fn fn = static_cast<Fn>(i);
      if (Accepts(fn, dtype))
        outputs.push_back(Arity(fn) == 1 ? b.Unary(fn, x) : b.Binary(fn, x, y));
    }
    for (DType to : kStorageDTypes) {
      if (!IsFloating(dtype) || !IsInteger(to)) outputs.push_back(b.Convert(x, to));
    }
    const Case test = b.Done(outputs);
    const std::vector<HostTensor> expected = EvaluateCase(test);
    ASSERT_OK_AND_ASSIGN(const std::vector<HostTensor> actual, RunCase(*sim.backend, test));
    for (size_t k = 0; k < outputs.size(); ++k) {
      for (int64_t i = 0; i < n * n; ++i) {
        ASSERT_TRUE(WithinFourUlp(expected[k].type.dtype, expected[k].Get(i), actual[k].Get(i)))
            << NodeToString(test.graph, outputs[k]) << " of " << DTypeName(dtype) << " "
            << values[i / n] << ", " << values[i % n] << " is " << actual[k].ToDoubles()[i];
      }
    }
  }
}

TEST(Builder, NamesTheFirstMalformedNode) {
  const std::pair<const char*, ValueId (*)(Builder&, ValueId)> cases[] = {
      {"operand types differ",
       [](Builder& b, ValueId x) { return b.Binary(Fn::kAdd, x, b.Iota(2)); }},
      {"not defined for this dtype", [](Builder& b, ValueId x) { return b.Unary(Fn::kNot, x); }},
      {"element counts differ", [](Builder& b, ValueId x) { return b.Reshape(x, {5}); }},
      {"only size 1 can grow", [](Builder& b, ValueId x) { return b.Broadcast(x, {4, 3}); }},
      {"not a permutation", [](Builder& b, ValueId x) { return b.Transpose(x, {1, 1}); }},
      {"out of bounds", [](Builder& b, ValueId x) { return b.SliceAlong(x, 1, 1, 2, 2); }},
      {"out of bounds", [](Builder& b, ValueId x) { return b.StridedRead(x, {{2}, {-1}, 0}); }},
      {"has no dimension 2", [](Builder& b, ValueId x) { return b.Reverse(x, {2}); }},
      {"must be int64", [](Builder& b, ValueId x) { return b.Gather(x, x); }},
      {"shapes do not fit", [](Builder& b, ValueId x) { return b.Matmul(x, x); }},
      {"whole elements", [](Builder& b, ValueId x) { return b.Bitcast(x, kInt64); }},
  };
  for (const auto& [message, build] : cases) {
    Builder b;
    const ValueId wrong = build(b, b.Parameter({kFloat32, {2, 3}}));
    EXPECT_THAT(b.Finish({b.Reshape(wrong, {7})}), FailsWith(message));
  }
}

TEST(Executable, RefusesArgumentsOfTheWrongType) {
  CaseBuilder b;
  Case test = b.Done({b.Counting(kFloat32, {2})});
  test.arguments[0].type.dtype = kInt32;
  EXPECT_THAT(RunCase(*SimBackend().backend, test), FailsWith("is int32[2], not float32[2]"));
  test.arguments.clear();
  EXPECT_THAT(RunCase(*MakeHostBackend(Stage::kFuse), test), FailsWith("takes 1 arguments, not 0"));
}

}  // namespace
}  // namespace lockstep::cuda::prim
