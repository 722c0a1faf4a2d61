#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/comparison.h"
#include "program/program.h"

// Compares the reference with PyTorch eager on the samples of PyTorch's own OpInfo database. Run it
// from the repository root; LOCKSTEP_PYTHON names the interpreter.
namespace lockstep::opinfo {

struct Selection {
  double share = 1;  // Of the pairs of an op and a dtype, drawn by the seed.
  int seed = 1;
  std::string filter;  // A regular expression to find in "OP/DTYPE".
};

struct Disagreement {
  std::string sample;
  std::string message;
  Program program;
};

struct Report {
  std::string torch_version;
  std::vector<std::string> core_aten_ops;  // The deterministic ones.
  int64_t compared = 0;
  int64_t with_gradients = 0;
  int64_t with_strides = 0;
  std::set<std::string> ops;  // Those of the catalogue with a compared sample.
  ElementCounts values;
  ElementCounts gradients;
  // By reason, then by OpInfo name.
  std::map<std::string, std::map<std::string, int64_t>> skipped;
  std::map<std::string, int64_t> explained;  // By the reason in explained.json.
  std::vector<Disagreement> unexplained;
};

absl::StatusOr<Report> RunSuite(const Selection& selection);

}  // namespace lockstep::opinfo
