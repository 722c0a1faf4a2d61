#include "tests/reference/sketches.h"
#include "tests/support/status_matchers.h"

namespace lockstep::testing {
namespace {

absl::Status Check(const std::string& body) {
  return Evaluate(Sketch(R"(
      x: float32[2, 3] grad
      c: float32[2, 3] = 1, 2, 3, 4, 5, 6
      i: int64[2] = 1, 1
      )" + body + "\nreturn y"))
      .status();
}

TEST(Validity, RefusesWhatPyTorchRaisesOnOrLeavesUndefined) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = add(x, i)", "call 0: `y = add`: shapes [2, 3] and [2] do not broadcast"},
      {"y = exp(x)\nmul_(y, 2)", "`exp` saved for backward has been written"},
      {"y = mul(x, c)\nzero_(c)", "`mul` saved for backward has been written"},
      {"y = t(x)\nzero_(y)", "needs a gradient"},
      {"y = clone(x)\nd = detach(y)\nzero_(d)", "detached"},
      {"z = clone(x)\ny, w = unbind(z)\nmul_(z, 2)", "cannot rebuild"},
      {"z = clone(x)\ny = _foreach_div([z], 2)\nneg_(z)", "`_foreach_div` saved for backward"},
      {"y = no_grad() () { g, b = grad([x]) (a) { s = sum(a); return s, a }; return b }",
       "cannot rebuild"},
      {"y = no_grad() () { b, t = jvp([c], [x]) (a) { return a }; return t }", "cannot rebuild"},
      {"y = floor_divide(x, 2)", "has no derivative"},
      {"y = sum(x, dtype=int32)", "into integers"},
      {"g = grad([c]) (a) { s = sum(a); return s }\ny = jacfwd(g) (b) { n = neg(b); return n }",
       "may overlap itself"},
      {"a = t(c)\ny = view(a, [6])", "do not allow a view"},
      {"y = index_put(c, [i], c)", "written twice"},
      {"y = expand(i, [2, 2])\nzero_(y)", "overlaps itself"},
      {"y = select(c, 0, 0)\nadd_(c, y)", "may overlap"},
      {"y = clone(i)\nadd_(y, 0.5)", "cannot be stored as int64"},
      {"y = remainder(i, 0)", "divided by zero"},
      {"z = mul(c, 100)\ny = to(z, int8)", "out of range"},
      {"a = div(c, 3)\nb = to(a, int64)\ny = gather(c, 1, b)", "rounding or a tie"},
      {"a = t(c)\ny = flip(a, [0])\nr = reshape(y, [6])\nzero_(r)", "may or may not share"},
      {"y = vmap([c], [0], [0]) (a) { z = zeros([3]); add_(z, a); return z }", "is not batched"},
      {"z = ones([])\ny = vmap([c], [0], [0]) (a) {\n"
       "  r = scan([z], [a]) (k, e) { n = clone(k); return n }; return r }\nzero_(y)",
       "overlaps itself"},
      {"y = vmap([c], [0], [0]) (a) {\n"
       "  r = cond(True, [a]) (d) { m = ones([]); return m } (e) { n = sum(e); return n }\n"
       "  return r }\nzero_(y)",
       "overlaps itself"},
      {"y, t = jvp([c], [c]) (a) { b = neg(a); no_grad() () { mul_(b, 3) }; return b }",
       "partly disabled"},
      {"y = vmap([c], [0], [0]) (a) { z = nonzero(a); return z }", "vary over a batch"},
      {"y = cond(True, [c]) (a) { b = neg(a); return b } (d) { e = t(d); return e }", "may alias"},
      {"y = cond(True, [c]) (a) { neg_(a); b = neg(a); return b } (d) { e = neg(d); return e }",
       "outside the region"},
      {"y = while_loop([i]) (a) { p = any(a); return p } (b) { d = clone(b); return d }",
       "1000 times"},
      {"y = zeros([4096, 4096])", "past the limit"},
      {"a = zeros([1024, 1024])\ny = mm(a, a)", "limit on work"},
  };
  for (const auto& [body, cause] : cases) EXPECT_THAT(Check(body), FailsWith(cause)) << body;
}

TEST(Validity, AcceptsWhatOrdinaryModelsDo) {
  for (const char* body : {
           "y = sin(x)\nmul_(y, 2)",
           "y = linear(x, c)\nrelu_(y)",
           "y = no_grad() () { g, b = grad([x]) (a) { s = sum(a); return s, a }; return g }",
           "h = linear(x, c)\nv = view(h, [4])\ny = clone(v)\nadd_(y, v)",
           "a = t(x)\nb = flip(a, [0])\nd = contiguous(b)\ny = view(d, [6])",
           "unused = exp(x)\nmul_(unused, 2)\ny = neg(x)",
           "z = clone(x)\ny = vmap([z], [0], [0]) (a) { mul_(a, 2); b = sin(a); return b }",
       }) {
    EXPECT_OK(Check(body)) << body;
  }
}

TEST(Validity, RefusesWritesToResultsThatPyTorchHoldsOnTo) {
  EXPECT_THAT(
      Check(
          "o = tensor([0, 1, 2])\nj = nested_tensor_from_jagged(x, o)\ny = amin(j, [1])\nneg_(y)"),
      FailsWith("saved for backward"));
  EXPECT_THAT(Evaluate(Sketch(R"(
      library f (a) { b = roll(a, [1]); return b } backward (a1, b1, g) { return g }
      x: float32[2] grad
      y = call("f", [x])
      neg_(y)
      return y)")),
              FailsWith("a view that a custom op made"));
}

TEST(Validity, AVmapRuleKeepsTheTypesAndTreatsEntriesSeparately) {
  const auto check = [](const std::string& rule) {
    return Evaluate(
        Sketch("function f (a) { b = neg(a); return b } vmap (c) { d = " + rule + R"(; return d }
        x: float32[3, 2] = 1, 2, 3
        y = vmap([x], [0], [0]) (e) { r = call("f", [e]); return r }
        return y)"));
  };
  EXPECT_OK(check("flip(c, [1])"));
  EXPECT_THAT(check("to(c, float64)"), FailsWith("shapes and dtypes"));
  EXPECT_THAT(check("softmax(c, 0)"), FailsWith("separately"));
}

TEST(Validity, MessageStartsWithTheLineOfTheInnermostOp) {
  Program program =
      Sketch("x: float32[2]\ny = no_grad() () { z = select(x, 0, 5); return z }\nreturn y");
  program.body.ops[0].line = 3;
  program.body.ops[0].regions[0].ops[0].line = 4;
  EXPECT_THAT(Evaluate(program), FailsWith("4: call 0: `y = no_grad`: `z = select`: index 5"));
}

TEST(Validity, OpaqueOpsAreUnimplemented) {
  const Program program = Sketch("x: float32[2]\ny = opaque(\"digamma\", [x])\nreturn y");
  EXPECT_EQ(Evaluate(program).status().code(), absl::StatusCode::kUnimplemented);
}

}  // namespace
}  // namespace lockstep::testing
