#include "compiled/torch/torch_target.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "compiled/external/worker.h"
#include "compiled/torch/python_launch.h"
#include "compiled/torch/script.h"
#include "oracles/compare.h"
#include "program/files.h"
#include "reference/evaluate.h"
#include "tests/compiled/torch/pytorch.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;
using ::testing::HasSubstr;
using testing::ProgramFrom;
using testing::SharedTorchTarget;
using testing::Sketch;

// Hostile names, a list, None, scalars, overlap, offsets, state, hooks, and two unlike calls.
constexpr char kSignatures[] = R"(
  format_version: 1
  inputs { name: "lambda" list: "torch" }
  inputs { name: "größe" list: "torch" dynamic_dims: 0 }
  inputs { name: "training" kind: PARAMETER
    hooks { body { params: "g" ops { out: "h" op: "mul" args { ref: "g" } args { int: 3 } }
                   outputs: "h" } }
    hooks { after_accumulation: true
            body { params: "g" ops { op: "add_" args { ref: "g" } args { int: 1 } } } } }
  inputs { name: "self" kind: BUFFER }
  inputs { name: "s" kind: FLOAT }
  inputs { name: "nothing" kind: NONE }
  ops { op: "add_" args { ref: "lambda" } args { ref: "s" } }
  ops { op: "mul_" args { ref: "self" } args { int: 2 } }
  ops { out: "y" op: "mul" args { ref: "größe" } args { ref: "training" } }
  ops { out: "n" op: "size" args { ref: "y" } args { int: 0 } }
  outputs: ["y", "lambda", "n", "nothing"]
  calls {
    storages { name: "a" dtype: FLOAT32 size: 8 data { seed: 1 } }
    storages { name: "w" dtype: FLOAT32 size: 1 data { reals: 1.5 } }
    storages { name: "b" dtype: INT8 size: 5 data { ints: [1, 2] } }
    storages { name: "unused" dtype: BOOL size: 2 data { seed: 1 } }
    bindings { input: "lambda" storage: "a" sizes: 3 strides: 2 offset: 1 }
    bindings { input: "größe" storage: "a" sizes: 4 offset: 2 }
    bindings { input: "training" storage: "w" requires_grad: true }
    bindings { input: "self" storage: "b" sizes: 2 strides: 2 offset: 1 }
    bindings { input: "s" float: 0.25 }
    bindings { input: "nothing" }
  }
  calls {
    storages { name: "a" dtype: BFLOAT16 size: 300 data { seed: 2 } }
    storages { name: "c" dtype: FLOAT64 size: 3 data { reals: [1, -inf, nan] } }
    storages { name: "w" dtype: FLOAT32 size: 1 data { reals: -2 } }
    storages { name: "b" dtype: INT8 size: 5 data { ints: 7 } }
    bindings { input: "lambda" storage: "a" sizes: [15, 20] }
    bindings { input: "größe" storage: "c" sizes: 3 requires_grad: true }
    bindings { input: "training" storage: "w" requires_grad: true }
    bindings { input: "self" storage: "b" sizes: 2 strides: 2 offset: 1 }
    bindings { input: "s" float: 2 }
    bindings { input: "nothing" }
  })";

constexpr char kJagged[] = R"(
  format_version: 1
  inputs { name: "a" kind: JAGGED }
  inputs { name: "b" kind: JAGGED }
  ops { out: "y" op: "mul" args { ref: "a" } args { ref: "b" } }
  outputs: "y"
  calls {
    storages { name: "a" dtype: FLOAT32 size: 10 data { seed: 1 } }
    storages { name: "b" dtype: FLOAT32 size: 10 data { seed: 2 } }
    storages { name: "o" dtype: INT64 size: 4 data { ints: [0, 2, 2, 5] } }
    bindings { input: "a" storage: "a" sizes: [5, 2] offsets: "o" requires_grad: true }
    bindings { input: "b" storage: "b" sizes: [5, 2] offsets: "o" }
  })";

