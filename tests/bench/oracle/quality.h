#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "generators/generator.h"
#include "program/comparison.h"

// How much the oracles decide, and which errors planted in a right result they catch.
// docs/oracles.md defines each measure.
namespace lockstep {

struct Catches {
  int64_t planted = 0;
  int64_t caught = 0;
};

struct OracleQuality {
  int64_t programs = 0;
  int64_t right_results_refused = 0;
  std::map<DType, ElementCounts> values;
  std::map<DType, ElementCounts> gradients;
  Catches dropped_ops;
  std::map<DType, Catches> scaled_gradients;
  std::map<DType, Catches> wrong_values;
};

using OnMiss = std::function<void(const Program& program, const std::string& error)>;

absl::StatusOr<OracleQuality> MeasureOracleQuality(const Generator& generator, uint64_t seed,
                                                   int64_t programs, const OnMiss& on_miss = {});

}  // namespace lockstep
