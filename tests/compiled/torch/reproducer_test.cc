#include "compiled/torch/reproducer.h"

#include <functional>

#include "compiled/external/child_process.h"
#include "oracles/compare.h"
#include "program/files.h"
#include "reference/evaluate.h"
#include "tests/compiled/torch/pytorch.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using testing::Sketch;
using ::testing::StartsWith;

// Runs each script it is given in a fork, so that torch is imported once.
constexpr char kRunner[] = R"(
import os, runpy, sys, torch, torch._dynamo
for line in sys.stdin:
    path = line.strip()
    if os.fork() == 0:
        try:
            runpy.run_path(path, run_name="__main__")
            print("passes", flush=True)
        except BaseException as error:
            print(type(error).__name__, " ".join(str(error).split()), flush=True)
        os._exit(0)
    os.wait()
)";

constexpr char kProgram[] = R"(
    x: float32[2, 2] grad = 1, 2, 3, 4
    c: int64[3] = 5, 6, 7
    big: float16[100]
    add_(c, 1)
    y = sin(x)
    z = mul(big, 3)
    n = size(x, 0)
    return y, c, z, n)";

Launch ScriptLaunch(const char* text) {
  return {.argv = {testing::kPython},
          .environment = {"OMP_NUM_THREADS=1"},
          .files = {{"script.py", text}},
          .script = "script.py"};
}

Stage Compiled() {
  return {.name = "dynamo",
          .build = {"compiled = torch.compile(f, backend='eager', **OPTIONS)"},
          .uses = {"compile"},
          .takes_options = true};
}

struct Fault {
  DivergenceKind kind;
  // What a wrong compiler would show, and the same as a change to the printed function.
  std::function<void(CallObservation&)> spoil;
  const char* line;
  const char* wrong_line;
  const char* report;
};

std::vector<Fault> Faults() {
  return {
      {DivergenceKind::kValue, [](CallObservation& c) { c.outputs[0].tensor.reals[1] += 1; },
       "y = x.sin()", "y = x.sin() + 1", "AssertionError"},
      {DivergenceKind::kValue, [](CallObservation& c) { c.outputs[2].tensor.reals[70] += 9; },
       "z = big * 3", "z = big * 3 + 9", "AssertionError"},
      {DivergenceKind::kValue, [](CallObservation& c) { c.outputs[3].tensor.ints[0] = 3; },
       "n = x.size(0)", "n = 3", "AssertionError"},
      {DivergenceKind::kGradient, [](CallObservation& c) { c.gradients[0]->reals[0] += 1; },
       "y = x.sin()", "y = x.sin() + x - x.detach()", "AssertionError"},
      {DivergenceKind::kGradient, [](CallObservation& c) { c.gradients[0].reset(); }, "y = x.sin()",
       "y = x.sin().detach()", "AssertionError expected a gradient, got no gradient"},
      {DivergenceKind::kMutation, [](CallObservation& c) { c.storages[1].ints[0] = 5; },
       "c.add_(1)", "c = c + 1", "AssertionError"},
      {DivergenceKind::kDType,
       [](CallObservation& c) { c.outputs[0].tensor.dtype = DType::kFloat64; }, "y = x.sin()",
       "y = x.sin().double()", "AssertionError expected torch.float32, got torch.float64"},
      {DivergenceKind::kShape, [](CallObservation& c) { c.outputs[0].tensor.sizes = {4}; },
       "y = x.sin()", "y = x.sin().flatten()", "AssertionError expected"},
      {DivergenceKind::kStride, [](CallObservation& c) { c.outputs[0].tensor.strides = {1, 2}; },
       "y = x.sin()", "y = x.sin().t()", "AssertionError expected (2, 1), got (1, 2)"},
      {DivergenceKind::kAlias, [](CallObservation& c) { c.outputs[1].storage = 99; }, "c.add_(1)",
       "c = c.add_(1).clone()", "AssertionError expected ['args[1]'], got []"},
      {DivergenceKind::kError, [](CallObservation& c) { c.failure = Failure{.message = "no"}; },
       "y = x.sin()", "y = 1 / 0", "ZeroDivisionError"},
      {DivergenceKind::kError,
       [](CallObservation& c) { c.failure = Failure{.message = "UnreadableOutput: no data"}; },
       "y = x.sin()", "y = x.to('meta')", "NotImplementedError"},
  };
}

