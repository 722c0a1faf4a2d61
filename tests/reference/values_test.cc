#include <gmock/gmock.h>

#include "program/op_spec.h"
#include "tests/reference/sketches.h"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;

struct Case {
  const char* body;  // Defines y.
  std::vector<double> y;
  DType dtype = DType::kFloat32;
};

void ExpectCases(const std::vector<Case>& cases) {
  const std::string inputs = R"(
      m: float32[2, 3] = 1, 2, 3, 4, 5, 6
      v: float32[3] = -1.5, 0, 2.5
      i: int64[3] = 2, 0, 2
      k: int8[3] = -7, 100, 7
      u: uint8[3] = 0, 9, 200
      )";
  for (const Case& c : cases) {
    SCOPED_TRACE(c.body);
    const ObservedTensor y = RunSketch(inputs + c.body + "\nreturn y").outputs.front().tensor;
    EXPECT_EQ(y.dtype, c.dtype);
    ExpectElements(y, c.y);
  }
}

TEST(Values, EveryOpButOpaqueIsImplemented) {
  for (const OpSpec& spec : OpCatalogue()) {
    EXPECT_EQ(ReferenceImplements(spec.name), spec.name != "opaque") << spec.name;
  }
}

TEST(Values, Pointwise) {
  ExpectCases({
      {"y = add(m, v, alpha=2)", {-2, 2, 8, 1, 5, 11}},
      {"y = add(k, k)", {-14, -56, 14}, DType::kInt8},
      {"y = clamp(k, -500, 500)", {-7, 100, 7}, DType::kInt8},
      {"y = clamp(u, 1, 300)", {1, 9, 200}, DType::kUInt8},
      {"y = mul(k, 0.5)", {-3.5, 50, 3.5}},
      {"s = sum(i)\ny = add(k, s)", {-3, 104, 11}, DType::kInt8},
      {"y = floor_divide(k, 2)", {-4, 50, 3}, DType::kInt8},
      {"y = remainder(k, -3)", {-1, -2, -2}, DType::kInt8},
      {"y = fmod(v, 2)", {-1.5, 0, 0.5}},
      {"y = round(v)", {-2, 0, 2}},
      {"y = log(v)", {NAN, -INFINITY, 0.9162907}},
      {"y = pow(i, 3)", {8, 0, 8}, DType::kInt64},
      {"y = gelu(v)", {-0.1002108, 0, 2.4844758}},
      {"c = gt(v, 0)\ny = where(c, i, -1.5)", {-1.5, -1.5, 2}},
      {"y = to(v, int32)", {-1, 0, 2}, DType::kInt32},
  });
}

TEST(Values, ReductionsAndProducts) {
  ExpectCases({
      {"y = sum(k)", {100}, DType::kInt64},
      {"y = mean(m, [0])", {2.5, 3.5, 4.5}},
      {"y = prod(m, 1)", {6, 120}},
      {"y = any(u)", {1}, DType::kUInt8},
      {"y = var(m, [1])", {1, 1}},
      {"y = vector_norm(v, 1)", {4}},
      {"y = softmax(v, 0)", {0.0166445, 0.0745956, 0.9087599}},
      {"y = cumsum(m, 1)", {1, 3, 6, 4, 9, 15}},
      {"y = matmul(m, v)", {6, 9}},
      {"y = linear(m, m)", {14, 32, 32, 77}},
  });
}

TEST(Values, ViewsIndicesAndWrites) {
  ExpectCases({
      {"t = t(m)\ny = reshape(t, [-1])", {1, 4, 2, 5, 3, 6}},
      {"y = as_strided(m, [2, 2], [1, 2], 1)", {2, 4, 3, 5}},
      {"y = getitem(m, [..., i])", {3, 1, 3, 6, 4, 6}},
      {"c = gt(m, 4)\ny = getitem(m, [c])", {5, 6}},
      {"y = index_add(v, 0, i, v)", {-1.5, 0, 3.5}},
      {"y = pad(m, [1, 0], \"reflect\")", {2, 1, 2, 3, 5, 4, 5, 6}},
      {"y = clone(m)\nd = diagonal(y, 1)\nmul_(d, 10)", {1, 20, 3, 4, 5, 60}},
      {"y = clone(v)\nb = view_dtype(y, int32)\nbitwise_and_(b, 2147483647)", {1.5, 0, 2.5}},
      {"y = zeros_like(m)\nsetitem(y, [1, 1:3], 7)", {0, 0, 0, 0, 7, 7}},
  });
}

