#include "program/io.h"

#include <cmath>

#include "absl/strings/str_replace.h"
#include "program/data.h"
#include "program/files.h"
#include "program/random.h"
#include "tests/support/programs.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::FailsWith;
using testing::Sketch;

constexpr char kText[] = R"(format_version: 1
inputs { name: "x" }
ops { out: "y" op: "exp" args { ref: "x" } }
ops { out: "z" op: "sum" args { ref: "y" } args { name: "dim" ints: [0] } }
outputs: "z"
calls {
  storages { name: "s" dtype: FLOAT32 size: 6 data { seed: 1 } }
  bindings { input: "x" storage: "s" sizes: [2, 3] }
}
)";

std::string Edited(const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(kText, {{from, to}});
}

Program Everything() {
  Program program = Sketch(R"(
    function twice (a) { b = mul(a, 2); return b } backward (i, o, g) { return g }
    x: float32[2, 3] grad = -0.0, nan, inf, 0.1, 1e-30, 6
    p: bool[] = 1
    n: int = 2
    y = getitem(x, [..., 1:n, None])
    q = reshape(p, [])
    z = cond(q, [y]) (a) { b = call("twice", [a]); return b } (c) { d = div(c, -0.0); return d }
    s = sum(z, keepdim=True, dtype=float64)
    return s, z)");
  program.name = "größe \"1\"";
  program.inputs[0].hooks.push_back({false, {{"g"}, {}, {"g"}}});
  program.options.config.push_back(Arg::Bool(true));
  program.options.config.back().keyword = "inductor.cpp_wrapper";
  return program;
}

TEST(ProgramIo, PrintsWhatItRead) {
  ASSERT_OK_AND_ASSIGN(const Program program, ParseProgram(kText));
  EXPECT_EQ(ProgramText(program), kText);
  EXPECT_EQ(program.body.ops[1].line, 4);
  EXPECT_EQ(program.calls[0].bindings[0].strides, (std::vector<int64_t>{3, 1}));
}

TEST(ProgramIo, EveryFormRoundTrips) {
  const Program program = Everything();
  ASSERT_OK_AND_ASSIGN(const Program from_wire, DeserializeProgram(SerializeProgram(program)));
  EXPECT_EQ(from_wire, program);
  for (const char* file : {"a b/ü.txtpb", "a b/ü.json"}) {
    const std::string path = ::testing::TempDir() + file;
    ASSERT_OK(WriteProgram(program, path));
    ASSERT_OK_AND_ASSIGN(const Program read, ReadProgram(path));
    EXPECT_EQ(ProgramText(read), ProgramText(program)) << file;
    EXPECT_TRUE(std::signbit(read.calls[0].storages[0].data.reals[0])) << file;
  }
}

TEST(ProgramIo, BytesGoBesideTheProgram) {
  Program program = Sketch("x: float32[100]; return x");
  Storage& storage = program.calls[0].storages[0];
  storage.data = {.bytes = std::make_shared<std::string>(InitialBytes(storage))};
  const std::string path = ::testing::TempDir() + "with_bytes.txtpb";
  ASSERT_OK(WriteProgram(program, path));
  EXPECT_LT(ReadFile(path)->size(), 300);
  EXPECT_EQ(*ReadProgram(path), program);

  ASSERT_OK(WriteFileAtomically(path + ".data", "short"));
  EXPECT_THAT(ReadProgram(path), FailsWith("outside"));
}

TEST(ProgramIo, LongLiteralsGoBesideTheProgramToo) {
  Program program = Sketch("x: float32[50000]; return x");
  Storage& storage = program.calls[0].storages[0];
  storage.data = {.reals = InitialElements(storage).reals};
  const std::string path = ::testing::TempDir() + "with_literals.txtpb";
  ASSERT_OK(WriteProgram(program, path));
  EXPECT_LT(ReadFile(path)->size(), 300);
  EXPECT_EQ(InitialElements(ReadProgram(path)->calls[0].storages[0]).reals, storage.data.reals);
}

TEST(ProgramIo, ReadsFilesAsPeopleSaveThem) {
  const Program expected = *ParseProgram(kText);
  for (const std::string& text :
       {Edited("\n", "\r\n"), "\xEF\xBB\xBF" + std::string(kText), Edited("\n", "  # größe\r"),
        Edited("ints: [0]", "int: 0"), Edited("format_version: 1", "# format_version: 9")}) {
    ASSERT_OK_AND_ASSIGN(const Program program, ParseProgram(text));
    EXPECT_EQ(program, expected) << text;
  }
}