// The script with a compiler that gets one line of `f` wrong.
std::string WithFault(std::string script, const Fault& fault) {
  const size_t start = script.find("def f(");
  std::string wrong = script.substr(start, script.find("\n\n\n", start) - start);
  wrong.replace(wrong.find(fault.line), std::string(fault.line).size(), fault.wrong_line);
  wrong.replace(0, std::string("def f").size(), "def wrong");
  return script.insert(start, wrong + "\ntorch.compile = lambda *args, **options: wrong\n");
}

TEST(ReproducerTest, FailsWhileTheBugShowsAndPassesOtherwise) {
  const Launch launch = ScriptLaunch(kRunner);
  ASSERT_OK_AND_ASSIGN(const auto python, ChildProcess::Start(launch, {}));
  const auto run = [&](const std::string& script) {
    const std::string path = python->folder().path() + "/repro.py";
    EXPECT_OK(WriteFileAtomically(path, script));
    return python->Exchange(path).text;
  };
  const Program program = Sketch(kProgram);
  ASSERT_OK_AND_ASSIGN(const Observation expected, Evaluate(program));
  for (const Fault& fault : Faults()) {
    Observation actual = expected;
    fault.spoil(actual.calls[0]);
    const Divergence divergence = Compare(program, expected, actual).divergences.at(0);
    ASSERT_EQ(divergence.kind, fault.kind);
    for (const bool eager_agrees : {true, false}) {
      const std::string script = *Reproducer(program, expected, divergence,
                                             {.stage = Compiled(), .eager_agrees = eager_agrees});
      SCOPED_TRACE(script);
      EXPECT_EQ(run(script), "passes");
      EXPECT_THAT(run(WithFault(script, fault)), StartsWith(fault.report));
    }
  }
}

TEST(ReproducerTest, ACrashExitsWithOne) {
  const Program program = Sketch("x: float32[2]\ny = sin(x)\nreturn y");
  std::string script =
      *Reproducer(program, *Evaluate(program), {.kind = DivergenceKind::kCrash}, {});
  script.insert(script.find("y = x.sin()"), "__import__('os').abort(); ");
  const Launch launch = ScriptLaunch(script.c_str());
  ASSERT_OK_AND_ASSIGN(const auto python, ChildProcess::Start(launch, {}));
  EXPECT_EQ(python->Exchange("").text, "exited with status 1");
  EXPECT_THAT(python->ErrorTail(), HasSubstr("crashes with exit code -6"));
}

TEST(ReproducerTest, OnAGpuProductsAreSummedInFullPrecision) {
  const Program program = Sketch("x: float32[2]\ny = sin(x)\nreturn y");
  const auto on = [&](const char* device) {
    return *Reproducer(program, *Evaluate(program), {.kind = DivergenceKind::kError},
                       {.device = device});
  };
  EXPECT_THAT(on("cuda:1"), HasSubstr("device=\"cuda:1\""));
  EXPECT_THAT(on("gpu"), HasSubstr("cudnn.allow_tf32 = False"));
  EXPECT_THAT(on("mps"), Not(HasSubstr("cuda")));
}

TEST(ReproducerTest, HoldsOnlyWhatTheFindingNeeds) {
  Program program = Sketch("x: float32[2] grad = 1, 2\ny = sin(x)\nreturn y");
  program.calls.push_back(program.calls[0]);
  program.calls[1].storages[0].data.reals = {777};
  const Divergence error{.kind = DivergenceKind::kError, .message = "raises\nprint(1)"};
  const std::string script = *Reproducer(program, *Evaluate(program), error, {.stage = Compiled()});
  EXPECT_THAT(script, HasSubstr("torch.compile(f, backend='eager', fullgraph=True)"));
  for (const char* needless : {"777", "backward", "expected", "\nprint"}) {
    EXPECT_THAT(script, Not(HasSubstr(needless)));
  }
}

}  // namespace
}  // namespace lockstep
