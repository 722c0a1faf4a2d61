#include "compiled/torch/importer/importer.h"

#include <cstdlib>
#include <filesystem>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiled/external/scratch_folder.h"
#include "program/data.h"
#include "program/files.h"
#include "program/io.h"
#include "program/op_spec.h"
#include "program/python/printer.h"
#include "program/traverse.h"
#include "reference/evaluate.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using ::testing::Contains;
using testing::FailsWith;
using ::testing::HasSubstr;

// Four lines, so a case's own code starts on line 5.
constexpr char kPrelude[] =
    "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n";

// A file in cases/ holds many. Each starts with "== NAME", then come expectations, then its code:
//
//   ops: NAME...   the ops of the body, in order
//   has: TEXT      in the program's text
//   note: TEXT     in one of the notes
//   refused: TEXT  in the error
//
// An import also checks itself: it fails if the program behaves differently from the file.
struct Case {
  std::string name;
  std::multimap<std::string, std::string> expected;
  std::string code;
};

std::vector<Case> ReadCases(const std::string& topic) {
  const std::string text =
      ReadFile("tests/compiled/torch/importer/cases/" + topic + ".txt").value();
  std::vector<Case> cases;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::pair<std::string, std::string> field =
        absl::StrSplit(line, absl::MaxSplits(": ", 1));
    if (absl::ConsumePrefix(&line, "== ")) {
      cases.push_back({.name = std::string(line)});
    } else if (cases.back().code.empty() && field.first.find_first_of(" (") == std::string::npos &&
               !field.second.empty()) {
      cases.back().expected.insert(field);
    } else {
      absl::StrAppend(&cases.back().code, line, "\n");
    }
  }
  return cases;
}

std::string OpNames(const Region& region) {
  std::vector<std::string> names;
  ForEachOp(region, [&](const Op& op) { names.push_back(op.name); });
  return absl::StrJoin(names, " ");
}

// Scalar ops are left out: the importer records them where they are first used.
std::vector<std::string> TensorOps(const Region& region) {
  std::vector<std::string> names;
  ForEachOp(region, [&](const Op& op) {
    if (SpecOf(op).category != "scalar") names.push_back(op.name);
  });
  return names;
}

bool HasOpaqueOp(const Program& program) {
  bool found = false;
  ForEachOp(program, [&](const Op& op) { found = found || op.name == "opaque"; });
  return found;
}

class ImporterTest : public ::testing::Test {
 protected:
  static std::string Python() {
    const char* chosen = std::getenv("LOCKSTEP_PYTHON");
    return chosen != nullptr ? chosen : ".deps/torch/bin/python";
  }

  static absl::StatusOr<ImportedProgram> Import(ImportRequest request) {
    static Importer importer;
    request.python = Python();
    return importer.Import(request);
  }

  absl::StatusOr<ImportedProgram> ImportCode(const std::string& code, ImportRequest request = {}) {
    request.file = folder_->path() + "/case.py";
    RETURN_IF_ERROR(WriteFileAtomically(request.file, kPrelude + code));
    return Import(request);
  }

  void Check(const Case& test) {
    SCOPED_TRACE(test.name);
    const absl::StatusOr<ImportedProgram> imported = ImportCode(test.code);
    if (const auto refusal = test.expected.find("refused"); refusal != test.expected.end()) {
      EXPECT_THAT(imported, FailsWith(refusal->second));
      EXPECT_TRUE(absl::IsInvalidArgument(imported.status()));
      return;
    }
    ASSERT_OK(imported);
    const Program& program = imported->program;
    for (const Input& input : program.inputs) {
      if (input.kind != Input::Kind::kBuffer) continue;
      EXPECT_THAT(Captures(program.body), Contains(input.name));
    }
    if (!HasOpaqueOp(program) && imported->mode != "eager") {
      EXPECT_OK(Evaluate(program));
    }
    for (const auto& [key, text] : test.expected) {
      if (key == "ops") {
        EXPECT_EQ(OpNames(program.body), text);
      } else if (key == "note") {
        EXPECT_THAT(imported->notes, Contains(HasSubstr(text)));
      } else {
        EXPECT_THAT(ProgramText(program), HasSubstr(text));
      }
    }
  }

  void CheckCases(const std::string& topic) {
    const std::vector<Case> cases = ReadCases(topic);
    ASSERT_FALSE(cases.empty());
    for (const Case& test : cases) Check(test);
  }

  std::unique_ptr<ScratchFolder> folder_ = ScratchFolder::Create("").value();
};

TEST_F(ImporterTest, KeepsViewsAndMutation) { CheckCases("mutation"); }
TEST_F(ImporterTest, MapsSpellingsToTheCatalogue) { CheckCases("spellings"); }
TEST_F(ImporterTest, FollowsScalarsAndSizes) { CheckCases("scalars"); }
TEST_F(ImporterTest, KeepsRegionsAndJaggedValues) { CheckCases("regions"); }
TEST_F(ImporterTest, KeepsCustomOpsAndHooks) { CheckCases("custom_ops"); }
TEST_F(ImporterTest, RefusesWithTheSourceLine) { CheckCases("refusals"); }

// What the printer writes for an op must come back as that op, whatever the spec calls it.
TEST_F(ImporterTest, ReadsBackPrintedPrograms) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("corpus/conformance/export")) {
    SCOPED_TRACE(entry.path().string());
    ASSERT_OK_AND_ASSIGN(const Program program, ReadProgram(entry.path().string()));
    ASSERT_OK_AND_ASSIGN(const std::string source, PythonSource(program));
    const absl::StatusOr<ImportedProgram> imported = ImportCode(source);
    EXPECT_OK(imported);
    if (!imported.ok()) continue;
    EXPECT_EQ(TensorOps(imported->program.body), TensorOps(program.body));
    ++count;
  }
  EXPECT_GT(count, 40);
}

TEST_F(ImporterTest, ReadsOtherNamesAndTheMode) {
  ASSERT_OK_AND_ASSIGN(const ImportedProgram imported,
                       ImportCode("MODE = 'export'\nmodel = nn.Tanh()\n"
                                  "examples = lambda: [torch.ones(2)]\n",
                                  {.entry = "model", .calls = "examples"}));
  EXPECT_EQ(imported.mode, "export");
  EXPECT_EQ(imported.program.name, "case");
  EXPECT_EQ(OpNames(imported.program.body), "tanh");
}

TEST_F(ImporterTest, KeepsLargeDataOutOfTheText) {
  ASSERT_OK_AND_ASSIGN(
      const ImportedProgram imported,
      ImportCode("f = lambda x: x[::2] + 1\n"
                 "calls = lambda: [(torch.arange(1_000_000, dtype=torch.int32),)]"));
  const std::string path = folder_->path() + "/large.txtpb";
  ASSERT_OK(WriteProgram(imported.program, path));
  EXPECT_LT(ReadFile(path).value().size(), 2000);
  ASSERT_OK_AND_ASSIGN(const Program read, ReadProgram(path));
  EXPECT_EQ(InitialElements(read.calls[0].storages[0]).ints.at(765'432), 765'432);
}

TEST_F(ImporterTest, NamesAMissingFileOrInterpreter) {
  EXPECT_THAT(ImportProgram({.file = "no/such/case.py"}), FailsWith("no/such/case.py"));
  const absl::StatusOr<ImportedProgram> imported =
      ImportProgram({.file = "examples/import/conv_net.py", .python = "/no/such/python"});
  EXPECT_THAT(imported, FailsWith("/no/such/python"));
}

}  // namespace
}  // namespace lockstep
