#include "program/python/printer.h"

#include <cmath>
#include <cstdlib>

#include "program/data.h"
#include "program/op_spec.h"
#include "program/python/allowed.h"
#include "program/python/syntax.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::FailsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::Sketch;

Arg Keyword(const std::string& keyword, Arg value) {
  value.keyword = keyword;
  return value;
}

TEST(PrinterTest, PrintsWhatAPersonWouldWrite) {
  EXPECT_EQ(*PythonSource(Sketch(R"(
      x: float16[2, 2] grad = 1, 0.1, -2, 3
      n: int = 2
      y = mul(x, n)
      z = softplus(y, beta=2.0)
      return z)")),
            R"(import torch
import torch.nn.functional as F

OPTIONS = {"fullgraph": True}


def f(x, n):
    y = x * n
    z = F.softplus(y, beta=2.0)
    return z


def calls():
    x = torch.tensor([[1.0, 0.1], [-2.0, 3.0]], dtype=torch.float16).requires_grad_()
    yield x, 2
)");
}

TEST(PrinterTest, KeepsTheSpellingOfOps) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = add(x, x, alpha=2)", "y = x.add(x, alpha=2)"},
      {"add_(x, 1)", "    x.add_(1)"},
      {"y = neg(x)", "y = -x"},
      {"y = sum(x, [0])", "y = x.sum(dim=0)"},
      {"y = sum(x, keepdim=True)", "y = x.sum(dim=None, keepdim=True)"},
      {"y = reshape(x, [4])", "y = x.reshape([4])"},
      {"y = getitem(x, [..., 1:, None])", "y = x[..., 1:, None]"},
      {"y = getitem(x, [])", "y = x[()]"},
      {"setitem(x, [0], 2.5)", "x[0] = 2.5"},
      {"y = chunk(x, 1)", "(y,) = x.chunk(1)"},
      {"y, i = max(x, 1)", "y, i = x.max(1)"},
      {"y = vmap([x], [1], [0]) (e) { return e }", "y = torch.vmap(per_entry, in_dims=1)(x)"},
      {"y, a = grad([x]) (e) { s = sum(e); return s, e }",
       "torch.func.grad(loss, has_aux=True)(x)"},
  };
  for (const auto& [op, line] : cases) {
    EXPECT_THAT(*PythonSource(Sketch(absl::StrCat("x: float32[2, 2]\n", op, "\nreturn x"))),
                HasSubstr(line));
  }
}

TEST(PrinterTest, MakesEveryTensorOnTheGpu) {
  const Program program = Sketch("x: int64[1] = 4\ny = zeros([2])\nz = ones_like(x)\nreturn y, z");
  const std::string source = PrintPython(program, {.device = "cuda"})->Text();
  EXPECT_THAT(source, HasSubstr("torch.zeros([2], device=\"cuda\")"));
  EXPECT_THAT(source, HasSubstr("torch.tensor([4], device=\"cuda\")"));
}

TEST(PrinterTest, NamesBecomeDistinctPlainIdentifiers) {
  python::Names names;
  std::set<std::string> seen = {"torch", "self", "min", "training", "f"};
  for (const char* name :
       {"x", "x_2", "x ", "x\n", "x_", "lambda", "lambda_", "torch", "self", "min", "training", "f",
        "__class__", "1st", "größe", "重み", "偏り", "", "a=b;c"}) {
    EXPECT_TRUE(python::IsPlainIdentifier(names.Of(name))) << name;
    EXPECT_TRUE(seen.insert(names.Of(name)).second) << name;
  }
  EXPECT_EQ(names.Of("x"), "x");
}

TEST(PrinterTest, TextFromAProgramStaysText) {
  Program program = Sketch("x: float32[2]\ny = einsum(\"i\", [x])\nreturn y");
  program.name = program.description = "\nprint(1)";
  program.body.ops[0].args[0].text = "\\\"); print(1)\n";
  const std::string source = *PythonSource(program);
  EXPECT_THAT(source, HasSubstr(R"(torch.einsum("\x5c\x22); print(1)\x0a", [x]))"));
  EXPECT_THAT(source, Not(HasSubstr("\nprint")));
}

TEST(PrinterTest, OnlyHarmlessOpaqueOpsArePrinted) {
  const auto print = [](const std::string& name, const std::string& keyword = "dim") {
    Program program = Sketch("x: float32[2]\ny = sin(x)\nreturn y");
    program.body.ops[0] =
        MakeOp("opaque", {"y"},
               {Arg::String(name), Arg::List({Arg::Ref("x"), Keyword(keyword, Arg::Int(0))})});
    return PythonSource(program);
  };
  EXPECT_THAT(*print("glu.default"), HasSubstr("y = torch.ops.aten.glu.default(x, dim=0)"));
  EXPECT_OK(print("erfinv_"));
  EXPECT_OK(print("set_.source_Tensor"));
  for (const char* name : {"from_file", "save", "set_", "resize_", "_print", "empty", "__class__",
                           "sin(x); print", ""}) {
    EXPECT_THAT(print(name), FailsWith("not one of the allowed")) << name;
  }
  for (const char* name : {"sin.__call__", "sin.op", "sin.default.x", "sin."}) {
    EXPECT_THAT(print(name), FailsWith("names no overload")) << name;
  }
  EXPECT_THAT(print("glu", "dim=print(1), out"), FailsWith("cannot be a keyword"));
}

TEST(PrinterTest, OnlyListedConfigEntriesArePrinted) {
  const auto print = [](const Arg& entry) {
    Program program = Sketch("x: float32[2]\nreturn x");
    program.options.config = {entry};
    return PythonSource(program);
  };
  for (const Arg& choice : ConfigChoices()) EXPECT_OK(print(choice));
  EXPECT_THAT(*print(Keyword("inductor.cpp.simdlen", Arg::Int(1))),
              HasSubstr("\ntorch._inductor.config.cpp.simdlen = 1\n"));
  EXPECT_THAT(print(Keyword("inductor.cpp.cxx", Arg::String("rm"))), FailsWith("not allowed"));
  EXPECT_THAT(print(Keyword("inductor.dce", Arg::String("rm"))), FailsWith("takes a bool"));
  EXPECT_THAT(print(Keyword("inductor.max_fusion_sise", Arg::Int(1))), FailsWith("did you mean"));
}

TEST(PrinterTest, FloatLiteralsReadBackExactly) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const Distribution distribution : {Distribution::kNormal, Distribution::kHard}) {
      const Storage storage{"s", dtype, 500, {.seed = 3, .distribution = distribution}};
      for (const double value : InitialElements(storage).reals) {
        if (!std::isfinite(value)) continue;
        const double read = std::strtod(python::FloatLiteral(value, dtype).c_str(), nullptr);
        EXPECT_EQ(NearestRepresentable(read, dtype), value);
        EXPECT_EQ(std::signbit(read), std::signbit(value));
      }
    }
  }
}

}  // namespace
}  // namespace lockstep
