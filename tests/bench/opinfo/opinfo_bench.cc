// opinfo_bench [FILTER [SHARE [FOLDER]]]: the reference against PyTorch eager on OpInfo's samples.
// The programs of unexplained disagreements go to FOLDER.

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "program/io.h"
#include "tests/opinfo/suite/suite.h"

namespace lockstep::opinfo {
namespace {

void Print(const Report& report) {
  absl::PrintF("PyTorch %s: %d samples of %d ops compared, %d with gradients, %d with strides\n",
               report.torch_version, report.compared, report.ops.size(), report.with_gradients,
               report.with_strides);
  absl::PrintF("undecided: %d of %d values, %d of %d gradient elements\n", report.values.undecided,
               report.values.compared, report.gradients.undecided, report.gradients.compared);
  for (const auto& [reason, by_op] : report.skipped) {
    int64_t total = 0;
    for (const auto& [op, count] : by_op) total += count;
    absl::PrintF("skipped %d: %s (%s)\n", total, reason,
                 absl::StrJoin(by_op, ", ", absl::PairFormatter(" ")));
  }
  for (const auto& [reason, count] : report.explained) {
    absl::PrintF("explained %d: %s\n", count, reason);
  }
  for (const Disagreement& disagreement : report.unexplained) {
    absl::PrintF("%s: %s\n", disagreement.sample, disagreement.message);
  }
  absl::PrintF("unexplained: %d\n", report.unexplained.size());
}

absl::Status Save(const Report& report, const std::string& folder) {
  absl::Status status;
  for (const Disagreement& disagreement : report.unexplained) {
    const std::string name = absl::StrReplaceAll(disagreement.sample, {{"/", "-"}});
    status.Update(WriteProgram(disagreement.program, folder + "/" + name + ".txtpb"));
  }
  return status;
}

}  // namespace
}  // namespace lockstep::opinfo

int main(int argc, char** argv) {
  namespace opinfo = lockstep::opinfo;
  const absl::StatusOr<opinfo::Report> report = opinfo::RunSuite(
      {.share = argc > 2 ? std::atof(argv[2]) : 1, .filter = argc > 1 ? argv[1] : ""});
  if (report.ok()) opinfo::Print(*report);
  const absl::Status status =
      report.ok() && argc > 3 ? opinfo::Save(*report, argv[3]) : report.status();
  if (!status.ok()) {
    absl::FPrintF(stderr, "opinfo_bench: %s\n", status.message());
    return 3;
  }
  return report->unexplained.empty() ? 0 : 1;
}
