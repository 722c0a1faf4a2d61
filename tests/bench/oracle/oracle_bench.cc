// oracle_bench [PROGRAMS [SEED [PROFILE [misses]]]]: what the oracles leave undecided, and which
// planted errors they catch. `misses` also lists each error that got through.

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "program/listing.h"
#include "program/status.h"
#include "tests/bench/oracle/quality.h"

namespace lockstep {
namespace {

std::string Share(int64_t part, int64_t whole) {
  return whole == 0 ? "-" : absl::StrFormat("%.2f%% of %d", 100.0 * part / whole, whole);
}

std::string Share(const ElementCounts& counts) { return Share(counts.undecided, counts.compared); }
std::string Share(const Catches& catches) { return Share(catches.caught, catches.planted); }

void Print(OracleQuality quality) {
  constexpr char kRow[] = "%-10s %-22s %-22s %-24s %s\n";
  absl::PrintF("%d programs; right results refused: %d\n", quality.programs,
               quality.right_results_refused);
  absl::PrintF(kRow, "dtype", "undecided values", "undecided gradients", "gradient * 1.05 caught",
               "value * 1.01 caught");
  ElementCounts all_values;
  for (const auto& [dtype, values] : quality.values) {
    all_values.Add(values);
    absl::PrintF(kRow, DTypeName(dtype), Share(values), Share(quality.gradients[dtype]),
                 Share(quality.scaled_gradients[dtype]), Share(quality.wrong_values[dtype]));
  }
  absl::PrintF("undecided values, all dtypes: %s\n", Share(all_values));
  absl::PrintF("dropped op caught: %s\n", Share(quality.dropped_ops));
}

void PrintMiss(const Program& program, const std::string& error) {
  absl::PrintF("missed: %s\n%s\n", error, Listing(program));
}

absl::Status Run(int argc, char** argv) {
  ASSIGN_OR_RETURN(const Generator generator, Generator::Load(argc > 3 ? argv[3] : "default"));
  ASSIGN_OR_RETURN(const OracleQuality quality,
                   MeasureOracleQuality(generator, argc > 2 ? std::atoll(argv[2]) : 1,
                                        argc > 1 ? std::atoll(argv[1]) : 10000,
                                        argc > 4 ? OnMiss(PrintMiss) : OnMiss()));
  Print(quality);
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::Status status = lockstep::Run(argc, argv);
  if (!status.ok()) absl::FPrintF(stderr, "oracle_bench: %s\n", status.message());
  return status.ok() ? 0 : 2;
}
