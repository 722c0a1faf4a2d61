#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "program/files.h"
#include "program/listing.h"
#include "program/op_spec.h"
#include "reference/evaluate.h"
#include "tests/opinfo/suite/suite.h"
#include "tests/support/status_matchers.h"

namespace lockstep::opinfo {
namespace {

// Loading PyTorch and its database takes most of the time, so the tests share one run.
const absl::StatusOr<Report>& SmallRun() {
  static const absl::StatusOr<Report> kReport = RunSuite({.share = 0.05});
  return kReport;
}

TEST(OpInfo, ReferenceAgreesWithEager) {
  ASSERT_TRUE(SmallRun().ok()) << SmallRun().status();
  EXPECT_GT(SmallRun()->compared, 400);
  EXPECT_GT(SmallRun()->with_gradients, 200);
  for (const Disagreement& disagreement : SmallRun()->unexplained) {
    ADD_FAILURE() << disagreement.sample << ": " << disagreement.message << "\n"
                  << Listing(disagreement.program);
  }
}

// The catalogue's name for a Core ATen op; "-" if it is out of scope.
std::string CatalogueName(const std::string& aten_name) {
  static const std::string kTable = ReadFile("tests/opinfo/core_aten.txt").value();
  for (const absl::string_view line : absl::StrSplit(kTable, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    if (words.size() >= 2 && fnmatch(words[0].c_str(), aten_name.c_str(), 0) == 0) return words[1];
  }
  return aten_name.substr(0, aten_name.find('.'));
}

TEST(OpInfo, CatalogueCoversCoreAten) {
  ASSERT_TRUE(SmallRun().ok()) << SmallRun().status();
  EXPECT_GT(SmallRun()->core_aten_ops.size(), 150);
  for (const std::string& aten_name : SmallRun()->core_aten_ops) {
    const std::string name = CatalogueName(aten_name);
    if (name == "-") continue;
    EXPECT_TRUE(FindOpSpec(name) != nullptr && ReferenceImplements(name))
        << "aten::" << aten_name << " needs the op " << name;
  }
}

}  // namespace
}  // namespace lockstep::opinfo