TEST(ProgramIo, ErrorsNameFileLineAndCause) {
  const struct {
    const char* from;
    const char* to;
    const char* message;
  } cases[] = {
      {"\"exp\"", "\"epx\"", "f:3: unknown op 'epx'; did you mean 'exp'?"},
      {"args { ref: \"x\"", "arsg { ref: \"x\"",
       "f:3: Op has no field 'arsg'; did you mean 'args'?"},
      {"FLOAT32", "float32", "f:7: unknown dtype 'float32'; did you mean 'FLOAT32'?"},
      {"\"dim\"", "\"dims\"", "f:4: sum has no parameter 'dims'; did you mean 'dim'?"},
      {"ref: \"y\"", "ref: \"w\"", "f:4: sum: 'w' is not defined"},
      {"ref: \"x\"", "int: 3", "f:3: exp: 'input' must be a tensor (ref), not 3"},
      {"out: \"z\"", "out: \"y\"", "f:4: sum: 'y' is defined twice"},
      {"outputs: \"z\"", "outputs: \"zz\"", "f:5: outputs: 'zz' is not defined; did you mean 'z'?"},
      {"[2, 3]", "[2, 4]", "f:8: call 1, input 'x': the view needs 8 elements"},
      {"[2, 3]", "[9999999999, 9999999999]", "f:8: call 1, input 'x': sizes"},
      {"size: 6", "size: 9999999999", "f:7: call 1, storage 's': 9999999999 elements are past"},
      {"dtype: FLOAT32", "", "f:7: call 1, storage 's': the dtype is missing"},
      {"FLOAT32 size: 6 data { seed: 1", "INT8 size: 6 data { ints: 300",
       "300 does not fit in int8"},
      {"storage: \"s\"", "storage: \"t\"", "f:8: call 1, input 'x': no storage is named 't'"},
      {"format_version: 1", "novel: 1\nformat_version: 2", "f:2: format_version 2 is newer"},
      {"name: \"x\"", "name: \"\xE9\"", "f:2: 'name' is not UTF-8"},
      {"op: \"exp\"", "op: \"exp_\"", "f:3: exp_: it works in place"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(ParseProgram(Edited(each.from, each.to), "f"), FailsWith(each.message));
  }
}

TEST(ProgramIo, JsonErrorsNameTheLineToo) {
  EXPECT_THAT(ParseProgram("{\n\"inptus\": []}", "f"),
              FailsWith("f:2: unknown field 'inptus'; did you mean 'inputs'?"));
  EXPECT_THAT(ParseProgram("{\n\n\"ops\": [}", "f"), FailsWith("f:3:"));
  EXPECT_THAT(ParseProgram("{\"formatVersion\": 7}", "f"), FailsWith("format_version 7 is newer"));
}

TEST(ProgramIo, ExplainsWhatEditorsAndScriptsLeaveBehind) {
  EXPECT_THAT(ParseProgram(" \n", "f"), FailsWith("f:1: the file is empty"));
  EXPECT_THAT(ParseProgram(Edited("outputs: ", "outputs:\xC2\xA0"), "f"),
              FailsWith("f:5: a non-ASCII"));
  EXPECT_THAT(ParseProgram(R"({"calls": [{"cotangent": {"reals": [NaN]}}]})"),
              FailsWith("need their quotes"));
}

TEST(ProgramIo, ANullInAListIsRefusedAndOneElsewhereIsNot) {
  EXPECT_THAT(ParseProgram("{\"calls\": [{\"cotangent\":\n{\"reals\": [1, null, 3]}}]}", "f"),
              FailsWith("f:2: a list cannot hold null"));
  EXPECT_OK(ParseProgram(R"({"formatVersion": 1, "name": "\"[null", "description": null,
      "ops": [{"out": ["y"], "op": "ones", "args": [{"ints": [2]}]}],
      "outputs": ["y"], "calls": [{"cotangent": null}]})"));
}

TEST(ProgramIo, NamesWhatAChatLeavesAroundJson) {
  EXPECT_THAT(ParseProgram("\n```json\n{}\n```", "f"), FailsWith("f:2: remove the Markdown fence"));
  EXPECT_THAT(ParseProgram("// mine\n{}", "f"), FailsWith("f:1: JSON has no comments"));
}

TEST(ProgramIo, DeepNestingIsRefused) {
  std::string text;
  for (int i = 0; i < 100000; ++i) text += "ops { regions { ";
  EXPECT_THAT(ParseProgram(text), FailsWith("too deep"));
}

TEST(ProgramIo, DamagedTextIsRefusedOrReadWhole) {
  const std::string text = ProgramText(Everything());
  Random random(1);
  int refused = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string damaged = text;
    damaged.erase(random.Index(text.size()), random.Between(1, 20));
    const absl::StatusOr<Program> program = ParseProgram(damaged);
    if (program.ok()) {
      EXPECT_EQ(*ParseProgram(ProgramText(*program)), *program);
    } else {
      ++refused;
      EXPECT_EQ(program.status().code(), absl::StatusCode::kInvalidArgument);
    }
  }
  EXPECT_GT(refused, 500);
}

TEST(ProgramIo, HashIgnoresOnlyTheLabels) {
  Program program = Everything();
  const uint64_t hash = ProgramHash(program);
  program.name = "other";
  EXPECT_EQ(ProgramHash(program), hash);
  program.calls[0].cotangent.seed = 5;
  EXPECT_NE(ProgramHash(program), hash);
}

}  // namespace
}  // namespace lockstep
