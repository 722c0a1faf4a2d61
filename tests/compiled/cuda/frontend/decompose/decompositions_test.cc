#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_split.h"
#include "compiled/cuda/frontend/cuda_target.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

// The expected values are eager PyTorch 2.14.1's in float64, to four digits.
namespace lockstep::cuda {
namespace {

using Values = std::vector<double>;

// `inputs` gives shapes, such as "x[2,3] i[3]". Each name has its own data, repeated to fit.
Program OneOp(const std::string& inputs, const std::string& call, size_t results) {
  const std::map<char, Values> data = {
      {'x', {0.5, -1.5, 2, 2, -0.25, 3, 0}}, {'w', {1, -0.5, 0.25, -1, 0.75}}, {'i', {1, 0, 1}}};
  std::string text;
  for (const absl::string_view input : absl::StrSplit(inputs, ' ')) {
    absl::StrAppend(&text, input.substr(0, 1), input[0] == 'i' ? ": int64" : ": float64",
                    input.substr(1), input[0] == 'x' ? " grad\n" : "\n");
  }
  const char* names = results == 1 ? "y" : "y, z";
  Program program = testing::Sketch(absl::StrCat(text, names, " = ", call, "\nreturn ", names));
  for (Storage& storage : program.calls[0].storages) {
    const Values& values = data.at(storage.name[0]);
    const auto end = values.begin() + std::min<int64_t>(values.size(), storage.size);
    if (storage.dtype == DType::kInt64) {
      storage.data.ints.assign(values.begin(), end);
    } else {
      storage.data.reals.assign(values.begin(), end);
    }
  }
  program.calls[0].cotangent.reals = {1, 2, -1};
  return program;
}

void ExpectNear(const ObservedTensor& tensor, const Values& expected) {
  Values actual = tensor.reals;
  actual.insert(actual.end(), tensor.ints.begin(), tensor.ints.end());
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(actual[i], expected[i], 1e-9 + 1e-3 * std::abs(expected[i])) << "element " << i;
  }
}

// `gradient` is that of x, or empty if it has none.
void Check(const std::string& inputs, const std::string& call, const std::vector<int64_t>& shape,
           const std::vector<Values>& results, const Values& gradient) {
  SCOPED_TRACE(call);
  ASSERT_OK_AND_ASSIGN(const auto target, MakeCudaTarget({}));
  const RunOptions on_host{.stage = "plan_memory"};
  ASSERT_OK_AND_ASSIGN(const Observation seen,
                       target->Run(OneOp(inputs, call, results.size()), on_host));
  ASSERT_EQ(seen.calls.size(), 1) << seen.detail;
  const CallObservation& observed = seen.calls[0];
  ASSERT_FALSE(observed.failure) << observed.failure->message;
  for (size_t k = 0; k < results.size(); ++k) {
    EXPECT_EQ(observed.outputs[k].tensor.sizes, shape);
    ExpectNear(observed.outputs[k].tensor, results[k]);
  }
  SCOPED_TRACE("gradient");
  ExpectNear(observed.gradients[0].value_or(ObservedTensor{}), gradient);
}

TEST(Decompositions, Reductions) {
  Check("x[2,3]", "prod(x, 1)", {2}, {{-1.5, -1.5}}, {-3, 1, -0.75, -1.5, 12, -1});
  Check("x[4]", "amax(x)", {}, {{2}}, {0, 0, 0.5, 0.5});
  Check("x[4]", "max(x, 0)", {}, {{2}, {2}}, {0, 0, 1, 0});
  Check("x[4]", "max_all(x)", {}, {{2}}, {0, 0, 0.5, 0.5});
  Check("x[]", "min(x, -1, keepdim=True)", {}, {{0.5}, {0}}, {1});
  Check("x[2,2]", "argmin(x, keepdim=True)", {1, 1}, {{1}}, {});
  Check("x[7]", "all(x, [])", {7}, {{1, 1, 1, 1, 1, 1, 0}}, {});
  Check("x[2,3]", "var(x, [0], correction=0)", {3}, {{0.5625, 0.3906, 0.25}},
        {-0.75, -1.25, 0.5, 0.75, 1.25, -0.5});
  Check("x[3]", "std(x)", {}, {{1.756}}, {0.04746, -0.522, 0.4746});
  Check("x[2,2]", "logsumexp(x, [0])", {2}, {{2.201, 2.03}}, {0.1824, 0.05862, 0.8176, 1.941});
  Check("x[7]", "vector_norm(x, 0.5)", {}, {{48.89}},
        {9.889, -5.709, 4.944, 4.944, -13.98, 4.037, 0});
  Check("x[4]", "vector_norm(x, inf)", {}, {{2}}, {0, 0, 0.5, 0.5});
  Check("x[3]", "softmax(x, 0)", {3}, {{0.178, 0.02409, 0.7979}}, {0.2798, 0.06196, -0.3418});
  Check("x[3]", "log_softmax(x, 0)", {3}, {{-1.726, -3.726, -0.2258}}, {0.6439, 1.952, -2.596});
  Check("x[8]", "cumprod(x, 0)", {8}, {{0.5, -0.75, -1.5, -3, 0.75, 2.25, 0, 0}},
        {-6.5, 2.5, -1.125, -1.875, 3, -0.75, 4.5, 0});
  Check("x[5]", "cummax(x, 0)", {5}, {{0.5, 0.5, 2, 2, 2}, {0, 0, 2, 3, 3}}, {3, 0, -1, 3, 0});
  Check("x[5]", "logcumsumexp(x, 0)", {5}, {{0.5, 0.6269, 2.226, 2.812, 2.858}},
        {2.872, 0.2533, 0.4938, 1.292, 0.08937});
  Check("x[5]", "sort(x, descending=True, stable=True)", {5},
        {{2, 2, 0.5, -0.25, -1.5}, {2, 3, 0, 4, 1}}, {-1, 2, 1, 2, 1});
  Check("x[3]", "topk(x, 2, largest=False)", {2}, {{-1.5, 0.5}, {1, 0}}, {2, 1, 0});
  Check("x[3]", "quantile(x, 0.3)", {}, {{-0.3}}, {0.6, 0.4, 0});
  Check("x[3] w[3] i[3]", R"(scatter_reduce(x, 0, i, w, "mean", include_self=False))", {3},
        {{-0.5, 0.625, 2}}, {0, 0, -1});
  Check("x[3] w[3] i[3]", R"(scatter_reduce(x, 0, i, w, "prod"))", {3}, {{-0.25, -0.375, 2}},
        {-0.5, 0.5, -1});
  Check("x[2,2] i[1,3]", R"(embedding_bag(i, x, mode="max"))", {1, 2}, {{2, 2}}, {0, 0, 1, 2});
}

TEST(Decompositions, Products) {
  Check("x[2,1,2] w[2]", "matmul(x, w)", {2, 1}, {{1.25, 1}}, {1, -0.5, 2, -1});
  Check("x[2] w[2,2,2]", "matmul(x, w)", {2, 2}, {{0.125, 1.25, 1.125, 0.125}}, {0.25, -1});
  Check("x[2,2] w[1,2]", "linear(x, w)", {2, 1}, {{1.25, 1}}, {1, -0.5, 2, -1});
  Check("x[2] w[2,2]", "addmm(x, w, w, beta=2, alpha=-1)", {2, 2}, {{0.125, -3, 1, -3.875}},
        {0, 6});
  Check("x[2,2]", R"(einsum("ii", [x]))", {}, {{2.5}}, {1, 0, 0, 1});
  Check("x[2,1,2] w[3,2]", R"(einsum("...ij,kj->k...i", [x, w]))", {3, 2, 1},
        {{1.25, 1, 1.625, -1.5, -1.125, 3.5}}, {2.25, 2.5, 1.5, -3});
  Check("x[2,2] w[2,2]", R"(einsum("ij,jk,kl", [x, w, w]))", {2, 2}, {{0.4375, -1.312, 1.75, 1.75}},
        {0.875, 1.75, -0.875, 0.875});
  Check("x[2,2] w[1,2]", "cdist(x, w, p=inf)", {2, 1}, {{1, 2.5}}, {0, -1, 0, 2});
  Check("x[3,2]", "pdist(x)", {3}, {{3.808, 4.562, 2.462}},
        {-0.06512, -2.892, -0.5199, 1.325, 0.585, 1.567});
  Check("x[1,2,2] w[1,3,2]", "scaled_dot_product_attention(x, w, w, is_causal=True)", {1, 2, 2},
        {{1, -0.5, 0.8906, -0.5729}}, {0, 0, -0.01651, -0.01101});
}

TEST(Decompositions, Movement) {
  Check("x[1,2] w[0]", "cat([w, x, x], -1)", {1, 4}, {{0.5, -1.5, 0.5, -1.5}}, {0, 3});
  Check("x[2,2]", "roll(x, [-1])", {2, 2}, {{-1.5, 2, 2, 0.5}}, {1, 1, 2, -1});
  Check("x[2]", "repeat(x, [2, 2])", {2, 4}, {{0.5, -1.5, 0.5, -1.5, 0.5, -1.5, 0.5, -1.5}},
        {3, 4});
  Check("x[2]", "repeat_interleave(x, 2)", {4}, {{0.5, 0.5, -1.5, -1.5}}, {3, 0});
  Check("x[2,3]", "triu(x, 1)", {2, 3}, {{0, -1.5, 2, 0, 0, 3}}, {0, 2, -1, 0, 0, -1});
  Check("x[1,3]", R"(pad(x, [2, -1], mode="reflect"))", {1, 4}, {{2, -1.5, 0.5, -1.5}}, {-1, 3, 1});
  Check("x[1,1,3]", R"(pad(x, [-1, 2], mode="circular"))", {1, 1, 4}, {{-1.5, 2, -1.5, 2}},
        {0, 0, 3});
  Check("x[3]", "pad(x, [-1, 1], value=7)", {3}, {{-1.5, 2, 7}}, {0, 1, 2});
  Check("x[4,1,2]", "pixel_shuffle(x, 2)", {1, 2, 4}, {{0.5, 2, -1.5, 2, -0.25, 0, 3, 0.5}},
        {1, -1, 2, 1, 2, 1, -1, 2});
}

TEST(Decompositions, Images) {
  Check("x[2,4] w[2,1,2]", "conv1d(x, w, stride=[2], padding=[1], dilation=[2], groups=2)", {2, 2},
        {{0.75, -2.5, -3, 0.25}}, {0, 1.5, 0, -1, 0, 1.25, 0, -1});
  Check("x[1,1,2,3] w[2,1,2,2]", "conv2d(x, w)", {1, 2, 1, 2}, {{2, -5.562, -2.188, 1.75}},
        {0.25, 1.25, 0, 0.75, -1.25, -1.75});
  Check("x[1,2,2] w[2,1,3]", "conv_transpose1d(x, w, stride=[2], padding=[1], output_padding=[1])",
        {1, 1, 4}, {{1.25, -1.375, 2.25, 1.625}}, {0, 2.75, 2.75, -1.75});
  Check("x[1,6]", "avg_pool1d(x, [3], stride=[2], padding=[1], ceil_mode=True)", {1, 4},
        {{-0.3333, 0.8333, 1.583, 1.5}}, {0.3333, 1, 0.6667, 0.3333, -0.3333, 0.1667});
  Check("x[1,2,3]", "avg_pool2d(x, [2], padding=[1], count_include_pad=False)", {1, 2, 2},
        {{0.5, 0.25, 2, 1.375}}, {1, 1, 1, -1, 0.5, 0.5});
  Check("x[1,5]", "adaptive_avg_pool1d(x, [3])", {1, 3}, {{-0.5, 0.8333, 0.875}},
        {0.5, 1.167, 0.6667, 0.1667, -0.5});
  Check("x[1,2,3]", "max_pool2d_with_indices(x, [2, 3], stride=[2], padding=[0, 1])", {1, 1, 2},
        {{2, 3}, {3, 5}}, {0, 0, 0, 1, 0, 2});
  Check("x[1,2,3]", "im2col(x, [2, 2])", {4, 2}, {{0.5, -1.5, -1.5, 2, 2, -0.25, -0.25, 3}},
        {1, 1, 1, 2, 0, 2});
  Check("x[2,2]", "col2im(x, [1, 3], [1, 2])", {1, 1, 3}, {{0.5, 0.5, 2}}, {1, 2, 2, -1});
  Check("x[1,1,3]", "interpolate(x, scale_factor=[1.7])", {1, 1, 5}, {{0.5, 0.5, -1.5, -1.5, 2}},
        {3, 0, 2});
  Check("x[1,1,2,2]", R"(interpolate(x, size=[1, 3], mode="bilinear"))", {1, 1, 1, 3},
        {{1.25, 0.75, 0.25}}, {1, 0, 1, 0});
  Check("x[1,1,3]", R"(interpolate(x, size=[4], mode="linear", align_corners=True))", {1, 1, 4},
        {{0.5, -0.8333, -0.3333, 2}}, {1.667, 0.6667, 0.6667});
  Check("x[1,1,2,3] w[1,1,2,2]", "grid_sample(x, w)", {1, 1, 1, 2}, {{1, -0.09375}},
        {0, 0.625, 0.875, 0, 0, 0});
  Check("x[1,1,2,2] w[1,1,2,3]",
        R"(grid_sample(w, x, padding_mode="reflection", align_corners=True))", {1, 1, 1, 2},
        {{0.125, 0.125}}, {0.625, -0.5, -1, -1.25});
}

TEST(Decompositions, Layers) {
  Check("x[3] w[3]", "layer_norm(x, [3], w, w)", {3}, {{1.116, 0.1394, 0.5406}},
        {0.7258, -0.311, -0.4147});
  Check("x[3]", "rms_norm(x, [3])", {3}, {{0.3397, -1.019, 1.359}}, {0.9145, 0.6532, 0.2613});
  Check("x[1,2,3] w[2]", "group_norm(x, 2, w)", {1, 2, 3},
        {{0.1162, -1.279, 1.162, -0.1533, 0.6745, -0.5212}},
        {0.3299, -0.1414, -0.1885, -0.2517, 0.07745, 0.1743});
  Check("x[3,2] w[2]", "batch_norm(x, None, None, w, training=True)", {3, 2},
        {{-0.2673, 0.6911, 1.336, -0.216, -1.069, -0.4751}},
        {4.072e-06, 0.04642, -2.036e-05, -0.2089, 1.629e-05, 0.1625});
  Check("x[3,2] i[3]", "cross_entropy(x, i, ignore_index=0, label_smoothing=0.5)", {}, {{1.239}},
        {0.3154, -0.3154, 0, 0, -0.1063, 0.1063});
  Check("x[2,2] w[2,2]", "cross_entropy(x, w)", {}, {{-0.7282}},
        {-0.2798, 0.2798, -0.3125, 0.3125});
  Check("x[2] i[]", "nll_loss(x, i)", {}, {{1.5}}, {0, -1});
  Check("x[3] w[3]", "l1_loss(x, w)", {}, {{1.083}}, {-0.3333, -0.3333, 0.3333});
  Check("x[3] w[3]", R"(binary_cross_entropy_with_logits(x, w, reduction="none"))", {3},
        {{0.4741, -0.5486, 1.627}}, {-0.3775, 1.365, -0.6308});
  Check("x[3]", R"(gelu(x, approximate="tanh"))", {3}, {{0.3457, -0.1004, 1.955}},
        {0.8674, -0.2554, -1.086});
  Check("x[3]", "elu(x, 2)", {3}, {{0.5, -1.554, 2}}, {1, 0.8925, -1});
  Check("x[3]", "softplus(x, 2, 3)", {3}, {{0.6566, 0.02429, 2}}, {0.7311, 0.09485, -1});
  Check("x[7]", "hardswish(x)", {7}, {{0.2917, -0.375, 1.667, 1.667, -0.1146, 3, 0}},
        {0.6667, 0, -1.167, 1.167, 0.8333, -1, 0.5});
  Check("x[4]", "hardtanh(x, -1, 2)", {4}, {{0.5, -1, 2, 2}}, {1, 0, 0, 0});
  Check("x[3]", "mish(x)", {3}, {{0.3752, -0.2981, 1.944}}, {0.8864, -0.1282, -1.069});
}

// The gradient of the first input, under a cotangent of ones.
Values GradientOf(const std::string& sketch) {
  Program program = testing::Sketch(sketch);
  program.calls[0].cotangent.reals = {1};
  const Observation seen =
      MakeCudaTarget({}).value()->Run(program, {.stage = "plan_memory"}).value();
  return seen.calls.at(0).gradients.at(0).value().reals;
}

TEST(Decompositions, AnInfinityLeavesTheOtherGradientsFinite) {
  EXPECT_EQ(GradientOf("x: float32[2] grad = 1e38, inf\ny = logsumexp(x, [0])\nreturn y")[0], 0);
  EXPECT_EQ(GradientOf("x: float32[3] grad = 1, -inf, -inf\ny = logcumsumexp(x, 0)\nreturn y"),
            Values({3, 0, 0}));
  EXPECT_EQ(GradientOf(R"(x: float32[1] grad = -inf
                          base: float32[1] = 5
                          i: int64[1] = 0
                          y = scatter_reduce(base, 0, i, x, "amax", include_self=False)
                          return y)"),
            Values({1}));
}

TEST(Decompositions, AVarianceIsFlatAtTheMean) {
  EXPECT_EQ(GradientOf("x: float32[4] grad = 0, -3, 1, 2\ny = var(x)\nreturn y")[0], 0);
}

TEST(Decompositions, ANormPassesOnAlmostNothingOfAUniformCotangent) {
  EXPECT_THAT(GradientOf("x: float32[1024] grad = -3, 3\ny = layer_norm(x, [1024])\nreturn y"),
              ::testing::Each(::testing::DoubleNear(0, 1e-7)));
}

TEST(Decompositions, AVarianceHasTheRightSecondDerivative) {
  // The first gradient is x - mean, whose first element has the gradient (2, -1, -1) / 3.
  const Values second = GradientOf(R"(x: float64[3] grad = 1, 2, 6
                                      g = grad([x]) (a) { v = var(a); return v }
                                      y = select(g, 0, 0)
                                      return y)");
  EXPECT_THAT(second, ::testing::Pointwise(::testing::DoubleEq(), {2.0 / 3, -1.0 / 3, -1.0 / 3}));
}

}  // namespace
}  // namespace lockstep::cuda