TEST(Values, Regions) {
  ExpectCases({
      {"y = vmap([m, v], [1, 0], [1]) (a, b) { c = mul(a, b); return c }",
       {-1.5, 0, 7.5, -6, 0, 15}},
      {"y = cond(False, [v]) (a) { b = neg(a); return b } (c) { d = add(c, 1); return d }",
       {-0.5, 1, 3.5}},
      {"y = while_loop([v]) (a) { s = sum(a); p = lt(s, 7); return p } (b) { c = mul(b, 2); return "
       "c }",
       {-12, 0, 20}},
      {"last, y = scan([v], [m], reverse=True) (c, x) { n = add(c, x); o = clone(n); return n, o }",
       {3.5, 7, 11.5, 2.5, 5, 8.5}},
      {"y = grad([v]) (a) { b = pow(a, 3); s = sum(b); return s }", {6.75, 0, 18.75}},
      {"y = jacfwd(v) (a) { b = mv(m, a); return b }", {1, 2, 3, 4, 5, 6}},
  });
}

TEST(Values, JaggedRowsAreReducedSeparately) {
  const std::string jagged = "o = tensor([0, 1, 1, 3])\nj = nested_tensor_from_jagged(v, o)\n";
  ExpectCases({
      {(jagged + "y = sum(j, [1])").c_str(), {-1.5, 0, 2.5}},
      {(jagged + "y = to_padded_tensor(j, 9, [3, 2])").c_str(), {-1.5, 9, 9, 9, 0, 2.5}},
      {(jagged + "w = unsqueeze(i, 1)\np = add(j, w)\ny = values(p)").c_str(), {0.5, 2, 4.5}},
  });
}

TEST(Values, TiesListEveryRightIndex) {
  const CallObservation call = RunSketch("x: float32[3] = 5, 1, 5\ny = argmax(x)\nreturn y");
  EXPECT_THAT(call.outputs[0].tensor.alternatives.at(0), ElementsAre(0, 2));
}

TEST(Values, StridesAndStoragesAreGivenOnlyWhereCertain) {
  const CallObservation call = RunSketch(R"(
      x: float32[2, 3]
      a = t(x)
      b = mul(a, 1)
      c = flip(a, [0])
      d = reshape(c, [6])
      return a, b, c, d)");
  EXPECT_EQ(call.outputs[0].storage, 0);
  EXPECT_GT(call.outputs[1].storage, 0);
  EXPECT_THAT(call.outputs[1].tensor.strides, ElementsAre(1, 3));
  EXPECT_TRUE(call.outputs[2].tensor.strides.empty());
  EXPECT_EQ(call.outputs[3].storage, ObservedOutput::kUnknownStorage);
}

TEST(Values, AlphaMayRoundEachTermOfAProductThatCancels) {
  const auto radius = [](const std::string& alpha) {
    const ObservedTensor y =
        RunSketch(
            "c: float32[1] = -2\na: float32[1, 2] = 1, 1\nb: float32[2, 1] = 2, -2\n"
            "y = addmm(c, a, b, alpha=" +
            alpha + ")\nreturn y")
            .outputs[0]
            .tensor;
    EXPECT_EQ(y.reals[0], -2);
    return y.radii.empty() ? 0 : y.radii[0];
  };
  EXPECT_GE(radius("-0.3"), 0x1p-23);
  EXPECT_LT(radius("-0.3"), 2e-6);
  EXPECT_EQ(radius("3"), 0);
}

TEST(Values, AJaggedMeanMayRoundItsSumBeforeItDivides) {
  const ObservedTensor mean = RunSketch(R"(
      v: float16[3] = 0.66015625, 1.2568359375, 0.857421875
      o = tensor([0, 3])
      j = nested_tensor_from_jagged(v, o)
      y = mean(j, [1])
      return y)")
                                  .outputs[0]
                                  .tensor;
  EXPECT_NEAR(mean.reals[0], 0.9248046875, 1e-9);
  EXPECT_GE(mean.radii[0], 0.9248046875 - 0.92431640625);
  EXPECT_LT(mean.radii[0], 2e-3);
}

TEST(Values, LogCumSumExpMayShiftTheLaneByItsMaximum) {
  const float first = -0.529512F, largest = 1.8248698F;
  const float shifted = std::log(std::exp(first - largest)) + largest;
  const ObservedTensor y =
      RunSketch("x: float32[2] = -0.529512, 1.8248698\ny = logcumsumexp(x, 0)\nreturn y")
          .outputs[0]
          .tensor;
  ASSERT_NE(shifted, first);
  EXPECT_NEAR(shifted, y.reals[0], y.radii[0]);
  EXPECT_LT(y.radii[0], 1e-6);
}

}  // namespace
}  // namespace lockstep::testing
