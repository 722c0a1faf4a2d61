#include "compiled/cuda/frontend/planted/faults.h"

#include <gtest/gtest.h>

#include <map>

#include "compiled/cuda/frontend/cuda_target.h"
#include "tests/compiled/cuda/frontend/support.h"
#include "tests/support/programs.h"

namespace lockstep::cuda {
namespace {

using testing::Sketch;

Program OnX(const std::string& body, const std::string& custom_ops = "") {
  return Sketch(custom_ops + "\nx: float32[2, 3] grad = 1, -2, 3, 4, -5, 6\n" + body);
}

Program WithHook() {
  Program program = OnX("y = neg(x); return y");
  Region hook = OnX("y = mul(x, 2); return y").body;
  hook.params = {"x"};
  program.inputs[0].hooks.push_back({.body = hook});
  return program;
}

Program WithTransposedCall() {
  Program program = OnX("y = neg(x); return y");
  program.calls.push_back(program.calls[0]);
  program.calls[1].bindings[0].strides = {1, 2};
  return program;
}

std::map<std::string, Program> Witnesses() {
  const std::string part_write = "y = clone(x); r = select(y, 0, 1); zero_(r); return y";
  const std::string rules =
      "library f (a) { b = neg(a); return b } backward (a, o, g) { d = neg(g); return d }"
      " vmap (a) { b = mul(a, 3); return b }";
  const std::string holes =
      "v = view(x, [6, 1]); o = tensor([0, 3, 6]); n = tensor([1, 2])\n"
      "j = nested_tensor_from_jagged(v, o, n); y = sum(j, [1]); return y";
  return {
      {"alpha-ignored", OnX("y = add(x, 1, 3); return y")},
      {"remainder-as-fmod", OnX("y = remainder(x, 7); return y")},
      {"accumulate-ignored", OnX("i = tensor([1, 0]); y = index_put(x, [i], x, True); return y")},
      {"write-drops-offset", OnX(part_write)},
      {"view-write-lost", OnX(part_write)},
      {"clone-elided", OnX("y = clone(x); return y")},
      {"fan-in-overwrites", OnX("y = mul(x, x); return y")},
      {"overwritten-keeps-gradient", OnX(part_write)},
      {"broadcast-gradient-not-summed", OnX("o = ones([2, 2, 3]); y = mul(x, o); return y")},
      {"second-tangent-dropped",
       OnX("y, t = jvp([x], [x]) (a) { b = mul(a, a); return b }; return t")},
      {"hook-skipped", WithHook()},
      {"custom-mutation-lost", Sketch("library f (a) { neg_(a) } mutates a\n"
                                      "x: float32[2] = 1, 2\ncall(\"f\", [x]); return x")},
      {"custom-vmap-rule-ignored",
       OnX("y = vmap([x], [0], [0]) (e) { r = call(\"f\", [e]); return r }; return y", rules)},
      {"custom-backward-ignored", OnX("y = call(\"f\", [x]); return y", rules)},
      {"scan-reverse-ignored", OnX("z = zeros([3]); c, ys = scan([z], [x], reverse=True) (s, e) {\n"
                                   "n = add(s, e); y = clone(n); return n, y }\nreturn ys")},
      {"loop-runs-once", OnX("z = zeros([]); y = while_loop([z]) (a) { p = lt(a, 3); return p }"
                             " (b) { c = add(b, 1); return c }\nreturn y")},
      {"jagged-row-short", OnX(holes)},
      {"jagged-starts-packed", OnX(holes)},
      {"out-dim-ignored", OnX("y = vmap([x], [0], [1]) (a) { b = neg(a); return b }; return y")},
      {"batch-reads-first-entry",
       OnX("y = vmap([x], [0], [0]) (a) { s = select(a, 0, 1); b = neg(s); return b }; return y")},
      {"batch-dim-misplaced",
       OnX("m = unsqueeze(x, 2); y = vmap([m], [0], [0]) (a) { b = sum(a, [1]); return b }\n"
           "return y")},
      {"guard-ignores-layout", WithTransposedCall()},
      {"guard-ignores-scalars",
       WithCalls("y = full([2], n); return y", {"n: int = 1", "n: int = 2"})},
      {"stale-branch", WithCalls("p = gt(x, 0); y = cond(p, [x]) (a) { b = neg(a); return b }"
                                 " (c) { d = abs(c); return d }\nreturn y",
                                 {"x: float32[] = -1", "x: float32[] = 1"})},
  };
}

TEST(PlantedFaults, EachShowsFirstAtTheStageThatItNames) {
  const std::map<std::string, Program> witnesses = Witnesses();
  for (const Fault& fault : faults::kAll) {
    SCOPED_TRACE(fault.name);
    const Program& program = witnesses.at(fault.name);
    EXPECT_EQ(Disagreement(program, "plan_memory"), "");
    std::string first_wrong;
    for (const std::string& stage : CudaStages()) {
      if (first_wrong.empty() && !Disagreement(program, stage, fault.name).empty()) {
        first_wrong = stage;
      }
    }
    EXPECT_EQ(first_wrong, fault.pass);
  }
}

}  // namespace
}  // namespace lockstep::cuda
