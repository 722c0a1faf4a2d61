#include "tests/reference/sketches.h"

namespace lockstep::testing {
namespace {

// The gradient of the first input, under a cotangent of ones.
std::optional<ObservedTensor> GradientOf(Program program) {
  program.calls[0].cotangent = {.reals = {1}};
  const absl::StatusOr<Observation> observation = Evaluate(program);
  EXPECT_TRUE(observation.ok()) << observation.status();
  return observation.ok() ? observation->calls[0].gradients[0] : std::nullopt;
}

std::optional<ObservedTensor> GradientOf(const std::string& body,
                                         const std::string& custom_ops = "") {
  return GradientOf(Sketch(custom_ops + "\nx: float32[3] grad = 1, 2, 3\n" + body + "\nreturn y"));
}

void ExpectGradient(const std::string& body, const std::vector<double>& expected,
                    const std::string& custom_ops = "") {
  SCOPED_TRACE(body);
  const std::optional<ObservedTensor> gradient = GradientOf(body, custom_ops);
  ASSERT_TRUE(gradient.has_value());
  ExpectElements(*gradient, expected);
}

TEST(Gradients, CoverRoundingsThatOnlyPyTorchsOrderOfStepsHas) {
  struct Case {
    const char* sketch;
    double exact;
    double pytorch;
  };
  for (const Case& test : std::vector<Case>{
           // The batch's 1 + 1/256 is summed in bfloat16.
           {"x: float32[] grad = 1\nw: bfloat16[2] = 1, 0.00390625\n"
            "y = vmap([w], [0], [0]) (e) { h = to(x, bfloat16); p = mul(h, e); return p }\nreturn "
            "y",
            1.00390625, 1},
           // Each of 1, 4 and -5 is divided by 3, and rounded, before the sum.
           {"x: float16[] grad = 1\nv: float16[3] = 1\nw: float16[3] = 1, 4, -5\n"
            "g = grad([v]) (a) { m = mean(a); p = mul(m, x); return p }\ny = mul(g, w)\nreturn y",
            0, -0.000732421875},
       }) {
    const std::optional<ObservedTensor> gradient = GradientOf(Sketch(test.sketch));
    ASSERT_TRUE(gradient.has_value());
    ASSERT_EQ(gradient->radii.size(), 1) << test.sketch;
    EXPECT_NEAR(gradient->reals[0], test.exact, 1e-9);
    EXPECT_NEAR(gradient->reals[0], test.pytorch, gradient->radii[0]);
    EXPECT_LT(gradient->radii[0], 0.02);
  }
}

TEST(Gradients, CoverEveryOrderOfAScaledProduct) {
  // Three times b is exact in float32, so PyTorch's order rounds once and the other twice.
  constexpr float kB = 0.1774398684501648F;
  Program program = Sketch(
      "x: float32[1] grad = 1\nb: float32[1] = 0.1774398684501648\nz: float32[1] = 0\n"
      "y = addcmul(z, x, b, value=3)\nreturn y");
  for (int step = 1; step < 256; ++step) {
    const float factor = static_cast<float>(step) / 256;
    program.calls[0].cotangent = program.calls[0].storages[0].data = {.reals = {factor}};
    const CallObservation call = Evaluate(program).value().calls[0];
    for (const ObservedTensor& result : {call.outputs[0].tensor, *call.gradients[0]}) {
      const double radius = result.radii.empty() ? 0 : result.radii[0];
      EXPECT_NEAR(result.reals[0], factor * kB * 3, radius);
      EXPECT_NEAR(result.reals[0], factor * 3 * kB, radius);
      EXPECT_LT(radius, 2e-7);
    }
  }
}

TEST(Gradients, AllowAnythingWhereAFormulaOverflowsOrMasksANaN) {
  for (const char* sketch : {
           "x: float32[1] grad = 0\nb: float32[1] = 3e38\nv = addcmul(x, x, b, value=2)\n"
           "y = mul(v, 0)\nreturn y",
           "x: float32[1] grad = 3e38\na = full([1], 0.5)\nz = polar(x, a)\ny = real(z)\nreturn y",
           "x: float32[1] grad = 0\ny = grad([x]) (v) { p = pow(v, v); s = sum(p); return s "
           "}\nreturn y",
       }) {
    const std::optional<ObservedTensor> gradient = GradientOf(Sketch(sketch));
    ASSERT_TRUE(gradient.has_value());
    ASSERT_EQ(gradient->radii.size(), 1) << sketch;
    EXPECT_TRUE(std::isinf(gradient->radii[0])) << sketch;
  }
}

TEST(Gradients, FollowElementsThroughViewsAndWrites) {
  ExpectGradient("y = mul(x, x)", {2, 4, 6});
  ExpectGradient("y = unfold(x, 0, 2, 1)", {1, 2, 1});
  ExpectGradient("y = clone(x)\nsetitem(y, [1], 0)", {1, 0, 1});
  ExpectGradient("y = clone(x)\nv = slice(y, 0, 1, 3)\nsquare_(v)", {1, 4, 6});
  ExpectGradient("y = mul(x, 2)\nno_grad() () { mul_(y, 5) }", {2, 2, 2});
  ExpectGradient("d = detach(x)\ny = mul(x, d)", {1, 2, 3});
}

TEST(Gradients, OfProductsHandleZeros) {
  ExpectGradient("y = prod(x)", {6, 3, 2});
  ExpectGradient("z = sub(x, 2)\ny = prod(z)", {0, -1, 0});
  ExpectGradient("z = sub(x, 2)\ny = cumprod(z, 0)", {1, -2, 0});
}

TEST(Gradients, PassThroughTransforms) {
  ExpectGradient("y = grad([x]) (a) { b = pow(a, 3); s = sum(b); return s }", {6, 12, 18});
  ExpectGradient("p, y = jvp([x], [x]) (a) { b = mul(a, a); return b }", {4, 8, 12});
  ExpectGradient("y = vmap([x], [0], [0]) (a) { b = mul(a, x); return b }", {12, 12, 12});
  // The inner level must not mistake the captured x for its own leaf.
  ExpectGradient("y = grad([x]) (a) { b = mul(a, x); s = sum(b); return s }", {1, 1, 1});
}

TEST(Gradients, StopAtATangentThatNoGradOrAPaddingRowMade) {
  const std::string hidden =
      "(a) { b = no_grad() () { c = mul(a, a); return c }; e = mul(b, a); return e }";
  ExpectGradient("k = detach(x)\np, y = jvp([k], [x]) " + hidden, {1, 4, 9});
  ExpectGradient("p, y = jvp([x], [x]) " + hidden, {3, 12, 27});
  ExpectGradient(
      "w = view(x, [3, 1])\ni = arange(0, 3)\n"
      "p, y = jvp([w], [w]) (a) { e = embedding(i, a, 1); return e }",
      {1, 0, 1});
}

// PyTorch gives 0 and NaN.
TEST(Gradients, OfTheDerivativeOfAPowerAreOpenAtZeroToTheZero) {
  const ObservedTensor gradient = GradientOf(
                                      "z = sub(x, 2)\ne = zeros([3])\n"
                                      "y = grad([z]) (a) { b = pow(a, e); s = sum(b); return s }")
                                      .value();
  EXPECT_EQ(gradient.reals[0], 0);
  EXPECT_LT(gradient.radii.at(0), 1e-6);
  EXPECT_TRUE(std::isinf(gradient.radii.at(1)));
}

TEST(Gradients, CustomRulesReplaceTheTrueDerivative) {
  const std::string op = R"(
      function f (a) { b = mul(a, 2); return b }
        backward (a1, b1, g) { h = mul(g, a1); return h }
        jvp (a2, b2, t) { u = mul(t, 7); return u }
        vmap (a3) { b3 = mul(a3, 100); return b3 })";
  ExpectGradient("y = call(\"f\", [x])", {1, 2, 3}, op);
  ExpectGradient("y = vmap([x], [0], [0]) (e) { r = call(\"f\", [e]); return r }", {100, 100, 100},
                 op);
  ExpectGradient("p, y = jvp([x], [x]) (e) { r = call(\"f\", [e]); return r }", {7, 7, 7}, op);
  ExpectGradient("y = grad([x]) (e) { r = call(\"f\", [e]); s = sum(r); return s }", {1, 1, 1}, op);
}

TEST(Gradients, AbsentDiffersFromZero) {
  EXPECT_FALSE(GradientOf("y = detach(x)").has_value());
  EXPECT_FALSE(GradientOf("y = floor(x)").value().may_be_absent);
  const char* untaken =
      "c = ones([3])\ny = cond(True, [c]) (a) { b = neg(a); return b } (d) { e = mul(d, x); return "
      "e }";
  EXPECT_TRUE(GradientOf(untaken).value().may_be_absent);
}

TEST(Gradients, ZeroTimesAnInfiniteDerivativeIsUndecided) {
  const ObservedTensor gradient =
      GradientOf("z = sub(x, 1)\nr = sqrt(z)\ny = select(r, 0, 1)").value();
  EXPECT_EQ(gradient.radii[0], INFINITY);
  EXPECT_NEAR(gradient.reals[1], 0.5, 1e-9);
  EXPECT_EQ(gradient.radii[2], 0);
}

// The radius of the first element's gradient, under cotangents whose sums bfloat16 must round.
double RadiusUnderRoundedSums(const std::string& sketch) {
  Program program = Sketch(sketch);
  program.calls[0].cotangent = {.reals = {1, 0x1p-9, -1, -0x1p-9}};
  const ObservedTensor gradient = Evaluate(program)->calls[0].gradients[0].value();
  return gradient.radii.empty() ? 0 : gradient.radii[0];
}

TEST(Gradients, FanInRoundsAtEveryIntermediateTensor) {
  EXPECT_GE(RadiusUnderRoundedSums(R"(
      x: bfloat16[] grad = 1
      c: bool[4] = 1
      y = where(c, x, 0)
      return y, y)"),
            0x1p-9);
  EXPECT_GE(RadiusUnderRoundedSums(R"(
      x: float32[] grad = 1
      b: float32[2]
      y = vmap([b], [0], [0]) (a) { h = to(x, bfloat16); return h }
      return y)"),
            0x1p-9);
}

TEST(Gradients, MaskedInfinitiesAreUndecided) {
  EXPECT_EQ(GradientOf("z = sub(x, 3)\nm = amax(z)\ny = sqrt(m)")->radii[0], INFINITY);
  EXPECT_EQ(
      GradientOf("z = mul(x, 0)\ny = jacfwd(z) (a) { n = vector_norm(a); return n }")->radii[0],
      INFINITY);
}

TEST(Gradients, SecondDerivativeAtAKinkCoversBothSides) {
  const ObservedTensor gradient =
      GradientOf("z = sub(x, 1)\ny = jacfwd(z) (a) { e = elu(a); return e }").value();
  EXPECT_LE(gradient.reals[0] - gradient.radii[0], 0);
  EXPECT_GE(gradient.reals[0] + gradient.radii[0], 1);
}

TEST(Gradients, HugeOrInfiniteCotangentsOfFusedOpsAreUndecided) {
  EXPECT_EQ(GradientOf("n = layer_norm(x, [3])\ny = mul(n, 1e38)")->radii[0], INFINITY);
  EXPECT_EQ(GradientOf(R"(
      point = slice(x, 0, 1, 3)
      grid = view(point, [1, 1, 1, 2])
      image = ones([1, 1, 2, 2])
      outside = grid_sample(image, grid)
      y = log(outside))")
                ->radii[1],
            INFINITY);
}

TEST(Gradients, OfAnInPlaceOpRoundInTheDestinationsDType) {
  const ObservedTensor gradient = GradientOf("y = ones([3], bfloat16)\nmul_(y, x)").value();
  EXPECT_GE(gradient.radii.at(0), 0x1p-8);
}

TEST(Gradients, UnderVmapATiedMaximumMayGiveAllToOne) {
  const ObservedTensor gradient = GradientOf(R"(
      d = detach(x)
      ties = sub(x, d)
      batch = unsqueeze(ties, 0)
      y = vmap([batch], [0], [0]) (a) { m = max_all(a); return m })")
                                      .value();
  EXPECT_GE(gradient.reals[0] + gradient.radii[0], 1);
  EXPECT_LE(gradient.reals[0] - gradient.radii[0], 0);
}

TEST(Gradients, CoverFormulasOnUnpromotedOperands) {
  const ObservedTensor gradient = GradientOf(Sketch(R"(
      y: float32[] grad = -0.46480095386505127
      x: float16[] = 0.264892578125
      a = atan2(y, x)
      return a)"))
                                      .value();
  EXPECT_NEAR(gradient.reals[0], 0.925452411, gradient.radii[0]);  // PyTorch squares x in float16.
}

TEST(Gradients, EachElementOfAnOverlappingLeafHasItsOwn) {
  Program program =
      Sketch("x: float32[3] grad = 2\nv = slice(x, 0, 1, 3)\ny = mul(v, v)\nreturn y");
  program.calls[0].bindings[0].strides = {0};
  ExpectElements(GradientOf(program).value(), {0, 4, 4});
}

TEST(Gradients, HooksRunBeforeAndAfterAccumulation) {
  Program program = Sketch("x: float32[2] grad = 1, 2\ny = mul(x, x)\nreturn y");
  const Region halve = Sketch("g: float32[2]\nmul_(g, 0.5)\nreturn g").body;
  const Region add_one = Sketch("g: float32[2]\nh = add(g, 1)\nreturn h").body;
  program.inputs[0].hooks = {{true, {{"g"}, halve.ops}}, {false, {{"g"}, add_one.ops, {"h"}}}};
  ExpectElements(GradientOf(program).value(), {1.5, 2.5});
}

}  // namespace
}  // namespace lockstep::testing