// What every mode takes: a parameter, a write to an input, and calls of two sizes.
constexpr char kPlain[] = R"(
  format_version: 1
  inputs { name: "x" }
  inputs { name: "count" }
  inputs { name: "w" kind: PARAMETER }
  ops { op: "add_" args { ref: "count" } args { int: 1 } }
  ops { out: "p" op: "matmul" args { ref: "x" } args { ref: "w" } }
  ops { out: "y" op: "tanh" args { ref: "p" } }
  outputs: "y"
  calls {
    storages { name: "x" dtype: FLOAT32 size: 6 data { seed: 1 } }
    storages { name: "c" dtype: FLOAT32 size: 2 data { seed: 2 } }
    storages { name: "w" dtype: FLOAT32 size: 8 data { seed: 3 } }
    bindings { input: "x" storage: "x" sizes: [3, 2] requires_grad: true }
    bindings { input: "count" storage: "c" sizes: 2 }
    bindings { input: "w" storage: "w" sizes: [2, 4] requires_grad: true }
  }
  calls {
    storages { name: "x" dtype: FLOAT32 size: 10 data { seed: 4 } }
    storages { name: "c" dtype: FLOAT32 size: 2 data { seed: 5 } }
    storages { name: "w" dtype: FLOAT32 size: 8 data { seed: 6 } }
    bindings { input: "x" storage: "x" sizes: [5, 2] requires_grad: true }
    bindings { input: "count" storage: "c" sizes: 2 }
    bindings { input: "w" storage: "w" sizes: [2, 4] requires_grad: true }
  })";

constexpr const char* kRegions[] = {
    R"(library triple (a) { b = mul(a, 3); return b } backward (a, o, g) { r = mul(g, o); return r }
       x: float32[2, 3] grad
       y = call("triple", [x])
       return y)",
    R"(library pair (a, b) { c = add(a, b); d = mul(a, b); return c, d } vmap (a, b) { c = sub(a, b); d = mul(a, 2); return c, d }
       x: float32[2, 3]
       z: float32[2]
       p, q = vmap([x, z], [1, None], [0, 1]) (e, k) { c, d = call("pair", [e, k]); return c, d }
       return p, q)",
    R"(library assign (a, o) { zero_(o); sub_(o, a) } mutates o
       x: float32[3]
       z: float32[3]
       call("assign", [z, x])
       return z)",
    R"(function ramp (a) { b = relu(a); return b } backward (a, o, g) { r = mul(g, 2); return r } jvp (a, o, t) { r = mul(t, a); return r }
       x: float32[3]
       o, t = jvp([x], [x]) (p) { r = call("ramp", [p]); return r }
       return o, t)",
    R"(x: float32[3] grad
       z: float32[3]
       g, h, aux = grad([x, z]) (a, b) { m = mul(a, b); l = sum(m); return l, m }
       frozen = no_grad() () { s = sin(x); return s }
       j = jacfwd(z) (e) { r = mul(e, frozen); return r }
       return g, h, aux, j)",
    R"(x: float32[3] grad = 1, 2, 3
       i: int64[] = 0
       p = eq(i, 0)
       w = cond(p, [x]) (a) { b = sin(a); return b } (c) { d = cos(c); return d }
       j, y = while_loop([i, w]) (k, u) { q = lt(k, 3); return q } (m, v) { n = add(m, 1); h = sin(v); return n, h }
       return j, y)",
    R"(x: float32[3, 2]
       c: float32[3]
       last, ys = scan([c], [x], 1, True) (a, b) { d = mul(a, b); e = sin(d); return d, e }
       return last, ys)",
};

// "agree", "unsupported: REASON" or the first divergence.
std::string Judge(Target& target, const Program& program, const RunOptions& options = {}) {
  const absl::StatusOr<Observation> expected = Evaluate(program);
  if (!expected.ok()) return expected.status().ToString();
  const absl::StatusOr<Observation> actual = target.Run(program, options);
  if (!actual.ok()) return actual.status().ToString();
  const Comparison comparison = Compare(program, *expected, *actual);
  if (comparison.verdict == Verdict::kUnsupported) return "unsupported: " + comparison.reason;
  return comparison.divergences.empty() ? "agree" : comparison.divergences[0].message;
}

TEST(TorchTargetTest, EveryPartOfTheFormatMeansTheSameInPyTorch) {
  Target& target = SharedTorchTarget("aot_eager");
  for (const Program& program : {ProgramFrom(kSignatures), ProgramFrom(kJagged)}) {
    for (const char* stage : {"eager", "dynamo"}) {
      EXPECT_EQ(Judge(target, program, {.stage = stage}), "agree") << *PythonSource(program);
    }
  }
  for (const char* sketch : kRegions) {
    const Program program = Sketch(sketch);
    EXPECT_EQ(Judge(target, program, {.stage = "eager"}), "agree") << *PythonSource(program);
  }
}

TEST(TorchTargetTest, EveryModeWithoutACppCompilerRuns) {
  for (const char* mode : {"aot_eager", "compiled_autograd", "ddp", "export",
                           "export-strict-decall", "export-tracing"}) {
    Target& target = SharedTorchTarget(mode);
    ASSERT_OK_AND_ASSIGN(const TargetInfo info, target.Describe());
    for (const std::string& stage : info.stages) {
      EXPECT_EQ(Judge(target, ProgramFrom(kPlain), {.stage = stage}), "agree")
          << mode << " " << stage;
    }
  }
}

TEST(TorchTargetTest, AModeThatThisPyTorchHasRemovedIsUnsupported) {
  EXPECT_EQ(Judge(SharedTorchTarget("export-jit-decall"), ProgramFrom(kPlain)),
            "unsupported: this PyTorch has removed torch.jit.trace");
}

TEST(TorchTargetTest, ScreeningBuildsAllKernelsOfAProgramAtOnce) {
  const std::string log = ::testing::TempDir() + "/compiler.log";
  const std::string compiler = ::testing::TempDir() + "/logging-g++";
  ASSERT_OK(
      WriteFileAtomically(compiler, absl::StrCat("#!/bin/sh\ncase \"$*\" in *-shared*) echo >> '",
                                                 log, "';; esac\nexec g++ \"$@\"\n")));
  chmod(compiler.c_str(), 0700);
  setenv("CXX", compiler.c_str(), 1);
  const auto target =
      MakeTorchTarget({.target = "torch:inductor", .python = testing::kPython, .screen = true});
  ASSERT_OK_AND_ASSIGN(const TargetInfo info, target->Describe());
  unsetenv("CXX");
  EXPECT_THAT(info.stages,
              ElementsAre("eager", "dynamo", "aot_autograd", "decompositions", "inductor"));
  EXPECT_EQ(Judge(*target, ProgramFrom(kPlain)), "agree");

  ASSERT_OK(WriteFileAtomically(log, ""));
  EXPECT_EQ(Judge(*target, Sketch("x: float32[3, 3] grad\na = sin(x)\nb = matmul(a, a)\n"
                                  "c = exp(b)\nreturn c")),
            "agree");
  EXPECT_EQ(*ReadFile(log), "\n");
  std::remove(log.c_str());
  std::remove(compiler.c_str());
}

TEST(TorchTargetTest, ARunThatCompilesNothingDoesNotAgree) {
  EXPECT_EQ(
      Judge(SharedTorchTarget("compiled_autograd"), Sketch("x: float32[2]\ny = sin(x)\nreturn y")),
      "unsupported: no graph was compiled");
}

TEST(TorchTargetTest, ADocumentedLimitIsUnsupportedAtEveryStage) {
  const Program program = Sketch(R"(
      library twice (a) { b = mul(a, 2); return b } backward (a, o, g) { r = mul(g, 2); return r }
      x: float32[3]
      g = grad([x]) (t) { r = call("twice", [t]); l = sum(r); return l }
      return g)");
  for (const char* stage : {"eager", "aot_autograd"}) {
    EXPECT_EQ(Judge(SharedTorchTarget("aot_eager"), program, {.stage = stage}),
              "unsupported: torch.func cannot differentiate a torch.library op");
  }
}

TEST(TorchTargetTest, SettingsDoNotReachTheNextProgram) {
  Target& target = SharedTorchTarget("aot_eager");
  Program program = ProgramFrom(kPlain);
  program.options.no_grad = true;
  program.body.outputs.emplace_back("x");
  EXPECT_EQ(Judge(target, program), "agree");
  EXPECT_EQ(Judge(target, ProgramFrom(kPlain)), "agree");
}

TEST(TorchTargetTest, ForksCrashAloneAndCleanOnesShareNothing) {
  Worker worker(
      "torch",
      PythonLaunch(testing::kPython, "worker.main", {"--target=torch:eager", "--device=cpu"}), {});
  const std::string script = *WorkerScript(Sketch("x: float32[2]\nreturn x"), Stage{}, "cpu");
  const auto run = [&](const std::string& extra, bool clean_state = false) {
    const RunOptions options{"eager", clean_state};
    const Observation seen = *worker.Run(PythonRequestLine(script + extra, options), options);
    if (seen.calls.empty()) return seen.detail;
    return seen.calls[0].failure ? seen.calls[0].failure->message : "ran";
  };
  EXPECT_EQ(run("print('{noise', flush=True); torch.mark = 1"), "ran");
  EXPECT_THAT(run("torch.mark", true), HasSubstr("AttributeError"));
  EXPECT_EQ(run("torch.mark"), "ran");
  EXPECT_THAT(run("import os; os.abort()"), HasSubstr("signal 6 (Aborted)\nFatal Python error"));
  EXPECT_EQ(run("torch.mark = 1"), "ran");
  // What follows an error is as warm as before, but has nothing of the programs before it.
  EXPECT_THAT(run("raise KeyError"), HasSubstr("KeyError"));
  EXPECT_THAT(run("torch.mark"), HasSubstr("AttributeError"));
  const std::string is_warm = "assert next(torch._functorch.aot_autograd.AOT_COUNTER)";
  EXPECT_EQ(run(is_warm), "ran");
  EXPECT_THAT(run("assert next(torch._functorch.aot_autograd.AOT_COUNTER)", true),
              HasSubstr("AssertionError"));
  EXPECT_THAT(run("import os; os._exit(3)"), HasSubstr("exited with status 3"));
  EXPECT_EQ(run(""), "ran");
  // A machine's fault is no observation.
  for (const char* fault :
       {"raise MemoryError", "import os; os.kill(os.getpid(), 9)",
        "raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 MiB')",
        "raise RuntimeError('fatal error: Python.h: No such file or directory')",
        "raise RuntimeError('Failed to find C compiler')",
        "raise RuntimeError('Cannot find a working triton installation')"}) {
    const absl::Status status =
        worker.Run(PythonRequestLine(script + fault, {"eager"}), {}).status();
    EXPECT_TRUE(absl::IsUnavailable(status)) << fault << ": " << status;
  }
  EXPECT_THAT(run("torch.empty(2**50)"), HasSubstr("can't allocate memory"));
}

TEST(TorchTargetTest, BadOptionsAreExplained) {
  EXPECT_THAT(MakeTorchTarget({.python = "/no/python"})->Describe(),
              FailsWith("cannot run '/no/python'"));
  const std::string bare = ::testing::TempDir() + "/python-without-packages";
  ASSERT_OK(WriteFileAtomically(
      bare, absl::StrCat("#!/bin/sh\nexec ", testing::kPython, " -S \"$@\"\n")));
  chmod(bare.c_str(), 0700);
  EXPECT_THAT(MakeTorchTarget({.python = bare})->Describe(), FailsWith("cannot import torch"));
  std::remove(bare.c_str());
}

}  // namespace
}  // namespace lockstep
